// Starts the SDK's host for policy packs, for an engine that came without this launcher.
import { createRequire } from "node:module";
import "./answer-probe";

createRequire(`${process.cwd()}/`)("@pulumi/pulumi/cmd/run-policy-pack");
