// npm run bench [-- readiness fleet rollout commands drain library accounts scaling [folder of traces]]
import { cpus, totalmem } from "node:os";
import { execFileSync } from "node:child_process";
import { ensureEngine } from "../scripts/engine/install";
import { benchAccounts } from "./accounts";
import { benchCommands, benchDrain } from "./commands";
import { benchFleet } from "./fleet";
import { benchLibrary } from "./library";
import { benchReadiness } from "./readiness";
import { benchRollout } from "./rollout";
import { benchScaling } from "./scaling";

const PARTS: Record<string, (enginePath: string, folder?: string) => Promise<void>> = {
  readiness: benchReadiness,
  fleet: benchFleet,
  rollout: benchRollout,
  commands: benchCommands,
  drain: benchDrain,
  library: benchLibrary,
  accounts: benchAccounts,
  scaling: (_, folder) => benchScaling(folder),
};

async function main(asked: string[]): Promise<void> {
  const folder = asked.find((name, index) => asked[index - 1] === "scaling" && !(name in PARTS));
  const unknown = asked.find((name) => !(name in PARTS) && name !== folder);
  if (unknown)
    throw new Error(`There is no part "${unknown}". The parts are: ${Object.keys(PARTS).join(", ")}.`);

  const path = await ensureEngine();
  const engine = execFileSync("pulumi", ["version"], {
    env: { PATH: path, PULUMI_SKIP_UPDATE_CHECK: "true" },
    encoding: "utf8",
  });
  console.log(
    `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node.js ${process.version}, Pulumi ${engine.trim()}`,
  );
  for (const [name, part] of Object.entries(PARTS))
    if (asked.length === 0 || asked.includes(name)) await part(path, folder);
}

main(process.argv.slice(2)).catch((error: unknown) => {
  console.error(error);
  process.exitCode = 1;
});
