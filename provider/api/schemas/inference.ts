import { z } from "zod";
import { id, list, object, optional, text } from "./lenient";

export const servedModels = list(object({ id }));

const pendra = optional(object({ worker: optional(object({ id: text })) }));
const answers = z.array(z.unknown()).min(1);

export const chatReply = object({ choices: answers, pendra });
export const embeddingReply = object({ data: answers, pendra });

/** A model that a connected worker serves. */
export type ServedModel = z.infer<typeof servedModels>[number];
/** It may name the worker that answered. */
export type ProbeReply = { pendra?: z.infer<typeof pendra> };
