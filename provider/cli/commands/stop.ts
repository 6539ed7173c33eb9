import * as endpoints from "../../api/endpoints";
import { attempt, optional, PendraError } from "../../base/errors";
import { rentalId } from "../../base/ids";
import { printable } from "../../base/text";
import type { Connection } from "../../core/connection";
import { describePrice } from "../../core/rental/status";
import { stopRental } from "../../core/stopping/stop";
import { EXIT } from "../exit-codes";
import { connect } from "../organisation/connect";
import { mapConcurrently } from "../terminal/concurrently";
import { confirm } from "../terminal/confirm";
import { note, printJson } from "../terminal/output";

export interface StopOptions {
  yes?: boolean;
  json?: boolean;
}

export async function stop(typed: string[], options: StopOptions): Promise<number> {
  const connection = connect();
  const ids = [...new Set(typed.map(rentalId))];
  if (!options.yes && !(await showAndConfirm(connection, ids))) {
    note("Nothing was stopped. To stop without being asked, add --yes.");
    return EXIT.finding;
  }

  const results = await mapConcurrently(ids, async (id) => {
    const result = await attempt(stopRental(connection, { id }));
    return result instanceof PendraError
      ? { id, stopped: false, error: result.message }
      : { id, stopped: true };
  });
  if (options.json) printJson(results);
  else for (const { id, error } of results) console.log(error ?? printable(`Rental ${id} is stopped.`));
  return results.every(({ stopped }) => stopped) ? EXIT.ok : EXIT.finding;
}

async function showAndConfirm({ client }: Connection, ids: string[]): Promise<boolean> {
  const rentals = await mapConcurrently(ids, (id) => optional(client.call(endpoints.rental(id))));
  rentals.forEach((rental, index) => {
    const about = rental
      ? `${rental.status}, ${rental.gpuModelId} in ${rental.requestedTierId} at ${describePrice(rental.pricePerHourGbp)}`
      : "couldn't be read";
    note(`${ids[index]}: ${about}`);
  });
  return confirm("A stopped rental can't be restarted. Stop these?");
}
