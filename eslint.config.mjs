import js from "@eslint/js";
import { defineConfig } from "eslint/config";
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
  rules: RULES,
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
  Object.entries(MAY_IMPORT).map(([folder, allowed]) => importRules(folder, allowed)),
  // The simulator is written from Pendra's documentation, and must share no mistake with the client.
  importRules("testing/simulator", []),
);
