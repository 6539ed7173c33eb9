import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import tseslint from "typescript-eslint";

/** Keeps a folder of provider/ from importing the folders named. */
const neverImports = (folder, others) => ({
  files: [`provider/${folder}/**`],
  rules: {
    "no-restricted-imports": [
      "error",
      { patterns: others.map((other) => (other.startsWith("@") ? other : `../**/${other}/*`)) },
    ],
  },
});
const outer = ["resources", "data", "lifecycle", "cli", "policy", "@pulumi/*"];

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
  neverImports("api", [...outer, "rental", "testing"]),
  neverImports("rental", [...outer, "testing"]),
  neverImports("testing/simulator", [...outer, "rental", "api"]),
);
