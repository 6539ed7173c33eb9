import type { GivenInputs } from "../state/input-table";
import type { Input } from "./sdk";

type WithInputsInside<T> = T extends object ? { [Key in keyof T]: Input<WithInputsInside<T[Key]>> } : T;

/** The inputs of a `RentedGpu`. Each may be an Output, and so may the items of a list or an object. */
export type RentedGpuArgs = {
  [Name in keyof GivenInputs]: Input<WithInputsInside<NonNullable<GivenInputs[Name]>>>;
};
