import { expect, inject, onTestFinished, vi } from "vitest";
import { kindOf } from "../../provider/component/names";
import { startSimulator } from "../../provider/testing/simulator/server";
import { Project } from "../../scripts/engine/project";
import { POST } from "./pendra";

export const RENTAL = "pulumi-nodejs:dynamic/pendra:RentedGpu";
export const READINESS = "pulumi-nodejs:dynamic/pendra:Readiness";
export const urnOf = (name, type = RENTAL) => `urn:pulumi:dev::test::${type}::${name}`;

const PRELUDE = `
// The SDK's index takes most of a second to load, so most programs here make do with two of its modules.
const pulumi = { ...require("@pulumi/pulumi/resource"), ...require("@pulumi/pulumi/output") };
const sdk = () => require("@pulumi/pulumi");
const pendra = require("pulumi-pendra");
const GPU = { gpuModelId: "gpu_l4_24", tierId: "uk_region", models: ["qwen3.5:4b"] };
const group = (name, opts) => new pulumi.ComponentResource("test:index:Group", name, {}, opts);

class Broken extends pulumi.CustomResource {
  constructor(name) {
    const __provider = 'exports.handler = () => ({ create: () => { throw new Error("It is broken") } })';
    super("pulumi-nodejs:dynamic:Resource", name, { __provider });
  }
}

// A resource that notes when the engine creates it. Its provider is text, to spare the closure serializer.
class Marker extends pulumi.CustomResource {
  constructor(name, inputs, opts) {
    const __provider = 'exports.handler = () => ({ diff: () => ({ changes: false }), create: () => ({ id: "1", outs: { at: Date.now() } }) })';
    super("pulumi-nodejs:dynamic:Resource", name, { ...inputs, __provider }, opts);
  }
}
`;

const FLAGS = {
  up: ["--yes", "--skip-preview"],
  destroy: ["--yes", "--skip-preview"],
  refresh: ["--yes", "--skip-preview"],
  preview: [],
};

/** A project on the real engine, pointed at a simulator. */
export class Stack extends Project {
  get stackTrace() {
    return /^\s+at .*:\d+:\d+\)?$/m;
  }

  constructor(simulator) {
    super(inject("enginePath"), simulator.env);
    this.simulator = simulator;
    onTestFinished(() => this.dispose());
  }

  program(source) {
    this.write("index.js", PRELUDE + source);
    return this;
  }

  /** One GPU named `gpu`. The arguments are source text, so that they can hold Outputs. */
  gpu(args = "", opts = "") {
    return this.program(`
      const gpu = new pendra.RentedGpu("gpu", { ...GPU, ${args} }, { ${opts} });
      for (const name of ["id", "workerId", "workerName", "apiOrigin", "placement", "status", "gpuModelId", "rentalUrn"]) exports[name] = gpu[name];`);
  }

  begin(command, ...args) {
    return this.start("pulumi", [command, ...FLAGS[command], ...args]);
  }

  async passes(command, ...args) {
    return (await this.run("pulumi", command, ...FLAGS[command], ...args)).output;
  }

  /** Runs a command that must fail as an expected failure does: with no stack trace. */
  async fails(command, ...args) {
    const { code, output } = await this.begin(command, ...args).finished;
    expect(code, output).not.toBe(0);
    expect(output).not.toMatch(this.stackTrace);
    return output;
  }

  /** The documented first step after a kill: release the dead run's lock. */
  async unlock() {
    await this.run("pulumi", "cancel", "--yes");
  }

  outputs() {
    return this.state().find(({ type }) => type === "pulumi:pulumi:Stack")?.outputs ?? {};
  }

  entry(name, type = RENTAL) {
    return this.state().find(
      (entry) => entry.type === type && entry.urn.endsWith(`::${name}`) && !entry.delete,
    );
  }

  /** The rentals' creates that had begun, and not been recorded, when the engine died. */
  pendingCreates() {
    const { pending_operations: pending = [] } = this.deployment();
    return pending.filter(({ type, resource }) => type === "creating" && kindOf(resource.type) === "rental");
  }

  markedAt(name) {
    return this.entry(name, "pulumi-nodejs:dynamic:Resource")?.outputs.at;
  }

  rentalIds() {
    const ids = this.state().flatMap(({ type, id }) => (kindOf(type) === "rental" ? [id] : []));
    return [...new Set(ids)].filter((id) => !id.startsWith("unanswered")).sort();
  }

  billingIds() {
    return this.simulator
      .billing()
      .map(({ id }) => id)
      .sort();
  }

  /** The ledger's verdict: this many are billing, and the state holds every one. */
  expectBilling(count) {
    expect(this.billingIds()).toHaveLength(count);
    expect(this.rentalIds()).toEqual(expect.arrayContaining(this.billingIds()));
  }

  expectPosts(count) {
    expect(this.simulator.received(POST)).toHaveLength(count);
  }

  async destroyAll() {
    const output = await this.passes("destroy");
    expect(this.billingIds()).toEqual([]);
    expect(this.state()).toEqual([]);
    return output;
  }
}

export async function newSimulator(options = {}) {
  const simulator = await startSimulator({ speed: 1200, ...options });
  onTestFinished(() => simulator.close());
  return simulator;
}

export async function newStack(options = {}, ...packages) {
  const simulator = await newSimulator(options);
  const stack = new Stack(simulator).link(...packages);
  await stack.init();
  return { stack, simulator };
}

/** A stack with one GPU that serves. */
export async function servingStack(args = "", opts = "", options = {}) {
  const { stack, simulator } = await newStack(options);
  await stack.gpu(args, opts).passes("up");
  return { stack, simulator, id: stack.outputs().id };
}

export const until = (condition) => vi.waitUntil(condition, { timeout: 120_000, interval: 10 });

/** Kills every process of an `up` once its next POST has rented, and before it is answered. Returns the rental's id. */
export async function killInPost(stack, kill = (running) => running.killAll()) {
  const { simulator } = stack;
  const before = simulator.ledger().length;
  simulator.inject({ on: POST, afterEffect: true, breaks: "silence" });
  const running = stack.begin("up");
  await until(() => simulator.ledger().length > before);
  kill(running);
  await running.finished;
  await stack.unlock();
  return simulator.ledger().at(-1).id;
}

/** Kills every process of an `up` in its next POST, which rents nothing. That leaves a pending create. */
export async function killBeforePostRents(stack) {
  const { simulator } = stack;
  const before = simulator.received(POST).length;
  simulator.inject({ on: POST, breaks: "silence" });
  const running = stack.begin("up");
  await until(() => simulator.received(POST).length > before);
  running.killAll();
  await running.finished;
  await stack.unlock();
}

/** A stack whose GPU has been replaced by an `up` that then failed, so that both still bill. */
export async function stackWithPredecessor() {
  const { stack, simulator } = await servingStack();
  stack.program(
    `new pendra.RentedGpu("gpu", { ...GPU, generation: 2 }).workerId.apply(() => void new Broken("broken"));`,
  );
  await stack.fails("up");
  stack.gpu("generation: 2").expectBilling(2);
  const [old, successor] = simulator.ledger();
  return { stack, simulator, old, successor };
}
