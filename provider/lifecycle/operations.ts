import * as readiness from "./readiness";
import { check } from "./rental/check";
import { create } from "./rental/create";
import { remove } from "./rental/delete";
import { diff } from "./rental/diff";
import { read } from "./rental/read";
import { update } from "./rental/update";

/** What the engine can ask of each entry. Each takes the run, then the arguments of Pulumi's own method. */
export const operations = {
  RentedGpu: { check, diff, create, read, update, delete: remove },
  Readiness: {
    check: readiness.check,
    diff: readiness.diff,
    create: readiness.create,
    read: readiness.read,
    update: readiness.update,
    delete: readiness.remove,
  },
};
