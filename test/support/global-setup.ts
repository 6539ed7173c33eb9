import { execFileSync } from "node:child_process";
import { ensureEngine } from "../../scripts/engine/install";

export default async function setup(project) {
  const path = await ensureEngine();
  const env = { ...process.env, PATH: path, PULUMI_SKIP_UPDATE_CHECK: "true" };
  const version = execFileSync("pulumi", ["version"], { env, encoding: "utf8" }).trim();
  console.log(`Pulumi engine ${version}, Node.js ${process.version}`);
  project.provide("enginePath", path);
  project.provide("engineMinor", Number(version.split(".")[1]));
}
