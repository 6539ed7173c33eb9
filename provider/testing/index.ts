export { type FleetLoad, sizeFleet } from "../rules/sizing";
export { type PendraMocks, pendraMocks, type PendraMocksOptions } from "./mocks";
export { type ProgramResult, runProgram } from "./run-program";
export type { Fault, Received, SimulatedPendra } from "./simulator/pendra";
export type { Boot, WorkerStatus } from "./simulator/rental";
export { type Simulator, type SimulatorOptions, startSimulator } from "./simulator/server";
export type { CatalogueEntry, ModelEntry } from "./simulator/stock";
export type { Traffic } from "./simulator/traffic";
export { type Key, type LedgerEntry, type Permission, SIMULATOR_KEY } from "./simulator/world";
