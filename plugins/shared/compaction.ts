/** The control calls of compaction. A checkpoint is the gateway's to read; hosts only keep it and show it. */

import { call, type Endpoint, once } from "./control.ts";
import type { Usage } from "./discussion.ts";

export interface Checkpoint {
  id: string;
  route: string;
  model: string;
  entries: string;
}

export interface Compact {
  session: string;
  loan: string;
  window: number;
  instructions?: string;
  summary_only: boolean;
  previous?: Checkpoint;
}

export interface Compacted {
  summary: string | null;
  checkpoint: Checkpoint | null;
  error: string | null;
  usage: Usage | null;
  cost_usd: number | null;
}

export interface CompactionSettings {
  compaction: "host" | "summary" | "native";
  compaction_threshold: number;
}

/** Hosts keep this much of the window free, and shrink their output limit to what is left beyond it. */
const SAFETY_TOKENS = 4096;
const LEAST_OUTPUT = 4096;

/** Whether history should be left alone for now. On a small window, room for a reply runs out before the threshold. */
export function isEarly(settings: CompactionSettings, tokens: number, window: number): boolean {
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
