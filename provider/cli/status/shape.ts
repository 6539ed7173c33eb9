import type { Budget } from "../../core/bill";
import type { LiveRental } from "../stacks/live";

// What `status --json` prints, and `metrics` is made from.

export interface GpuStatus extends Pick<Problem, "stack" | "resource"> {
  rentalId: string;
  fleet: string | null;
  ownership: LiveRental["ownership"];
  likelyOwner: string | null;
  workerId: string | null;
  workerName: string | null;
  gpuModelId: string | null;
  tierId: string | null;
  health: string;
  /** Null if that can't be seen, like the three figures of its worker. */
  isServing: boolean | null;
  runningRequests: number | null;
  queuedRequests: number | null;
  slots: number | null;
  models: string[];
  pricePerHourGbp: number | null;
  createdAt: string | null;
  lastRequestAt: string | null;
  /** For `expireWhenIdle`, if no request comes first. */
  expiresAt: string | null;
}

export interface FleetStatus {
  stack: string;
  name: string;
  size: number;
  /** Null while the workers can't be read. */
  serving: number | null;
  /** The bounds now. Those of a fixed fleet are its size. */
  min: number;
  max: number;
  /** A scaled fleet's busy slots, and the size that an `up` would give it now. */
  load: number | null;
  nextSize: number | null;
}

export const SOURCES = ["rentals", "stacks", "workers", "usage"] as const;
export const PROBLEM_KINDS = [
  "orphan",
  "lost",
  "shared",
  "replaced",
  "health",
  "expired",
  "stopped",
  "unanswered",
  "budget",
  "unreadable",
] as const;

/** Something that needs a person. */
export interface Problem {
  kind: (typeof PROBLEM_KINDS)[number];
  rentalId: string | null;
  stack: string | null;
  resource: string | null;
  detail: string;
}

export interface Status extends Budget {
  /** By Pendra's clock. */
  at: string;
  gpus: GpuStatus[];
  fleets: FleetStatus[];
  problems: Problem[];
  warnings: string[];
  /** The sources that couldn't be read in full. */
  unread: (typeof SOURCES)[number][];
  pricePerHourGbp: number;
  missingPermissions: string[];
}
