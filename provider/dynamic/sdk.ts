// The parts of the Pulumi SDK that a program needs from us. Its index also loads TypeScript and npm's
// dependency resolver, which takes most of a second that a program with no other use for it can be spared.

export { RunError } from "@pulumi/pulumi/errors";
export { hasErrors } from "@pulumi/pulumi/log";
export * from "@pulumi/pulumi/output";
export * from "@pulumi/pulumi/resource";
export { getConfig } from "@pulumi/pulumi/runtime/config";
export { invoke } from "@pulumi/pulumi/runtime/invoke";
export { getOrganization, getProject, getStack, hasMonitor, isDryRun } from "@pulumi/pulumi/runtime/settings";
export { registerResourceTransform } from "@pulumi/pulumi/runtime/stack";
