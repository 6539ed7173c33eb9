import { Client } from "../../api/client";
import { chooseKey, readSettings } from "../../api/settings";
import { PendraError } from "../../base/errors";
import { Connection } from "../../core/connection";

export function connect(): Connection {
  if (!chooseKey(process.env)) {
    throw new PendraError(
      "PENDRA_API_KEY isn't set. For a key that is in stack config, run " +
        "`export PENDRA_API_KEY=$(pulumi config get pendra:apiKey)`.",
    );
  }
  return new Connection(new Client(readSettings(process.env)));
}
