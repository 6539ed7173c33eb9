// Compiles provider/ into an empty dist/, unless dist/ already comes from these very sources.
import { createHash } from "node:crypto";
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const stamp = "dist/.sources";
const sources = readdirSync("provider", { recursive: true })
  .filter((file) => file.endsWith(".ts"))
  .map((file) => `provider/${file}`);
const schemaSources = [
  "scripts/schema/package.ts",
  "scripts/schema/types.ts",
  "examples/go/main.go",
  "examples/python/__main__.py",
  "examples/yaml/Pulumi.yaml",
];
const hash = createHash("sha256");
for (const file of [
  ...sources.sort(),
  ...schemaSources,
  "tsconfig.json",
  "tsconfig.build.json",
  "package.json",
]) {
  hash.update(file).update(readFileSync(file));
}
const digest = hash.digest("hex");

if (!existsSync(stamp) || readFileSync(stamp, "utf8") !== digest) {
  rmSync("dist", { recursive: true, force: true });
  const program = compile();
  // The plugin's schema comes from the same program, so that the types are checked only once.
  const { packageSchema } = require("tsx/cjs/api").require("./schema/package.ts", import.meta.url);
  writeFileSync("dist/plugin/schema.json", JSON.stringify(packageSchema(require("typescript"), program)));
  chmodSync("dist/cli/main.js", 0o755);
  writeFileSync(stamp, digest);
}

function compile() {
  const ts = require("typescript");
  const { config } = ts.readConfigFile("tsconfig.build.json", ts.sys.readFile);
  const { fileNames, options, errors } = ts.parseJsonConfigFileContent(config, ts.sys, process.cwd());
  const program = ts.createProgram(fileNames, options);
  const problems = [
    ...errors,
    ...program.getSyntacticDiagnostics(),
    ...program.getSemanticDiagnostics(),
    ...program.emit().diagnostics,
  ];
  if (problems.length === 0) return program;
  console.error(ts.formatDiagnostics(problems, ts.createCompilerHost(options)));
  process.exit(1);
}
