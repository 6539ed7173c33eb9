import { readFileSync } from "node:fs";
import { join } from "node:path";
import { transformSync } from "esbuild";
import { type Simulator, type SimulatorOptions, startSimulator } from "../provider/testing/simulator/server";
import { Project } from "../scripts/engine/project";

export type Provider = "ours" | "bare";

export interface Contender {
  project: Project;
  simulator: Simulator;
  dispose(): Promise<void>;
}

export interface Setup {
  gpus: number;
  simulator: SimulatorOptions;
  /** The bare provider always imports the SDK. Ours needn't, so both cases are measured. */
  language?: "JavaScript" | "JavaScript, importing the SDK" | "TypeScript" | "TypeScript, importing the SDK";
  bystanders?: boolean;
}

const source = (name: string): string => readFileSync(join(__dirname, "programs", `${name}.ts`), "utf8");
const compiled = (name: string): string => transformSync(source(name), { loader: "ts", format: "cjs" }).code;

/** A stack of GPUs on one of the two providers, with a simulator of its own. */
export async function setUp(enginePath: string, provider: Provider, setup: Setup): Promise<Contender> {
  const simulator = await startSimulator(setup.simulator);
  const project = new Project(enginePath, { ...simulator.env, GPUS: `${setup.gpus}` }).link("@types");
  const importsSdk = setup.language?.endsWith("SDK");
  if (setup.language?.startsWith("TypeScript")) {
    project.write("Pulumi.yaml", "name: test\nruntime: nodejs\n");
    project.write("index.ts", `${importsSdk ? 'import "@pulumi/pulumi";' : ""}\n${source(provider)}`);
  } else {
    project.write("gpus.js", compiled(provider));
    project.write("bystanders.js", compiled("bystanders"));
    const extra = setup.bystanders ? 'require("./bystanders").addBystanders(module.exports.workerIds);' : "";
    project.write(
      "index.js",
      `${importsSdk ? 'require("@pulumi/pulumi");' : ""}\nmodule.exports = require("./gpus");\n${extra}`,
    );
  }
  await project.init();
  return {
    project,
    simulator,
    async dispose() {
      project.dispose();
      await simulator.close();
    },
  };
}
