import { PendraError } from "../../base/errors";
import { kindOf, parseUrn } from "../../component/names";
import { containsSecret, type Properties, unwrapSecrets, wrapSecret } from "../../component/values";
import type { Engine } from "../../engine/connection";
import { cliBackend } from "../../engine/deployment";
import { filePeers } from "../../engine/peers";
import { type Operations, operationsOf, PartialCreateError } from "../../lifecycle/operations";
import type { ChangeRequest } from "../../lifecycle/requests";
import { Run } from "../../lifecycle/run";
import type { ProviderConfig } from "../config";
import type { Declarations } from "../children/declarations";
import { diffResponse } from "./diff";
import { InitFailedError } from "../protocol/errors";
import { fromStruct, messages, toStruct } from "../protocol";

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

/** The engine's calls for a GPU's two entries, in terms of the lifecycle's. */
export class EntryMethods {
  private readonly run: Run;

  constructor(
    engine: Engine,
    signal: AbortSignal,
    { apiKey }: ProviderConfig,
    private readonly declarations: Declarations,
  ) {
    const peers = filePeers(engine.address);
    this.run = new Run({ engine, backend: cliBackend, peers, env: process.env, configKey: apiKey, signal });
  }

  async check(request: messages.CheckRequest): Promise<messages.CheckResponse> {
    const urn = request.getUrn();
    const given = fromStruct(request.getNews());
    const secretInputs = Object.keys(given).filter((name) => containsSecret(given[name]));
    const { inputs, failures } = await this.operations(urn).check({
      urn,
      olds: plain(request.getOlds()),
      news: unwrapSecrets(given) as Properties,
      declaration: { ...(this.declarations.forCheck(urn) ?? { refusal: NOT_A_RESOURCE }), secretInputs },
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
  }

  async diff(request: messages.DiffRequest): Promise<messages.DiffResponse> {
    const change = changeOf(request);
    const result = await this.operations(change.urn).diff(change);
    return diffResponse(result, plain(request.getOldInputs()), change.inputs);
  }

  async create(request: messages.CreateRequest): Promise<messages.CreateResponse> {
    const urn = request.getUrn();
    try {
      const { id, outputs } = await this.operations(urn).create({
        urn,
        inputs: plain(request.getProperties()),
      });
      return new messages.CreateResponse().setId(id).setProperties(toStruct(outputs));
    } catch (error) {
      throw error instanceof PartialCreateError ? new InitFailedError(error.message, error.entry) : error;
    }
  }

  async read(request: messages.ReadRequest): Promise<messages.ReadResponse> {
    const urn = request.getUrn();
    const outputs = plain(request.getProperties());
    // An import has no outputs yet.
    if (Object.keys(outputs).length === 0) throw new PendraError(NOT_A_RESOURCE);
    const entry = await this.operations(urn).read({ urn, id: request.getId(), outputs });
    const response = new messages.ReadResponse();
    return entry ? response.setId(entry.id).setProperties(toStruct(entry.outputs)) : response;
  }

  async update(request: messages.UpdateRequest): Promise<messages.UpdateResponse> {
    const { outputs } = await this.operations(request.getUrn()).update(changeOf(request));
    return new messages.UpdateResponse().setProperties(toStruct(outputs));
  }

  async delete(request: messages.DeleteRequest): Promise<void> {
    const urn = request.getUrn();
    await this.operations(urn).delete({ urn, id: request.getId(), outputs: plain(request.getProperties()) });
  }

  private operations(urn: string): Operations {
    const kind = kindOf(parseUrn(urn).type);
    if (!kind) throw new PendraError(NOT_A_RESOURCE);
    return operationsOf(this.run, kind);
  }
}
