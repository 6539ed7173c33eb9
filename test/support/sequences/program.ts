import { L4 } from "../pendra";

export const EXPIRY_MS = 10 * 60_000;
export const FLEET_SIZE = 3;
const NAMES = ["a", "b", "c", "d"];
const ARGS = { ...L4, name: "label", requirePlacement: { region: "uk-london" } };

/** A Pulumi program that a user keeps editing. */
export class Program {
  singles = [];
  fleet = [];
  private earlier = { singles: [], fleet: [] };
  private counter = 0;

  constructor(
    private maxSurge,
    /** Whether the stack's state has an entry of this name. */
    private isInState,
  ) {}

  get gpus() {
    return [...this.singles, ...this.fleet];
  }

  /** `adoptable` lists the ids that an adoption may name, and `idOf` gives a GPU's present rental. */
  edit(step, { adoptable, idOf }) {
    // An alias has done its work once nothing in the state has the old name.
    this.singles = this.singles.map((gpu) =>
      gpu.alias && !this.isInState(gpu.alias) ? { ...gpu, alias: undefined } : gpu,
    );
    const before = { singles: this.singles, fleet: this.fleet };
    const pick = (items) => items[step.which % items.length];
    const gpu = pick(this.singles);
    const unused = NAMES.filter(
      (name) => !this.singles.some((other) => name === other.name || name === other.alias),
    );
    // A rename takes a name that is new to the state. Any other name may have been used before.
    const fresh = pick(unused.filter((name) => !this.isInState(name)));
    const put = (changed) =>
      (this.singles = this.singles.flatMap((other) => (other === gpu ? (changed ?? []) : other)));
    const add = (fields) =>
      (this.singles = [...this.singles, { name: pick(unused), service: ++this.counter, ...fields }]);
    const adoptId = pick(adoptable);

    if (step.does === "add" && unused.length > 0)
      add({
        args: { ...ARGS, ...(step.expiry && { [step.expiry]: `${EXPIRY_MS}ms` }) },
        deleteBeforeReplace: step.deleteBeforeReplace,
      });
    if (step.does === "roll the fleet") this.rollFleet();
    // Only changes of inputs are reverted, since a name that has moved by alias can't simply be put back.
    if (step.does === "revert") {
      this.singles = this.singles.map((now) => ({
        ...now,
        args: this.earlier.singles.find(({ name }) => name === now.name)?.args ?? now.args,
      }));
      if (this.earlier.fleet.length > 0) this.fleet = this.earlier.fleet;
    }
    if (step.does === "adopt" && step.into === "a new name" && adoptId && unused.length > 0)
      add({ args: { ...ARGS, adoptId } });
    if (gpu && step.does === "change")
      put({ ...gpu, args: { ...gpu.args, adoptId: undefined, generation: ++this.counter } });
    if (gpu && step.does === "remove") put(undefined);
    if (gpu && fresh && step.does === "rename") put({ ...gpu, name: fresh, alias: undefined });
    if (gpu && fresh && step.does === "rename by alias" && !gpu.alias)
      put({ ...gpu, name: fresh, alias: gpu.name });
    if (gpu && step.into === "an old name" && adoptId) put({ ...gpu, args: { ...gpu.args, adoptId } });
    if (gpu && fresh && step.into === "its own GPU, renamed" && idOf(gpu))
      put({ ...gpu, name: fresh, alias: undefined, args: { ...gpu.args, adoptId: idOf(gpu) } });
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

  private rollFleet() {
    const rollout = { urn: "fleet", size: FLEET_SIZE, maxSurge: this.maxSurge };
    const generation = ++this.counter;
    this.fleet = Array.from({ length: FLEET_SIZE }, (_, index) => ({
      name: `fleet-${index}`,
      service: `fleet-${index}`,
      args: { ...ARGS, name: "fleet", generation },
      rollout,
    }));
  }
}
