import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { type Environment, isolatedEnvironment } from "./environment";
import { ROOT } from "./install";
import { type Finished, Process } from "./process";

export interface StateEntry {
  urn: string;
  type: string;
  id?: string;
  delete?: boolean;
  dependencies?: string[];
  outputs?: Record<string, unknown>;
}

export interface Deployment {
  resources?: StateEntry[];
  pending_operations?: { type: string; resource: StateEntry }[];
}

/** A throwaway Pulumi project named `test`, with a stack `dev` and a backend of its own. */
export class Project {
  readonly folder = mkdtempSync(join(tmpdir(), "pendra-"));
  readonly env: Environment;
  private readonly started: Process[] = [];

  constructor(path: string, env: Environment) {
    this.env = { ...isolatedEnvironment(path, join(this.folder, ".pulumi")), ...env };
    this.write("Pulumi.yaml", "name: test\nruntime: { name: nodejs, options: { typescript: false } }\n");
    this.write("package.json", '{ "name": "test", "private": true }');
  }

  /** Makes this checkout's build, and the named packages of its own, resolve from the project. */
  link(...packages: string[]): this {
    mkdirSync(join(this.folder, "node_modules"), { recursive: true });
    symlinkSync(ROOT, join(this.folder, "node_modules/pulumi-pendra"));
    for (const name of ["@pulumi", ...packages]) {
      symlinkSync(join(ROOT, "node_modules", name), join(this.folder, "node_modules", name));
    }
    return this;
  }

  write(file: string, content: string | Uint8Array): void {
    mkdirSync(dirname(join(this.folder, file)), { recursive: true });
    writeFileSync(join(this.folder, file), content);
  }

  start(command: string, args: string[], input?: string): Process {
    const started = new Process(command, args, { cwd: this.folder, env: this.env, input });
    this.started.push(started);
    return started;
  }

  /** Runs a command that must succeed. */
  async run(command: string, ...args: string[]): Promise<Finished> {
    const result = await this.start(command, args).finished;
    if (result.code !== 0)
      throw new Error(`${command} ${args.join(" ")} ended with ${result.code}:\n${result.output}`);
    return result;
  }

  async init(): Promise<void> {
    await this.run("pulumi", "stack", "init", "dev");
  }

  get stateFile(): string {
    const stacks = join(this.folder, ".pulumi/backend/.pulumi/stacks");
    return join(stacks, readdirSync(stacks)[0] ?? "", "dev.json");
  }

  /** The stack's deployment, straight from the backend. */
  deployment(): Deployment {
    const { checkpoint } = JSON.parse(readFileSync(this.stateFile, "utf8")) as {
      checkpoint: Record<string, Deployment>;
    };
    // `stack import` writes the key with a capital.
    return checkpoint.latest ?? checkpoint.Latest ?? {};
  }

  state(): StateEntry[] {
    return this.deployment().resources ?? [];
  }

  dispose(): void {
    for (const started of this.started) started.killAll();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
