import { existsSync, readFileSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript";
import tseslint from "typescript-eslint";

/** The folders of provider/, each with the others that it may import. */
const CORE = ["core", "api", "base"];
const RULES = ["rules", "state", "component", "engine", ...CORE];
const ACTIONS = ["actions", "queries", ...RULES];
const MAY_IMPORT = {
  base: [],
  api: ["base"],
  core: CORE,
  engine: ["base"],
  component: ["api", "base"],
  queries: CORE,
  state: ["component", "engine", ...CORE],
  rules: RULES.filter((folder) => folder !== "engine"),
  actions: RULES,
  policy: RULES,
  lifecycle: ACTIONS,
  dynamic: ["lifecycle", ...ACTIONS],
  plugin: ["lifecycle", ...ACTIONS],
  testing: ["lifecycle", ...ACTIONS],
  cli: ["testing", ...ACTIONS],
};
/** The only files that may load the Pulumi SDK. Any other may import its types, unless it is in a folder of rules. */
const SDK_USERS = [
  "dynamic/sdk.ts",
  "dynamic/internals.ts",
  "engine/connection.ts",
  "policy/index.ts",
  "plugin/**",
];

function importRules(folder, allowed) {
  const arrows = Object.keys(MAY_IMPORT)
    .filter((other) => other !== folder && !allowed.includes(other))
    .map((other) => ({ regex: `^(\\.\\./)+${other}(/|$)`, message: `${folder}/ may not import ${other}/.` }));
  const sdk = {
    group: ["@pulumi/*"],
    allowTypeImports: !["queries", "rules", ...CORE].includes(folder),
    message: "Load the SDK through dynamic/sdk.ts or dynamic/internals.ts.",
  };
  const restrict = (patterns) => ({ "@typescript-eslint/no-restricted-imports": ["error", { patterns }] });
  const files = [`provider/${folder}/**`];
  return [
    { files, rules: restrict(arrows) },
    { files, ignores: SDK_USERS.map((file) => `provider/${file}`), rules: restrict([...arrows, sdk]) },
  ];
}

/** The files of provider/ that one imports, types included. */
function importsOf(file, text = readFileSync(file, "utf8")) {
  return ts
    .preProcessFile(text)
    .importedFiles.filter(({ fileName }) => fileName.startsWith("."))
    .flatMap(({ fileName }) =>
      [".ts", "/index.ts"].map((ending) => resolve(dirname(file), fileName) + ending),
    )
    .filter(existsSync);
}

const imports = new Map();

/** The usual plugins pass over imports of types. */
const noCycle = {
  create: ({ filename, sourceCode, report }) => ({
    Program(node) {
      const paths = new Map(importsOf(filename, sourceCode.text).map((file) => [file, [file]]));
      for (const [file, path] of paths) {
        if (file === filename)
          return report({
            node,
            message: `An import cycle: ${path.map((each) => relative(".", each)).join(", ")}.`,
          });
        if (!imports.has(file)) imports.set(file, importsOf(file));
        for (const next of imports.get(file)) if (!paths.has(next)) paths.set(next, [...path, next]);
      }
    },
  }),
};

const NO_IO = "A rule is a synchronous function of a view and of what Pendra said. I/O belongs in actions/.";
const pureRules = {
  files: ["provider/rules/**"],
  rules: {
    "no-restricted-syntax": [
      "error",
      ...[
        "[async=true]",
        "Identifier[name=/^(Promise|Connection|Client|Clock|Backend|process|console|fetch|setTimeout|require|endpoints)$/]",
        "MemberExpression[object.name=/^(Date|Math|performance)$/][property.name=/^(now|random)$/]",
        "NewExpression[callee.name='Date'][arguments.length=0]",
        "ImportDeclaration[source.value=/^node:(?!util$)/]",
      ].map((selector) => ({ selector, message: NO_IO })),
    ],
  },
};

export default defineConfig(
  { ignores: ["dist", ".engine", "test/fixtures"] },
  js.configs.recommended,
  tseslint.configs.recommended,
  { languageOptions: { globals: { process: "readonly", console: "readonly" } } },
  {
    files: ["{provider,scripts,bench}/**/*.ts"],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/no-floating-promises": "error",
      "@typescript-eslint/no-misused-promises": "error",
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
    },
  },
  {
    files: ["provider/**"],
    plugins: { local: { rules: { "no-cycle": noCycle } } },
    rules: { "local/no-cycle": "error" },
  },
  pureRules,
  Object.entries(MAY_IMPORT).map(([folder, allowed]) => importRules(folder, allowed)),
  // The simulator is written from Pendra's documentation, and must share no mistake with the client.
  importRules("testing/simulator", []),
);
