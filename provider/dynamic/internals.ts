import { ResourceMonitorClient } from "@pulumi/pulumi/proto/resource_grpc_pb";
import * as config from "@pulumi/pulumi/runtime/config";
import * as settings from "@pulumi/pulumi/runtime/settings";
import * as state from "@pulumi/pulumi/runtime/state";
import { isObject } from "../base/collections";
import { PendraError } from "../base/errors";
import type { Properties } from "../component/values";
import * as pulumi from "./sdk";

// Everything that we need of the Pulumi SDK beyond its typed interface is in this file, each with a check of
// its shape. A failed check throws nothing, so that a program which runs for a destroy still ends. It is
// recorded, and the provider's `check` and every data source then refuse to go on.

let changed: string | undefined;

function expectShape(name: string, holds: boolean): boolean {
  if (!holds) changed ??= name;
  return holds;
}

/** Why this SDK can't be worked with safely, if a check has failed. */
export function sdkProblem(): string | undefined {
  const advice =
    "Upgrade pulumi-pendra, or go back to the earlier @pulumi/pulumi. `pulumi destroy` still works.";
  return (
    changed &&
    `This version of @pulumi/pulumi has changed ${changed}, on which pulumi-pendra relies. ${advice}`
  );
}

const fieldsOf = (value: unknown): Properties => (isObject(value) ? value : {});

function call(module: object, name: string, ...args: unknown[]): unknown {
  const member = (module as Record<string, (...args: unknown[]) => unknown>)[name];
  return expectShape(`${name}()`, typeof member === "function") ? member?.(...args) : undefined;
}

const NO_STORE = {};

/** The state of the stack being run. Inline programs share a process, and each has its own. */
export function currentStack(): Properties {
  const store = call(state, "getStore");
  return expectShape("its store", isObject(store)) ? fieldsOf(store) : NO_STORE;
}

function runOptions(): Properties {
  const options = fieldsOf(fieldsOf(currentStack().settings).options);
  expectShape("its settings", "monitorAddr" in options);
  return options;
}

/** In a program, the engine's address. */
export function engineOfProgram(): string {
  expectShape("where it keeps the engine's address", "engineAddr" in runOptions());
  return String(runOptions().engineAddr);
}

/** Whether the engine has stopped taking resources. */
export function hasTerminated(stack: Properties): boolean {
  expectShape("the store's `terminated`", typeof stack.terminated === "boolean");
  return stack.terminated === true;
}

/** How many operations the engine runs at once, or 0. The SDK keeps it in one place for inline programs, another for the rest. */
export function engineSlots(): number {
  const slots = Number(runOptions().parallel ?? process.env.PULUMI_NODEJS_PARALLEL);
  expectShape("where it keeps --parallel", isMocked() || !pulumi.hasMonitor() || !Number.isNaN(slots));
  return slots || 0;
}

export function isMocked(): boolean {
  const { monitorAddr } = runOptions();
  if (monitorAddr === "mock") return true;
  // Otherwise there is a real engine's address, or no monitor at all.
  const isReal = typeof monitorAddr === "string" && /:\d+$/.test(monitorAddr);
  expectShape("how it marks mocks", isReal || (!monitorAddr && !fieldsOf(currentStack().settings).monitor));
  return false;
}

export const isConfigSecret = (key: string): boolean => call(config, "isConfigSecret", key) !== false;

/** What `dependsOn` a resource waits for besides the resource: a component's children. */
export async function childrenOf(resource: pulumi.Resource): Promise<pulumi.Resource[]> {
  if (!pulumi.ComponentResource.isInstance(resource)) return [];
  const component = fieldsOf(resource);
  expectShape("a component's `__data`", "__data" in component);
  await component.__data;
  const children = (component.__childResources ?? new Set()) as Set<pulumi.Resource>;
  return expectShape("a component's children", children instanceof Set) ? [...children] : [];
}

/** Whether anything in the program may change a resource's options after its constructor has seen them. */
export function mayHaveTransforms(resource: pulumi.Resource): boolean {
  const { __transformations: legacy, __parentResource: parent } = fieldsOf(resource);
  expectShape("a resource's transformations", Array.isArray(legacy));
  const siblings = fieldsOf(parent).__childResources;
  expectShape("a component's children", !parent || (siblings instanceof Set && siblings.has(resource)));
  return (Array.isArray(legacy) && legacy.length > 0) || mayHaveCallbacks();
}

/** The SDK starts its callback server for the first transform or hook, and keeps it in the store. */
function mayHaveCallbacks(): boolean {
  const store = currentStack();
  if (store.callbacks !== undefined) return true;
  // An SDK that kept it elsewhere wouldn't hand this one back, and may then have any number of transforms.
  const standIn = (store.callbacks = {});
  const found = call(settings, "getCallbacks");
  store.callbacks = undefined;
  return found !== standIn;
}

/** Settles when the engine has been given the stack transforms that the program has added so far. */
export async function transformsRegistered(): Promise<void> {
  await call(settings, "awaitStackRegistrations");
}

/**
 * The SDK formats a stack trace for each of a resource's promises, four for every output, and reads them only to
 * debug leaks. For a large stack that is half of a program's time. It also has the engine store the whole trace of
 * each constructor, which is mostly Node's frames and its own, and makes every save of the state slower. This cuts
 * those two kinds of trace short, and no other. Returns the way to put things back.
 */
export function shortenStackTraces(): () => void {
  const { prepareStackTrace: format } = Error;
  if (!format || process.env.PULUMI_DEBUG_PROMISE_LEAKS) return () => undefined;
  Error.prepareStackTrace = (error, frames): unknown => {
    const origin = frames[0]?.getFunctionName();
    if (origin === "debuggablePromise") return "";
    return format(error, origin === "callsites" ? programFrames(frames) : frames);
  };
  return () => void (Error.prepareStackTrace = format);
}

/** The SDK finds a resource's source position by skipping this many frames, so those stay. */
const FRAMES_SKIPPED_BY_SDK = 5;

function programFrames(frames: NodeJS.CallSite[]): NodeJS.CallSite[] {
  return frames.filter((frame, index) => {
    const file = frame.getFileName() ?? "node:";
    const isLibrary = file.startsWith(__dirname) || /^node:|@pulumi[\\/]pulumi[\\/]/.test(file);
    return index < FRAMES_SKIPPED_BY_SDK || !isLibrary;
  });
}

/** Shows `listener` how the engine dealt with each resource of any kind, which the SDK keeps from the program. */
export function onAnswer(listener: (engineAddress: string, urn: string, isSkipped: boolean) => void): void {
  type Reply = { getUrn(): string; getResult?(): number; getUnknown?(): boolean };
  type Callback = (error: unknown, reply?: Reply) => void;
  const client = ResourceMonitorClient.prototype as unknown as Record<
    string,
    (...args: unknown[]) => unknown
  >;
  for (const name of ["registerResource", "readResource"]) {
    const send = client[name];
    if (!expectShape(`its monitor's ${name}`, typeof send === "function")) continue;
    client[name] = function (...args): unknown {
      const [address, done] = [String(runOptions().engineAddr), args.pop() as Callback];
      const watch: Callback = (error, reply) => {
        if (reply) listener(address, reply.getUrn(), Boolean(reply.getResult?.() || reply.getUnknown?.()));
        done(error, reply);
      };
      return send?.call(this, ...args, watch);
    };
  }
}

/** Runs a rule in the program, so that an expected failure is printed with no stack trace. */
export function plainErrors<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof PendraError)) throw error;
    Object.defineProperty(error, "__pulumiRunError", { value: true });
    expectShape("how it marks a RunError", pulumi.RunError.isInstance(error));
    throw error;
  }
}

/** In a dynamic provider's process, the engine's address. Empty if the host no longer passes it last. */
export function engineAddress(): string {
  const address = process.argv.at(-1) ?? "";
  return expectShape("its provider host's arguments", /:\d+$/.test(address)) ? address : "";
}
