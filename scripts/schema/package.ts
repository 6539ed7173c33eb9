// Derives the plugin's schema from the Node.js interface, so that each type and description is written once.
import { readFileSync } from "node:fs";
import type TypeScript from "typescript";
import { FLEET_TYPE, GPU_TYPE, TOKEN_PREFIX } from "../../provider/component/names";
import { queries } from "../../provider/queries";
import { capitalised, type ObjectSpec, Types } from "./types";

const apiKey = {
  type: "string",
  secret: true,
  description: "A Pendra API key. Without it, the key is read from the environment variable PENDRA_API_KEY.",
};

export function packageSchema(ts: typeof TypeScript, program: TypeScript.Program): object {
  const checker = program.getTypeChecker();
  const index = program.getSourceFile("provider/index.ts");
  const module = index && checker.getSymbolAtLocation(index);
  const symbols = (module ? checker.getExportsOfModule(module) : []).map((symbol) =>
    symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol,
  );
  const declared = symbols.filter(({ flags }) => flags & ts.SymbolFlags.Type);
  const types = new Types(
    ts,
    checker,
    new Map(declared.map((symbol) => [checker.getDeclaredTypeOfSymbol(symbol), symbol])),
  );

  const exported = (name: string): TypeScript.Symbol => {
    const symbol = symbols.find((symbol) => symbol.name === name);
    if (!symbol) throw new Error(`provider/index.ts doesn't export ${name}.`);
    return symbol;
  };
  /** Without those that a resource inherits from the SDK. */
  const fieldsOf = (name: string): TypeScript.Symbol[] =>
    checker
      .getDeclaredTypeOfSymbol(exported(name))
      .getProperties()
      .filter(({ flags }) => !(flags & ts.SymbolFlags.Method))
      .filter(({ declarations = [] }) =>
        declarations.every((node) => !program.isSourceFileFromExternalLibrary(node.getSourceFile())),
      );
  const component = (name: string, inputs: ObjectSpec, outputs: ObjectSpec, examples = ""): object => ({
    isComponent: true,
    description: types.comment(exported(name)).split("\n\n")[0] + examples,
    inputProperties: inputs.properties,
    requiredInputs: inputs.required,
    ...outputs,
  });
  const dataSource = (name: string): object => {
    const [signature] = checker.getTypeOfSymbol(exported(name)).getCallSignatures();
    const [args] = signature?.parameters ?? [];
    const result = signature && checker.getAwaitedType(signature.getReturnType());
    if (!args || !result) throw new Error(`${name} isn't a data source.`);
    const owner = capitalised(name);
    return {
      description: types.comment(exported(name)),
      inputs: types.object(owner, checker.getTypeOfSymbol(args).getNonNullableType().getProperties()),
      outputs: { properties: { result: types.spec(result, owner) }, required: ["result"] },
    };
  };

  // A component has no `id`, and a fleet's members are values here, not resources.
  const gpuOutputs = types.object("RentedGpu", fieldsOf("RentedGpu"));
  gpuOutputs.properties.rentalId = { type: "string", description: "The rental's id, which `adoptId` takes." };
  gpuOutputs.required.push("rentalId");
  const fleetOutputs = types.object(
    "GpuFleet",
    fieldsOf("GpuFleet").filter(({ name }) => name !== "members"),
  );
  fleetOutputs.properties.members = {
    type: "array",
    items: types.define("GpuFleetMember", gpuOutputs, "The outputs of one GPU of a fleet."),
    description: "Each member's outputs, by index.",
  };
  fleetOutputs.required.push("members");

  // The members are named from these, so they can't wait for another resource.
  const fleetInputs = types.object("GpuFleet", fieldsOf("GpuFleetArgs"));
  const { count, scale, maxSurge, next } = fleetInputs.properties;
  for (const spec of [
    count,
    scale,
    maxSurge,
    next,
    types.named["pendra:index:GpuFleetNext"]?.properties.count,
  ])
    Object.assign(spec ?? {}, { plain: true });

  const { version } = JSON.parse(readFileSync("package.json", "utf8")) as Record<string, string>;
  return {
    name: "pendra",
    displayName: "Pendra",
    description: "Pendra's hourly GPU rental.",
    version,
    config: { variables: { apiKey } },
    provider: { description: "The GPUs of one Pendra organisation.", inputProperties: { apiKey } },
    resources: {
      [GPU_TYPE]: component(
        "RentedGpu",
        types.object("RentedGpu", fieldsOf("RentedGpuArgs")),
        gpuOutputs,
        examples(),
      ),
      [FLEET_TYPE]: component("GpuFleet", fleetInputs, fleetOutputs),
    },
    functions: Object.fromEntries(
      Object.keys(queries).map((name) => [TOKEN_PREFIX + name, dataSource(name)]),
    ),
    types: types.named,
    language: {
      python: { respectSchemaVersion: true, pyproject: { enabled: true } },
      // Go has no `importBasePath`, since `pulumi package add` prints the default path whatever that says.
    },
  };
}

/** In the markup from which each SDK takes the example in its own language. */
function examples(): string {
  const code = (language: string, file: string): string =>
    `\`\`\`${language}\n${readFileSync(`examples/${language}/${file}`, "utf8")}\`\`\``;
  return [
    "\n\n{{% examples %}}\n## Example Usage\n{{% example %}}",
    code("python", "__main__.py"),
    code("go", "main.go"),
    code("yaml", "Pulumi.yaml"),
    "{{% /example %}}\n{{% /examples %}}",
  ].join("\n");
}
