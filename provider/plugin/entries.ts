import { isDeepStrictEqual } from "node:util";
import { filterFields } from "../base/collections";
import { PendraError } from "../base/errors";
import { kindOf, parseUrn } from "../component/names";
import { containsSecret, type Properties, withSecrets } from "../component/values";
import type { ProviderProcess } from "../lifecycle/process";
import type { ChangeRequest, DiffResult, Entry, Operations } from "../lifecycle/requests";
import { INPUTS } from "../state/input-table";
import type { Declarations } from "./children/declarations";
import { checkResponse, Empty, fromStruct, messages, plain, toStruct } from "./protocol";

const { DIFF_NONE, DIFF_SOME } = messages.DiffResponse.DiffChanges;
const { ADD, ADD_REPLACE, DELETE, DELETE_REPLACE, UPDATE, UPDATE_REPLACE } = messages.PropertyDiff.Kind;

const NOT_A_RESOURCE =
  "Declare a pendra:RentedGpu or a pendra:GpuFleet, and give the provider to that. Their entries can't be " +
  "declared, imported or given a provider by themselves. To take over a running rental, use adoptId.";

function changeOf(request: messages.DiffRequest | messages.UpdateRequest): ChangeRequest {
  const [outputs, inputs] = [plain(request.getOlds()), plain(request.getNews())];
  return { urn: request.getUrn(), id: request.getId(), outputs, inputs };
}

function entryIn(request: messages.ReadRequest | messages.DeleteRequest): Entry {
  return { urn: request.getUrn(), id: request.getId(), outputs: plain(request.getProperties()) };
}

type Method = (request: never) => Promise<object>;

/** The engine's calls for an entry, in terms of the lifecycle's. */
const methodsOf = (operations: Operations, declarations: Declarations): Record<keyof Operations, Method> => ({
  async check(request: messages.CheckRequest) {
    const [urn, olds, news] = [request.getUrn(), plain(request.getOlds()), plain(request.getNews())];
    const secretInputs = Object.keys(
      filterFields(fromStruct(request.getNews()), (_, value) => containsSecret(value)),
    );
    const declaration = { ...(declarations.forCheck(urn) ?? { refusal: NOT_A_RESOURCE }), secretInputs };
    const { inputs, failures } = await operations.check({ urn, olds, news, declaration });
    return checkResponse({ inputs: withSecrets(inputs, secretInputs), failures });
  },
  async diff(request: messages.DiffRequest) {
    const change = changeOf(request);
    return diffResponse(await operations.diff(change), plain(request.getOldInputs()), change.inputs);
  },
  async create(request: messages.CreateRequest) {
    const { id, outputs } = await operations.create({
      urn: request.getUrn(),
      inputs: plain(request.getProperties()),
    });
    return new messages.CreateResponse().setId(id).setProperties(toStruct(outputs));
  },
  async read(request: messages.ReadRequest) {
    // An import has no outputs yet.
    if (Object.keys(entryIn(request).outputs).length === 0) throw new PendraError(NOT_A_RESOURCE);
    const entry = await operations.read(entryIn(request));
    const response = new messages.ReadResponse();
    return entry ? response.setId(entry.id).setProperties(toStruct(entry.outputs)) : response;
  },
  async update(request: messages.UpdateRequest) {
    const { outputs } = await operations.update(changeOf(request));
    return new messages.UpdateResponse().setProperties(toStruct(outputs));
  },
  delete: (request: messages.DeleteRequest) => operations.delete(entryIn(request)).then(() => new Empty()),
});

export function answer(
  provider: ProviderProcess,
  declarations: Declarations,
  method: keyof Operations,
  request: { getUrn(): string },
): Promise<object> {
  const kind = kindOf(parseUrn(request.getUrn()).type);
  if (!kind) throw new PendraError(NOT_A_RESOURCE);
  return provider.answer(kind, method, (of) => methodsOf(of, declarations)[method](request as never));
}

/** The lifecycle's verdict, with the inputs to show for it: a replacement's causes, or those that an update changes. */
function diffResponse({ changes, replaces }: DiffResult, olds: Properties, news: Properties): object {
  const response = new messages.DiffResponse().setChanges(changes ? DIFF_SOME : DIFF_NONE);
  if (!changes) return response;
  const isReplaced = replaces.length > 0;
  const [added, removed, updated] = isReplaced
    ? [ADD_REPLACE, DELETE_REPLACE, UPDATE_REPLACE]
    : [ADD, DELETE, UPDATE];
  // A cause such as `status` is no input, so it has no values to show. The lifecycle has said it in words.
  const names = isReplaced ? replaces : [...Object.keys(INPUTS), "size", "scale", "next"];
  const shown = names.filter((name) => !isDeepStrictEqual(olds[name], news[name]));
  for (const name of shown) {
    const kind = olds[name] == null ? added : news[name] == null ? removed : updated;
    response.getDetaileddiffMap().set(name, new messages.PropertyDiff().setKind(kind).setInputdiff(true));
  }
  return response.setHasdetaileddiff(true).setDiffsList(shown).setReplacesList(replaces);
}
