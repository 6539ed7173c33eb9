import * as pulumi from "../program/pulumi";
import { chooseKey, fingerprint } from "../api/settings";
import { configKey } from "../program/config";
import { isMocked } from "../program/internals";
import type { Context } from "../state-format";

/** What the provider needs to know of an entry, and the engine doesn't tell it. */
export function contextFor(type: string, name: string, opts: pulumi.CustomResourceOptions): Promise<Context> {
  const key = isMocked() ? undefined : chooseKey(process.env, configKey());
  return urnFor(type, name, opts).then((resourceUrn) => ({
    resourceUrn,
    keyFingerprint: key && fingerprint(key),
    createTimeout: opts.customTimeouts?.create,
    retainOnDelete: opts.retainOnDelete,
    replaceOnChanges: opts.replaceOnChanges,
  }));
}

/** As a promise, since an Output would make the entry depend on its parent, and so on all its siblings. */
export function urnFor(type: string, name: string, { parent }: pulumi.ResourceOptions): Promise<string> {
  return new Promise((resolve) => pulumi.createUrn(name, type, parent).apply(resolve));
}
