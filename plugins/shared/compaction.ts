/** The control calls of compaction. A checkpoint is the gateway's to read; hosts only keep it and show it. */

import type { Checkpoint, Compact, Compacted, HostSettings } from "./api.ts";
import { call, type Endpoint, once } from "./control.ts";

/** Hosts keep this much of the window free, and shrink their output limit to what is left beyond it. */
const SAFETY_TOKENS = 4096;
const LEAST_OUTPUT = 4096;

/** Whether history should be left alone for now. On a small window, room for a reply runs out before the threshold. */
export function isEarly(settings: HostSettings, tokens: number, window: number): boolean {
  const limit = Math.min(settings.compaction_threshold * window, window - SAFETY_TOKENS - LEAST_OUTPUT);
  return settings.compaction === "native" && tokens < limit;
}

export function compact(endpoint: Endpoint, wish: Compact, signal?: AbortSignal): Promise<Compacted> {
  return once(endpoint, "/compactions", wish, signal);
}

/** Lets the gateway replay the checkpoint in the next request. */
export async function show(endpoint: Endpoint, checkpoint: Checkpoint): Promise<void> {
  await call(endpoint, "/checkpoints", checkpoint);
}
