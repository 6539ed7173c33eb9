// Compiles provider/ into an empty dist/, unless dist/ already comes from these very sources.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";

const stamp = "dist/.sources";
const sources = readdirSync("provider", { recursive: true })
  .filter((file) => file.endsWith(".ts"))
  .map((file) => `provider/${file}`);
const hash = createHash("sha256");
for (const file of [...sources.sort(), "tsconfig.json", "tsconfig.build.json", "package.json"]) {
  hash.update(file).update(readFileSync(file));
}
const digest = hash.digest("hex");

if (!existsSync(stamp) || readFileSync(stamp, "utf8") !== digest) {
  rmSync("dist", { recursive: true, force: true });
  const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
  execFileSync(process.execPath, [tsc, "--project", "tsconfig.build.json"], { stdio: "inherit" });
  chmodSync("dist/cli/main.js", 0o755);
  writeFileSync(stamp, digest);
}
