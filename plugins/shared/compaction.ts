/** A host decides when to compact and which span; the gateway makes a checkpoint or a summary of it. */

import type { Compact, Compacted, HostSettings } from "./api.ts";
import { once } from "./control.ts";
import { type Link, NOT_RUNNING } from "./link.ts";

/** Hosts keep this much of the window free, and shrink their output limit to what is left beyond it. */
const SAFETY_TOKENS = 4096;
const LEAST_OUTPUT = 4096;
/** From this share of the window on, losing the cache is the lesser harm. */
const EMERGENCY = 0.95;
/** A model of unknown size is taken to be this large. */
export const DEFAULT_WINDOW = 128_000;

/** The last message of a span's host request. */
export const SPAN_END = "(The span ends here.)";
export const HISTORY_KEPT = "the history is kept as it is";
export const MOVED_ON = "the session has moved on";

export type Allowance = "nothing" | "compaction" | "anything";
export type Made = Compacted & { summary: string };
type Span = Omit<Compact, "session">;
type Recorder = (failed: Compacted) => void;

/** What a host may do to its history now. On a small window, room for a reply runs out before the threshold. */
export function allowance(settings: HostSettings | undefined, tokens: number, window: number): Allowance {
  if (settings?.compaction !== "native") return "anything";
  const limit = Math.min(settings.compaction_threshold * window, window - SAFETY_TOKENS - LEAST_OUTPUT);
  if (tokens < limit) return "nothing";
  return tokens < EMERGENCY * window ? "compaction" : "anything";
}

export function gatewayCompacts(settings: HostSettings | undefined): boolean {
  return settings !== undefined && settings.compaction !== "host";
}

/** `wasted` learns what an attempt without a result has cost. */
export async function compact(link: Link, span: Span, signal?: AbortSignal, wasted?: Recorder) {
  const [{ endpoint }, { session }] = [link.gateway, link.host];
  if (!endpoint) throw new Error(NOT_RUNNING);
  const done = await once<Compacted>(endpoint, "/compactions", { ...span, session }, signal);
  if (done.summary) return { ...done, summary: done.summary };
  if (done.usage) wasted?.(done);
  throw new Error(done.error ?? "no result");
}

/** If the gateway's attempt fails, says why and leaves the summary to the host. It throws only when it is aborted. */
export function orByHost<T>(link: Link, attempt: Promise<T>, signal?: AbortSignal): Promise<T | undefined> {
  return attempt.catch((error: Error) => {
    signal?.throwIfAborted();
    return void link.warn(`${link.host.name} writes this summary itself: ${error.message}`);
  });
}
