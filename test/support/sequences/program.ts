import { FLEET_TYPE } from "../../../provider/component/names";
import { RENTAL_TYPE, SIZE_TYPE } from "../entry-types";

export const STACK = "organization/test/dev";
export const EXPIRY_MS = 10 * 60_000;
export const ORDER = { gpuModelId: "gpu_l4_24", tierId: "uk_region", models: ["qwen3.5:4b"] };
const OTHER_MODELS = ["qwen3.5:4b-q8_0"];
const LARGEST_FLEET = 4;
const NAMES = ["a", "b", "c", "d"];
const ARGS = { ...ORDER, name: "label", requirePlacement: { region: "uk-london" } };

export const urnOf = ({ name, fleet }, type = RENTAL_TYPE) =>
  `urn:pulumi:dev::test::${fleet ? `${FLEET_TYPE}$` : ""}${type}::${name}`;
export const nameOf = ({ urn }) => urn.slice(urn.lastIndexOf(":") + 1);

/** The bounds that a `scale` sets at a time. Its window, if it has one, is the second half of every hour. */
export const boundsOf = ({ min, max, schedule }, time) =>
  schedule && new Date(time).getUTCMinutes() >= 30 ? schedule[0] : { min, max };

const providerOf = (isSecond) =>
  `urn:pulumi:dev::test::pulumi:providers:pulumi-nodejs::${isSecond ? "second::2" : "default::1"}`;
const swapped = (models) => (models === OTHER_MODELS ? ORDER.models : OTHER_MODELS);

/**
 * A Pulumi program that a user keeps editing. A GPU in it is `{ name, args, service, provider }`, and may have
 * `alias`, `deleteBeforeReplace` and `fleet`. `service` is the test's own name for what a GPU is for, which
 * outlives a rename.
 */
export class Program {
  private singles = [];
  /** By name. */
  private fleets = {};
  private earlier = { singles: [], fleets: {} };
  private counter = 0;

  constructor(
    private scenario,
    private stack,
  ) {}

  /** The GPUs and the fleets, in the order in which they reach the engine. */
  get parts() {
    const fleets = Object.entries(this.fleets).map(([name, fleet]) => this.declareFleet(name, fleet));
    return this.scenario.fleetsFirst ? [...fleets, ...this.singles] : [...this.singles, ...fleets];
  }

  get gpus() {
    return this.parts.flatMap((part) => part.members ?? part);
  }

  /** With every member that a scaled fleet could have. */
  get possibleGpus() {
    return this.parts.flatMap((part) => part.membersAt?.(LARGEST_FLEET) ?? part.members ?? part);
  }

  private isInState(name) {
    return this.stack.resources.some((entry) => nameOf(entry) === name);
  }

  /** `adoptable` lists the ids that an adoption may name, and `idOf` gives a GPU's present rental. */
  edit(step, stack) {
    // An alias has done its work once nothing in the state has the old name.
    this.singles = this.singles.map((gpu) =>
      gpu.alias && !this.isInState(gpu.alias) ? { ...gpu, alias: undefined } : gpu,
    );
    const before = { singles: this.singles, fleets: this.fleets };
    if (step.does === "revert") this.revert();
    else if (step.fleet) this.editFleet(step);
    else this.editSingle(step, stack);
    if (step.does !== "nothing") this.earlier = before;
  }

  /** Takes out what a user would, after reading why the last `up` failed. */
  dropAdoptions(isWrong) {
    this.singles = this.singles.map((gpu) =>
      gpu.args.adoptId && isWrong(gpu.args.adoptId)
        ? { ...gpu, args: { ...gpu.args, adoptId: undefined } }
        : gpu,
    );
  }

  /** Only changes of inputs are reverted, since a name that has moved by alias can't simply be put back. */
  private revert() {
    this.singles = this.singles.map((now) => ({
      ...now,
      args: this.earlier.singles.find(({ name }) => name === now.name)?.args ?? now.args,
    }));
    this.fleets = { ...this.fleets, ...this.earlier.fleets };
  }

  private editSingle(step, { adoptable, idOf }) {
    const pick = (items) => items[step.which % items.length];
    const gpu = pick(this.singles);
    const unused = NAMES.filter(
      (name) => !this.singles.some((other) => name === other.name || name === other.alias),
    );
    // A rename takes a name that is new to the state. Any other name may have been used before.
    const fresh = pick(unused.filter((name) => !this.isInState(name)));
    const provider = providerOf(step.hasSecondProvider);
    const put = (changed) =>
      (this.singles = this.singles.flatMap((other) => (other === gpu ? (changed ?? []) : other)));
    const add = (fields) =>
      (this.singles = [
        ...this.singles,
        { name: pick(unused), service: ++this.counter, provider, ...fields },
      ]);
    const adoptId = pick(adoptable);

    if (step.does === "add" && unused.length > 0)
      add({ args: { ...ARGS, ...this.expiryOf(step) }, deleteBeforeReplace: step.deleteBeforeReplace });
    if (step.into === "a new name" && adoptId && unused.length > 0) add({ args: { ...ARGS, adoptId } });
    if (!gpu) return;
    const renamed = { ...gpu, name: fresh, alias: undefined, provider };
    if (step.does === "change") {
      const expiry = step.dropsExpiry && { expireAfter: undefined, expireWhenIdle: undefined };
      put({ ...gpu, args: { ...gpu.args, ...expiry, adoptId: undefined, generation: ++this.counter } });
    }
    if (step.does === "remove") put(undefined);
    if (fresh && step.does === "rename") put(renamed);
    if (fresh && step.does === "rename by alias" && !gpu.alias) put({ ...gpu, name: fresh, alias: gpu.name });
    if (step.into === "an old name" && adoptId) put({ ...gpu, args: { ...gpu.args, adoptId } });
    if (fresh && step.into === "its own GPU, renamed" && idOf(gpu))
      put({ ...renamed, args: { ...gpu.args, adoptId: idOf(gpu) } });
  }

  private editFleet({ does, fleet: name, size, by, canaries, bounds, window }) {
    const { [name]: old, ...others } = this.fleets;
    if (does === "remove a fleet") return void (this.fleets = others);
    const fleet = {
      size: 3,
      models: ORDER.models,
      ...old,
      ...(size !== undefined && { size, scale: undefined }),
    };
    // A key that can't read usage is refused, unless the bounds leave no choice.
    const range = ([min, more]) => ({ min, max: this.scenario.readsWorkers ? min + more : min });
    const schedule = window && [{ during: "30-59 * * * *", timeZone: "UTC", ...range(window) }];
    if (bounds) fleet.scale = { ...range(bounds), ...(schedule && { schedule }) };
    if (by === "generation") fleet.generation = ++this.counter;
    if (by === "models") Object.assign(fleet, { models: swapped(fleet.models), canaries: 0 });
    if (by === "a canary") fleet.canaries = canaries;
    this.fleets = { ...this.fleets, [name]: fleet };
  }

  /** A scaled fleet's members are those of its stored size, until the engine has been given another. */
  private declareFleet(name, { size, scale, models, generation, canaries = 0 }) {
    // A program is refused if its fleet could shrink onto canaries that lack its model.
    for (const { min, max } of scale ? [scale, ...(scale.schedule ?? [])] : [])
      if (max > 0) canaries = Math.max(Math.min(canaries, min - 1), 0);
    const settings = this.scenario.fleets[name];
    const { maxSurge, whenOffline } = settings;
    const urn = urnOf({ name }, FLEET_TYPE);
    const provider = providerOf(settings.hasSecondProvider);
    // `scale` is refused beside what would keep a member that doesn't serve.
    const args = {
      ...ARGS,
      name,
      models,
      generation,
      ...(!scale && { ...this.expiryOf(settings), whenOffline }),
    };
    const membership = (size) => ({ urn, size, maxSurge, canaries, ...(scale && { isScaled: true }) });
    const membersAt = (size) =>
      Array.from({ length: size }, (_, index) => ({
        name: `${name}-${index}`,
        service: `${name}-${index}`,
        args: { ...args, name: `${name}-${index}`, models: index < canaries ? swapped(models) : models },
        provider,
        deleteBeforeReplace: maxSurge ? undefined : settings.deleteBeforeReplace,
        fleet: membership(size),
      }));
    if (!scale) return { name, urn, members: membersAt(size) };

    const next = canaries > 0 && { next: { count: canaries, models: swapped(models) } };
    const sizer = { name, args: { ...args, ...next, scale }, provider, fleet: membership(0) };
    const stored = this.stack.current(urnOf(sizer, SIZE_TYPE))?.outputs.size ?? 0;
    return { name, urn, members: membersAt(stored), membersAt, sizer };
  }

  private expiryOf({ expiry }) {
    // expireWhenIdle is refused at once with a key that can't read usage.
    return expiry && { [this.scenario.readsWorkers ? expiry : "expireAfter"]: `${EXPIRY_MS}ms` };
  }
}
