import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import ts from "typescript";
import { expect, onTestFinished, test } from "vitest";
import { createProgram } from "../../provider/cli/program";
import { ROOT } from "../../scripts/engine/install";
import { Project } from "../../scripts/engine/project";
import * as pendra from "../../provider";

const pages = [
  "README.md",
  "CONTRIBUTING.md",
  ...readdirSync(join(ROOT, "docs")).map((page) => `docs/${page}`),
];
const read = (file) => readFileSync(join(ROOT, file), "utf8");
const blocks = (page, language) =>
  [...read(page).matchAll(new RegExp(`^\`\`\`${language}\\n([^]*?)^\`\`\``, "gm"))].map(([, code]) => code);

function projectWith(sources) {
  const project = new Project(process.env.PATH, {}).link("@types", "tsx");
  onTestFinished(() => project.dispose());
  const files = sources.map(
    (source, index) => (project.write(`${index}.ts`, source), join(project.folder, `${index}.ts`)),
  );
  return { project, files };
}

test("the TypeScript in the docs compiles against the built package, whose public names all have doc comments", () => {
  const { project, files } = projectWith(pages.flatMap((page) => blocks(page, "ts")));
  expect(files.length).toBeGreaterThan(4);
  const typeRoots = [join(project.folder, "node_modules/@types")];
  const program = ts.createProgram(files, {
    strict: true,
    skipLibCheck: true,
    module: ts.ModuleKind.NodeNext,
    target: ts.ScriptTarget.ES2025,
    typeRoots,
    types: ["node"],
  });
  expect(
    ts
      .getPreEmitDiagnostics(program)
      .map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, "\n")),
  ).toEqual([]);

  const checker = program.getTypeChecker();
  const exported = checker
    .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(join(ROOT, "dist/index.d.ts"))))
    .map((symbol) => (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol));
  const isOurs = (symbol) =>
    symbol.declarations.every((declaration) =>
      declaration.getSourceFile().fileName.startsWith(join(ROOT, "dist")),
    );
  const members = exported
    .filter(({ name }) => /^(RentedGpu|GpuFleet)$|Args$/.test(name))
    .flatMap((symbol) => checker.getDeclaredTypeOfSymbol(symbol).getProperties().filter(isOurs))
    .filter(
      ({ valueDeclaration }) =>
        !(valueDeclaration && ts.getCombinedModifierFlags(valueDeclaration) & ts.ModifierFlags.Protected),
    );
  expect(members.length).toBeGreaterThan(50);
  expect(
    [...exported, ...members]
      .filter((symbol) => symbol.getDocumentationComment(checker).length === 0)
      .map(({ name }) => name),
  ).toEqual([]);

  const names = [
    ...members.map(({ name }) => name),
    ...Object.keys(pendra).filter((name) => !name.endsWith("Output")),
  ];
  expect(names.filter((name) => !new RegExp(`(\`|## )${name}\\b`).test(read("docs/reference.md")))).toEqual(
    [],
  );
});

test("the tests in the testing guide pass", () => {
  const { project, files } = projectWith(blocks("docs/testing.md", "ts"));
  const output = execFileSync(
    process.execPath,
    ["node_modules/tsx/dist/cli.mjs", "--test", "--test-reporter", "tap", ...files],
    { cwd: project.folder, encoding: "utf8" },
  );
  expect(output).toContain("# pass 2");
});

test("the scaling guide's test of a schedule passes", () => {
  const { project, files } = projectWith(
    blocks("docs/scaling.md", "ts").filter((code) => code.includes("assert")),
  );
  const args = ["node_modules/tsx/dist/cli.mjs", "--test", "--test-reporter", "tap", ...files];
  expect(execFileSync(process.execPath, args, { cwd: project.folder, encoding: "utf8" })).toContain(
    "# pass 1",
  );
});

test.each([
  ["README.md", "scaled-fleet"],
  ["docs/deploy.md", "basic"],
  ["docs/rollouts.md", "fleet-rollout"],
  ["docs/cost.md", "development-gpu"],
  ["docs/residency.md", "uk-residency"],
])("%s starts with examples/%s, which the examples' tests run", (page, example) => {
  expect(blocks(page, "ts")[0]).toBe(read(`examples/${example}/index.ts`));
});

test("the README links to every page", () => {
  expect(pages.slice(1).filter((page) => !read("README.md").includes(`](${page})`))).toEqual([]);
});

test("every pulumi-pendra command in the docs and workflows is one that the parser accepts", () => {
  const workflows = readdirSync(join(ROOT, "examples/github-actions")).map((file) =>
    read(`examples/github-actions/${file}`),
  );
  const text = [...pages.flatMap((page) => blocks(page, "sh")), ...workflows].join("\n");
  const lines = [...text.matchAll(/npx (?:--no -- )?pulumi-pendra (.*?)(?:(?: +[#>"]|;).*)?$/gm)].map(
    ([, line]) => line,
  );
  expect(lines.length).toBeGreaterThan(10);
  for (const line of lines) {
    const program = createProgram();
    for (const command of program.commands) command.action(() => {});
    expect(() => program.parse(line.split(/ +/), { from: "user" }), line).not.toThrow();
  }
});

test("links between files lead somewhere", () => {
  const links = [...pages, "CHANGELOG.md"].flatMap((page) =>
    [...read(page).matchAll(/\]\((?!http)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
      file: path ? join(dirname(page), path) : page,
      anchor,
    })),
  );
  const anchorsOf = (file) =>
    [...read(file).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  expect(links.length).toBeGreaterThan(20);
  expect(
    links.filter(
      ({ file, anchor }) => !existsSync(join(ROOT, file)) || (anchor && !anchorsOf(file).includes(anchor)),
    ),
  ).toEqual([]);
});
