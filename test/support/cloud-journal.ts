// With journaling, the CLI sends Pulumi Cloud what each step changed, and the server works out the state. An entry
// names a resource of the state before the update by its index (`removeOld`), and one that the update has made by
// the id of the operation that made it (`removeNew`). The rules are those of pkg/backend/journal.go in Pulumi.

const [BEGIN, SUCCESS, FAILURE, REFRESH_SUCCESS, OUTPUTS, WRITE, SECRETS_MANAGER, REBUILT_BASE] = [
  0, 1, 2, 3, 4, 5, 6, 7,
];

class Replay {
  constructor(base) {
    this.startFrom(base);
  }

  startFrom(base) {
    this.resources = { New: new Map() };
    this.underWay = new Map();
    this.replaceBase(base);
  }

  apply(entry) {
    const { kind, operationID, operation, state } = entry;
    if (kind === BEGIN && operation) this.underWay.set(operationID, operation);
    if ([SUCCESS, FAILURE, REFRESH_SUCCESS].includes(kind)) this.underWay.delete(operationID);

    if (kind === SUCCESS) {
      if (state) this.resources.New.set(operationID, state);
      this.change(entry, "remove", () => undefined);
      this.change(entry, "delete", (resource) => ({ ...resource, delete: true }));
      this.change(entry, "pendingReplacement", (resource) => ({ ...resource, pendingReplacement: true }));
    }
    if (kind === REFRESH_SUCCESS || (kind === OUTPUTS && state)) this.change(entry, "remove", () => state);
    if (kind === WRITE) this.replaceBase(entry.newSnapshot);
    if (kind === SECRETS_MANAGER) this.base = { ...this.base, secrets_providers: entry.secretsProvider };
    if (kind === REBUILT_BASE) this.startFrom(this.deployment());
  }

  /** Rewrites the resource that an entry names in `<field>Old` or `<field>New`. With no result, it is dropped. */
  change(entry, field, rewrite) {
    for (const [age, resources] of Object.entries(this.resources)) {
      const key = entry[field + age];
      if (!resources.has(key)) continue;
      const rewritten = rewrite(resources.get(key));
      if (rewritten) resources.set(key, rewritten);
      else resources.delete(key);
    }
  }

  replaceBase(base) {
    this.base = base;
    this.resources.Old = new Map((base.resources ?? []).entries());
  }

  deployment() {
    const earlierCreates = (this.base.pending_operations ?? []).filter(({ type }) => type === "creating");
    return {
      ...this.base,
      resources: [...this.resources.New.values(), ...this.resources.Old.values()],
      pending_operations: [...this.underWay.values(), ...earlierCreates],
    };
  }
}

/** The state after a journal's entries, which may have arrived in any order. */
export function replayJournal(base, entries) {
  const replay = new Replay(base);
  for (const entry of entries.toSorted((a, b) => a.sequenceID - b.sequenceID)) replay.apply(entry);
  return replay.deployment();
}
