#!/usr/bin/env node
import { CommanderError } from "commander";
import { PendraError } from "../base/errors";
import { EXIT } from "./exit-codes";
import { createProgram } from "./program";

createProgram()
  .parseAsync()
  .catch((error: unknown) => {
    if (error instanceof CommanderError) {
      // The parser has already printed its help or its complaint.
      process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.error;
      return;
    }
    console.error(error instanceof PendraError ? `error: ${error.message}` : error);
    process.exitCode = EXIT.error;
  });
