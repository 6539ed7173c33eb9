import { L4 } from "./pendra";
import { newSimulator, Stack } from "./stack";

// A program here is data, so that one scenario runs in every language. It maps each resource's name to
// `{ type, properties, options }`, as in Pulumi YAML, and `{ "fn::secret": value }` is a secret.

export const gpu = (properties = {}, options = {}) => ({
  type: "RentedGpu",
  properties: { ...L4, ...properties },
  options,
});
export const fleet = (properties, options) => ({ ...gpu(properties, options), type: "GpuFleet" });
/** An output of a resource that is declared earlier. With no `output`, it is the resource itself, for an option. */
export const ref = (name, output?) => `\${${[name, output].filter(Boolean).join(".")}}`;
/** A resource that isn't Pendra's, and stores its input. */
export const client = (input, options = {}) => ({
  type: "pulumi:index:Stash",
  properties: { input },
  options,
});
export const secret = (value) => ({ "fn::secret": value });

const PLUGIN = "./node_modules/pulumi-pendra/plugin";
const OUTPUTS = {
  RentedGpu: ["workerId", "status", "placement", "apiOrigin", "rentalUrn"],
  GpuFleet: ["size", "workerIds", "pricePerHourGbp"],
};

function writeNode(stack, resources, construct) {
  const plugins = { providers: [{ name: "pendra", path: PLUGIN }] };
  const runtime = { name: "nodejs", options: { typescript: false } };
  stack.write("Pulumi.yaml", JSON.stringify({ name: "test", runtime, plugins }));
  stack.program(`
    const OUTPUTS = ${JSON.stringify(OUTPUTS)};
    const declared = {};
    const resolve = (value) => {
      const [, name, output] = /^\\$\\{(\\w+)\\.?(\\w*)\\}$/.exec(typeof value === "string" ? value : "") ?? [];
      if (name) return output ? declared[name][output] : declared[name];
      return value?.["fn::secret"] ? pulumi.secret(value["fn::secret"]) : value;
    };
    const dynamic = (type, name, properties, options) => new pendra[type](name, properties, options);
    const remote = (type, name, properties, options) => {
      const seeds = Object.fromEntries(OUTPUTS[type].map((output) => [output, undefined]));
      return new pulumi.ComponentResource("pendra:index:" + type, name, { ...seeds, ...properties }, options, true);
    };
    for (const [name, json] of ${JSON.stringify(Object.entries(resources).map(([name, each]) => [name, JSON.stringify(each)]))}) {
      const { type, properties, options, via = "${construct}" } = JSON.parse(json, (_, value) => resolve(value));
      if (!OUTPUTS[type]) {
        declared[name] = new pulumi.CustomResource(type, name, properties, options);
        continue;
      }
      const resource = (declared[name] = { dynamic, remote }[via](type, name, properties, options));
      exports[name] = Object.fromEntries(OUTPUTS[type].map((output) => [output, resource[output]]));
    }`);
}

function writeYaml(stack, declared, more) {
  const resources = {};
  const outputs = {};
  for (const [name, { type, ...rest }] of Object.entries(declared)) {
    resources[name] = { type: OUTPUTS[type] ? `pendra:${type}` : type, ...rest };
    if (OUTPUTS[type])
      outputs[name] = Object.fromEntries(OUTPUTS[type].map((output) => [output, `\${${name}.${output}}`]));
  }
  const project = {
    name: "test",
    runtime: "yaml",
    packages: { pendra: PLUGIN },
    resources,
    outputs,
    ...more,
  };
  stack.write("Pulumi.yaml", JSON.stringify(project, null, 2));
}

const WRITERS = {
  dynamic: (stack, resources) => writeNode(stack, resources, "dynamic"),
  "plugin from Node.js": (stack, resources) => writeNode(stack, resources, "remote"),
  YAML: writeYaml,
};

/** A stack whose program is written for one front end, and whose state may hold the entries of either. */
class PortableStack extends Stack {
  /** When any plugin's component fails, the Node.js SDK may print a trace of its own. */
  get stackTrace() {
    return this.frontEnd === "plugin from Node.js" ? /^\s+at .*\/dist\/.*:\d+:\d+\)?$/m : super.stackTrace;
  }

  declare(resources, more = {}) {
    WRITERS[this.frontEnd](this, resources, more);
    return this;
  }
}

export const portableStack = (frontEnd, simulator) =>
  Object.assign(new PortableStack(simulator), { frontEnd });

export async function stackIn(frontEnd, options = {}, ...packages) {
  const simulator = await newSimulator(options);
  const stack = portableStack(frontEnd, simulator).link(...packages);
  await stack.init();
  return { stack, simulator };
}
