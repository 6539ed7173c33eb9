import { findSpare, type Spare } from "../../actions/spares";
import { possibleSpares } from "../../rules/spares";
import type { RentalEntry } from "../../state/entries";
import type { Inputs } from "../../state/inputs";
import type { Run } from "../run";

export type SpareFinder = Pick<Run, "connection" | "journal" | "views">;

/** The GPU that this one can take in place of renting, if there is one. The one that its check chose comes first. */
export async function spareFor(
  { connection, journal, views }: SpareFinder,
  urn: string,
  inputs: Inputs,
  accepts: (entry: RentalEntry) => boolean = () => true,
): Promise<Spare | undefined> {
  const view = await views.read();
  const page = journal.pageOf(urn);
  if (!page) return undefined;
  const isChosen = ({ id }: RentalEntry): number => Number(id === page.gpu.spareId);
  const entries = possibleSpares(view, page.gpu, inputs, page.declaration.options).filter(accepts);
  entries.sort((a, b) => isChosen(b) - isChosen(a));
  return findSpare(connection, entries, inputs);
}
