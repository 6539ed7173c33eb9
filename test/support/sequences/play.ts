import { READINESS_TYPE } from "../entry-types";
import { forecast } from "./forecast";
import { fits, mayExpire } from "./judge";
import { urnOf } from "./program";
import { User } from "./user";
import { World } from "./world";

/** Long enough for a GPU to have expired, or to count as dead. */
const LATER_MS = 20 * 60_000;
/** Long enough for Pendra's lists to have caught up. */
const SETTLES_MS = 2 * 60_000;

/** Plays one scenario, and throws if the promise is broken. `count` tallies what it reached, and `trace` tells it. */
export async function play(scenario, count, trace) {
  const world = new World(scenario, count, trace);
  const user = new User(world);
  for (const step of scenario.steps) {
    world.isCalm = Boolean(step.isCalm);
    if (step.isLater) await world.pass(LATER_MS);
    await take(step, world, user);
  }
  world.isCalm = true;
  await end(scenario.ending, world, user);
}

async function take(step, world, user) {
  const { ledger, stack } = world;
  const held = stack.rentals.map(({ id }) => id).filter((id) => ledger.rental(id));
  const id = held[step.which % held.length];
  switch (step.does) {
    case "refresh":
    case "destroy":
    case "recover":
    case "reap":
      return user[step.does](step);
    case "rent a twin":
      return world.rentTwin();
    case "come back":
      return ledger.ourLive().forEach((id) => world.heal(id));
    case "serve a request":
      if (id) ledger.lastRequestAt.set(id, world.clock.now());
      return id && world.pendra.logRequests(ledger.rental(id).workerId);
    case "remove from the state":
      return id && user.removeFromState(id);
    default:
      user.edit(step);
      return user.up(step);
  }
}

/** The faults have stopped. Either two `up`s reach the program's state, or `recover` runs; then nothing is left. */
async function end(ending, world, user) {
  const { ledger, judge, stack, scenario } = world;
  await world.pass(SETTLES_MS);
  const isOffline = (id) => ledger.rental(id).workerStatus === "offline";
  for (const id of [...ledger.ourLive(), ...ledger.leftBehind].filter((id) => !ledger.hasEnded(id)))
    if (ending.staysSick !== "always" && !(ending.staysSick && isOffline(id))) world.heal(id);
  if (judge.lost().length > 0) world.count("sequences that had lost a GPU");
  // A key that can't read workers can't tell whose a lookalike is, so the user stops them, as the error advises.
  if (!scenario.readsWorkers)
    for (const id of [...judge.lost(), ...ledger.leftBehind, ...ledger.theirs]) world.pendra.stop(id);
  await world.pass(ending.isLater || ending.staysSick === "if offline" ? LATER_MS : SETTLES_MS);

  user.edit({ does: "nothing", ...ending.edit, busySlots: ending.busySlots });
  user.program.dropAdoptions((id) => !ledger.seemsToServe(id));
  // With no GPU in the program or the state, an `up` never starts the provider.
  const startsProvider =
    user.program.parts.some((part) => part.members?.length !== 0 || part.sizer) || stack.rentals.length > 0;
  if (ending.by === "up" && startsProvider) await converge(ending, world, user);
  else await user.recover();

  const { isDeaf, deletesInTurn } = ending;
  const { passed } = await user.destroy({ isDeaf, deletesInTurn });
  if (!passed && !(isDeaf && (await user.destroy()).passed)) judge.object("destroy fails with no fault");
  if (ledger.ourLive().length > 0) judge.object("a GPU bills after destroy");
  judge.giveVerdict();
}

async function converge({ staysSick, deletesInTurn, foretellsBoth }, world, user) {
  const { ledger, judge, stack, scenario } = world;
  const entryOf = (gpu, type) => stack.current(urnOf(gpu, type));

  let result;
  /** Only a worker that has long been offline is replaced unasked. For any other, the user gives `--replace`. */
  const needsReplacing = (gpu) => {
    // `--replace` hides an alias from the provider, which then refuses to stop the old GPU first.
    const entry = entryOf(gpu) ?? (gpu.alias && !gpu.deleteBeforeReplace && entryOf({ name: gpu.alias }));
    // A successor that has an expiry stays stopped, and the refusal to stop the old GPU says what to do.
    if (
      result?.said.some((text) =>
        text.includes(`Replace it with \`pulumi up --replace '**pendra:**::${gpu.name}'`),
      )
    )
      return true;
    if (!entry || !fits(entry, gpu) || !ledger.isSick(entry.id) || ledger.seemsToServe(entry.id))
      return false;
    return staysSick === "always" || !scenario.readsWorkers || gpu.args.whenOffline === "keep";
  };
  for (let ups = 0; ups < 2; ups++) {
    // A GPU can't be adopted and also be stopped first or be fresh, so the user takes out adoptId, as the errors advise.
    const isRefused = (id) =>
      result?.said.some(
        (text) => text.includes(`stack asks for it. Rental ${id}`) || text.includes("Remove adoptId."),
      );
    user.program.dropAdoptions((id) => ledger.hasEnded(id) || isRefused(id));
    const how = {
      replaced: user.program.possibleGpus.filter(needsReplacing).map(({ name }) => name),
      deletesInTurn,
    };
    const hold = (!result?.passed || foretellsBoth) && (await forecast(world, user.program.parts, how));
    result = await user.up(how);
    if (result.passed && hold) hold(result.deeds);
    if (!result.passed) world.count("first ups that fail with no fault");
    judge.giveVerdict();
    await world.pass(SETTLES_MS);
  }

  const { parts, gpus } = user.program;
  world.count("stacks brought to their program's state");
  if (!result.passed) judge.object("the stack is jammed: a second up fails with no fault");
  judge.giveVerdict();
  if (judge.lost().length > 0) judge.object("a GPU is lost after two ups with no fault");
  for (const id of gpus.length > 0 ? ledger.leftBehind : [])
    if (!ledger.hasEnded(id) && !result.said.some((text) => text.includes(id)))
      judge.object("up is silent on a GPU that it has left behind");
  if (stack.rentals.length !== gpus.length) judge.object("the state has other GPUs than the program");
  for (const gpu of gpus) {
    const entry = entryOf(gpu);
    const isOver = mayExpire(gpu.args) && ledger.hasEnded(entry.id);
    if (!fits(entry, gpu) || entryOf(gpu, READINESS_TYPE)?.id !== entry.id)
      judge.object("a GPU isn't as the program has it");
    if (!isOver && !ledger.seemsToServe(entry.id))
      judge.object("a GPU doesn't serve after two ups with no fault");
  }
  for (const { members = [] } of parts) {
    const live = members.map((gpu) => entryOf(gpu).id).filter((id) => !ledger.hasEnded(id));
    if (new Set(live).size < live.length) judge.object("two members of a fleet hold one GPU");
  }
  judge.giveVerdict();
}
