// The types that stacks' states hold. They are written out here, so that a change to one fails the tests.
export const RENTAL_TYPE = "pulumi-nodejs:dynamic/pendra:RentedGpu";
export const READINESS_TYPE = "pulumi-nodejs:dynamic/pendra:Readiness";
export const SIZE_TYPE = "pulumi-nodejs:dynamic/pendra:FleetSize";
export const PLUGIN_RENTAL_TYPE = "pendra:index:Rental";
export const PLUGIN_READINESS_TYPE = "pendra:index:Readiness";
export const PLUGIN_SIZE_TYPE = "pendra:index:FleetSize";
