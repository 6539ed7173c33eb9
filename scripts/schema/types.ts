import type TypeScript from "typescript";

export interface TypeSpec {
  type?: string;
  $ref?: string;
  items?: TypeSpec;
  additionalProperties?: TypeSpec;
  oneOf?: TypeSpec[];
  description?: string;
  plain?: boolean;
}

export interface ObjectSpec {
  properties: Record<string, TypeSpec>;
  required: string[];
}

const ANY = { $ref: "pulumi.json#/Any" };
/** TypeScript has no type for a whole number. */
const INTEGERS = ["count", "maxSurge", "limit", "days", "min", "max", "size"];

/** Translates TypeScript's types and doc comments into those of a Pulumi package's schema. */
export class Types {
  /** The object types that have been met, by token. */
  readonly named: Record<string, ObjectSpec & { type: "object"; description?: string }> = {};

  constructor(
    private readonly ts: typeof TypeScript,
    private readonly checker: TypeScript.TypeChecker,
    /** The package's exported types, which keep their names. */
    private readonly exported: Map<TypeScript.Type, TypeScript.Symbol>,
  ) {}

  object(owner: string, fields: TypeScript.Symbol[]): ObjectSpec {
    const spec: ObjectSpec = { properties: {}, required: [] };
    for (const field of fields) {
      const { name } = field;
      const type = this.valueOf(this.checker.getTypeOfSymbol(field));
      spec.properties[name] = {
        ...(INTEGERS.includes(name) ? { type: "integer" } : this.spec(type, owner + capitalised(name))),
        description: this.describe(field),
      };
      if (!alternatives(type).some((each) => this.isAbsent(each))) spec.required.push(name);
    }
    return spec;
  }

  /** `name` is for an object type that has none of its own. */
  spec(type: TypeScript.Type, name: string): TypeSpec {
    const specs = alternatives(type)
      .filter((each) => !this.isAbsent(each) && !this.isDeferred(each))
      .map((each) => this.single(each, name));
    const [first = ANY, ...others] = new Map(specs.map((spec) => [JSON.stringify(spec), spec])).values();
    if (others.length === 0) return first;
    // Python's SDK raises when it is given a list for a union, so only scalars may form one.
    return specs.some(({ type }) => type === "object" || type === "array")
      ? ANY
      : { oneOf: [first, ...others] };
  }

  define(name: string, spec: ObjectSpec, description?: string): TypeSpec {
    const token = `pendra:index:${name}`;
    this.named[token] = { type: "object", description, ...spec };
    return { $ref: `#/types/${token}` };
  }

  comment(symbol: TypeScript.Symbol): string {
    return this.ts.displayPartsToString(symbol.getDocumentationComment(this.checker));
  }

  private describe(symbol: TypeScript.Symbol): string | undefined {
    const tags = symbol.getJsDocTags(this.checker).map(({ name, text }) => {
      const value = this.ts.displayPartsToString(text);
      return name === "example" ? `Example: \`${value}\`` : `${capitalised(name)}: ${value}.`;
    });
    return [this.comment(symbol), ...tags].join("\n\n").trim() || undefined;
  }

  private single(type: TypeScript.Type, name: string): TypeSpec {
    const { checker } = this;
    const { StringLike, NumberLike, BooleanLike, Unknown } = this.ts.TypeFlags;
    if (type.flags & StringLike) return { type: "string" };
    if (type.flags & NumberLike) return { type: "number" };
    if (type.flags & BooleanLike) return { type: "boolean" };
    if (type.flags & Unknown) return ANY;

    const item = checker.isArrayType(type) && type.getNumberIndexType();
    if (item) return { type: "array", items: this.spec(item, name.replace(/s$/, "")) };
    const fields = type.getProperties();
    if (fields.length > 0) {
      const symbol = this.exported.get(type);
      const own = symbol?.name ?? name;
      return this.define(own, this.object(own, fields), symbol && this.comment(symbol));
    }
    const value = type.getStringIndexType();
    if (!value) throw new Error(`The schema has no form for ${name}, a ${checker.typeToString(type)}.`);
    return { type: "object", additionalProperties: this.spec(value, name) };
  }

  /** An Output's value, or any other type as it is. */
  private valueOf(type: TypeScript.Type): TypeScript.Type {
    const get = type.getProperty("apply") && type.getProperty("get");
    return (get && this.checker.getTypeOfSymbol(get).getCallSignatures()[0]?.getReturnType()) ?? type;
  }

  /** The forms of an Input besides the plain value. */
  private isDeferred(type: TypeScript.Type): boolean {
    return ["Promise", "OutputInstance"].includes(type.getSymbol()?.name ?? "");
  }

  private isAbsent(type: TypeScript.Type): boolean {
    const { Null, Undefined, Unknown } = this.ts.TypeFlags;
    return Boolean(type.flags & (Null | Undefined | Unknown));
  }
}

const alternatives = (type: TypeScript.Type): TypeScript.Type[] => (type.isUnion() ? type.types : [type]);

export const capitalised = (name: string): string => name.charAt(0).toUpperCase() + name.slice(1);
