import { isDeepStrictEqual } from "node:util";
import type { Properties } from "../../component/values";
import type { DiffResult } from "../../lifecycle/requests";
import { INPUTS } from "../../state/input-table";
import { messages } from "../protocol";

const { DIFF_NONE, DIFF_SOME } = messages.DiffResponse.DiffChanges;
const { ADD, ADD_REPLACE, DELETE, DELETE_REPLACE, UPDATE, UPDATE_REPLACE } = messages.PropertyDiff.Kind;

/** The lifecycle's verdict, with the inputs to show for it: a replacement's causes, or those that an update changes. */
export function diffResponse(
  { changes, replaces }: DiffResult,
  olds: Properties,
  news: Properties,
): messages.DiffResponse {
  const response = new messages.DiffResponse().setChanges(changes ? DIFF_SOME : DIFF_NONE);
  if (!changes) return response;

  const isReplaced = replaces.length > 0;
  const [added, removed, updated] = isReplaced
    ? [ADD_REPLACE, DELETE_REPLACE, UPDATE_REPLACE]
    : [ADD, DELETE, UPDATE];
  // A cause such as `status` is no input, so it has no values to show. The lifecycle has said it in words.
  const shown = (isReplaced ? replaces : [...Object.keys(INPUTS), "size", "scale", "next"]).filter(
    (name) => !isDeepStrictEqual(olds[name], news[name]),
  );
  for (const name of shown) {
    const kind = olds[name] == null ? added : news[name] == null ? removed : updated;
    response.getDetaileddiffMap().set(name, new messages.PropertyDiff().setKind(kind).setInputdiff(true));
  }
  return response.setHasdetaileddiff(true).setDiffsList(shown).setReplacesList(replaces);
}
