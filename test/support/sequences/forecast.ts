import { attempt } from "../../../provider/base/errors";
import { findChanges } from "../../../provider/cli/cost/changes";
import { parsePreview } from "../../../provider/cli/cost/preview";
import { survey } from "../../../provider/cli/stacks/live";
import { stackOf } from "../../../provider/cli/stacks/read";
import { assess } from "../../../provider/cli/status/assess";
import { fits } from "./judge";
import { ModelEngine } from "./model-engine";
import { boundsOf, nameOf, urnOf } from "./program";

const DEAD_AFTER_MS = 15 * 60_000;

/**
 * Runs `status` and `cost` ahead of an `up` at which nothing goes wrong. It returns what holds their word against
 * the deeds of that `up`, once it has passed.
 */
export async function forecast(world, program, how) {
  const { clock, stack, ledger, judge, count } = world;
  const began = clock.now();
  const entries = stack.rentals.map((entry) => ({ ...entry }));
  const lost = judge.lost();
  const exported = { ...stackOf(stack.export()), history: stack.history };
  const connection = world.connect();
  const surveyed = await clock.run(survey(connection, async () => [exported]));
  const { problems } = await clock.run(assess(connection, surveyed));
  const preview = await new ModelEngine(world, stack, how).preview(program);
  const gpus = program.flatMap((part) => part.members ?? part);
  const price = async () =>
    findChanges(connection, surveyed.rentals, { preview: parsePreview(preview, "It"), stack: exported });
  const cost = await clock.run(attempt(price()));
  world.trace?.(`status: ${JSON.stringify(problems)}\ncost: ${cost.message ?? JSON.stringify(cost.changes)}`);

  for (const id of lost)
    if (!problems.some(({ rentalId }) => rentalId === id)) judge.object("status is silent on a lost GPU");
  for (const { kind, rentalId } of problems)
    if (kind === "lost" && ledger.theirs.has(rentalId)) judge.object("status claims someone else's rental");

  /** A GPU that expires, or has been offline long enough, while these commands run, can't be foretold. */
  const hasTurned = ({ id, inputs }) => {
    const [from, to] = [began - 5000, clock.now() + 5000];
    const deadAt = ledger.rental(id, began)?.offlineSince + DEAD_AFTER_MS;
    const expiries = [inputs, ...gpus.map(({ args }) => args)];
    return (
      (from <= deadAt && deadAt <= to) ||
      (ledger.rental(id, began)?.status === "running" &&
        expiries.some((args) => ledger.hasExpired(id, args, from) !== ledger.hasExpired(id, args, to)))
    );
  };
  const differ = (what, said, done) => {
    if (String(said.toSorted()) !== String(done.toSorted()))
      judge.object(`${what} ${said.length > done.length ? "more" : "other"} than up did`);
  };

  const memberOf = (id) =>
    gpus.find(({ name, fleet }) => fleet?.maxSurge && ledger.rental(id).record.name.startsWith(`${name}-`));
  const takesBack = (gpu) =>
    cost.changes.some(({ resource, notes }) => resource === gpu?.name && /takes back/.test(notes.join()));

  function holdCost({ rented, stopped }) {
    if (cost instanceof Error) return judge.object(`cost failed where up passed: ${cost.message}`);
    // A rollout stops a later member's lost GPU if it needs the room, and then rents that member one for the same price.
    const swapped = lost.filter((id) => stopped.includes(id) && takesBack(memberOf(id)));
    rented = rented.filter((name) => !swapped.some((id) => memberOf(id)?.name === name));
    stopped = stopped.filter((id) => !swapped.includes(id));
    const starts = cost.changes.filter(({ starts }) => starts && !starts.rentalId);
    differ(
      "cost would rent",
      starts.map(({ resource }) => resource),
      rented,
    );
    // A rental whose boot has failed is stopped to be tidy, and was never a cost.
    const stops = cost.changes.flatMap(({ stops }) => stops?.rentalId ?? []);
    const billed = (id) => ledger.rental(id).startedAt !== undefined;
    differ("cost would stop", stops.filter(billed), stopped.filter(billed));
  }

  /** `status` sees no program, so it answers for the GPUs whose inputs the `up` leaves as they are. */
  function holdStatus({ stopped }) {
    const said = (id, ...kinds) =>
      problems.some(({ kind, rentalId }) => rentalId === id && kinds.includes(kind));
    for (const entry of entries.filter(({ id }) => ledger.rental(id))) {
      const { id } = entry;
      const isHeld = judge.holdersOf(id).length > 0;
      const isAlone = entries.every((other) => other === entry || other.id !== id);
      if (said(id, "replaced") && !isHeld && !stopped.includes(id) && !ledger.hasEnded(id))
        judge.object("status said that up stops a replaced GPU, and it didn't");
      if (entry.delete && isAlone && stopped.includes(id) && !said(id, "replaced"))
        judge.object("status was silent on a replaced GPU that up stopped");

      const gpu = gpus.find(({ name }) => name === nameOf(entry));
      const isAsItWas = (name) => entry.inputs[name] === gpu.args[name];
      if (entry.delete || !gpu || how.replaced?.includes(gpu.name) || !fits(entry, gpu)) continue;
      if (!["adoptId", "expireAfter", "expireWhenIdle"].every(isAsItWas)) continue;
      const isReplaced = stack.current(urnOf(gpu)).id !== id;
      const isSaidStopped = problems.some(
        ({ kind, resource }) => kind === "stopped" && resource === gpu.name,
      );
      if (isSaidStopped && !isReplaced) judge.object("status said that up replaces a GPU, and it didn't");
      const isAdopted = gpus.some(({ args }) => args.adoptId === id);
      if (said(id, "expired") && isAlone && !isAdopted && !stopped.includes(id))
        judge.object("status said that a GPU has expired, and up didn't stop it");
      // A smaller size is a change of the program, and gives a member that was kept as stopped a spare.
      const isRemoved = (other) =>
        other.parent === entry.parent && !gpus.some(({ name }) => name === nameOf(other));
      if (gpu.fleet && ledger.rental(id, began).status === "stopped" && entries.some(isRemoved)) continue;
      if ((isReplaced || stopped.includes(id)) && !problems.some(({ rentalId }) => rentalId === id))
        judge.object("status was silent on a GPU that up replaced or stopped");
    }
    for (const id of lost)
      if (said(id, "lost", "being created") && judge.lost().includes(id))
        judge.object("status said that up settles a lost GPU, and it didn't");
  }

  return (deeds) => {
    const hasNewBounds = ({ sizer }) =>
      sizer &&
      boundsOf(sizer.args.scale, began - 5000).during !== boundsOf(sizer.args.scale, clock.now()).during;
    if (program.some(hasNewBounds)) return;
    if ([...entries, ...lost.map((id) => ({ id, inputs: {} }))].some(hasTurned)) return;
    count("forecasts held against an up");
    if (deeds.rented.length + deeds.stopped.length > 0) count("forecasts of an up that rents or stops");
    holdCost(deeds);
    holdStatus(deeds);
  };
}
