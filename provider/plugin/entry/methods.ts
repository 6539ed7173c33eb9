import { PendraError } from "../../base/errors";
import { kindOf, parseUrn } from "../../component/names";
import { containsSecret, type Properties, unwrapSecrets, wrapSecret } from "../../component/values";
import type { Operations } from "../../lifecycle/operations";
import type { ChangeRequest } from "../../lifecycle/requests";
import type { ProviderProcess } from "../../lifecycle/process";
import type { Declarations } from "../children/declarations";
import { diffResponse } from "./diff";
import { Empty, fromStruct, messages, toStruct } from "../protocol";

const NOT_A_RESOURCE =
  "Declare a pendra:RentedGpu or a pendra:GpuFleet, and give the provider to that. Their entries can't be " +
  "declared, imported or given a provider by themselves. To take over a running rental, use adoptId.";

function plain(struct: Parameters<typeof fromStruct>[0]): Properties {
  return unwrapSecrets(fromStruct(struct)) as Properties;
}

function changeOf(request: messages.DiffRequest | messages.UpdateRequest): ChangeRequest {
  return {
    urn: request.getUrn(),
    id: request.getId(),
    outputs: plain(request.getOlds()),
    inputs: plain(request.getNews()),
  };
}

/** The engine's calls for an entry, in terms of the lifecycle's. */
const METHODS = {
  async check(
    operations: Operations,
    request: messages.CheckRequest,
    declarations: Declarations,
  ): Promise<messages.CheckResponse> {
    const urn = request.getUrn();
    const given = fromStruct(request.getNews());
    const secretInputs = Object.keys(given).filter((name) => containsSecret(given[name]));
    const { inputs, failures } = await operations.check({
      urn,
      olds: plain(request.getOlds()),
      news: unwrapSecrets(given) as Properties,
      declaration: { ...(declarations.forCheck(urn) ?? { refusal: NOT_A_RESOURCE }), secretInputs },
    });
    const secrets = secretInputs
      .filter((name) => name in inputs)
      .map((name) => [name, wrapSecret(inputs[name])]);
    return new messages.CheckResponse()
      .setInputs(toStruct({ ...inputs, ...Object.fromEntries(secrets) }))
      .setFailuresList(
        failures.map(({ property, reason }) =>
          new messages.CheckFailure().setProperty(property).setReason(reason),
        ),
      );
  },

  async diff(operations: Operations, request: messages.DiffRequest): Promise<messages.DiffResponse> {
    const change = changeOf(request);
    const result = await operations.diff(change);
    return diffResponse(result, plain(request.getOldInputs()), change.inputs);
  },

  async create(operations: Operations, request: messages.CreateRequest): Promise<messages.CreateResponse> {
    const inputs = plain(request.getProperties());
    const { id, outputs } = await operations.create({ urn: request.getUrn(), inputs });
    return new messages.CreateResponse().setId(id).setProperties(toStruct(outputs));
  },

  async read(operations: Operations, request: messages.ReadRequest): Promise<messages.ReadResponse> {
    const urn = request.getUrn();
    const outputs = plain(request.getProperties());
    // An import has no outputs yet.
    if (Object.keys(outputs).length === 0) throw new PendraError(NOT_A_RESOURCE);
    const entry = await operations.read({ urn, id: request.getId(), outputs });
    const response = new messages.ReadResponse();
    return entry ? response.setId(entry.id).setProperties(toStruct(entry.outputs)) : response;
  },

  async update(operations: Operations, request: messages.UpdateRequest): Promise<messages.UpdateResponse> {
    const { outputs } = await operations.update(changeOf(request));
    return new messages.UpdateResponse().setProperties(toStruct(outputs));
  },

  async delete(operations: Operations, request: messages.DeleteRequest): Promise<object> {
    const urn = request.getUrn();
    await operations.delete({ urn, id: request.getId(), outputs: plain(request.getProperties()) });
    return new Empty();
  },
};

export function answer(
  provider: ProviderProcess,
  method: keyof Operations,
  request: { getUrn(): string },
  declarations: Declarations,
): Promise<object> {
  const kind = kindOf(parseUrn(request.getUrn()).type);
  if (!kind) throw new PendraError(NOT_A_RESOURCE);
  return provider.answer<object>(kind, method, (operations) =>
    METHODS[method](operations, request as never, declarations),
  );
}
