/**
 * Pi's compactions. On a branch with a checkpoint, Pi's own summary must never run unaided, since it would summarise
 * the marker.
 */

import {
  type CompactionResult,
  compact as compactByPi,
  type ExtensionAPI,
  type SessionBeforeCompactEvent,
  type SessionBeforeCompactResult,
  type SessionManager,
} from "@earendil-works/pi-coding-agent";
import type { Compacted } from "../shared/api.ts";
import { HISTORY_LOST } from "../shared/checkpoint.ts";
import {
  allowance,
  compact,
  gatewayCompacts,
  HISTORY_KEPT,
  MOVED_ON,
  orByHost,
  SPAN_END,
} from "../shared/compaction.ts";
import { labelsOf } from "../shared/redirect.ts";
import { userMessage } from "./branch.ts";
import { asCall, VIRTUAL } from "./calls.ts";
import { currentCheckpoint, history, type MarkedEntry, windowOf } from "./checkpoint.ts";
import { hostRequest } from "./host-request.ts";
import type { PiSession } from "./session.ts";
import { piUsage, usageEntry } from "./usage.ts";

type Wish = Pick<SessionBeforeCompactEvent, "preparation" | "customInstructions"> & { signal?: AbortSignal };
type Outcome = SessionBeforeCompactResult | undefined;

/** Never throws: Pi would go on with its own summary. */
export async function summarise(session: PiSession, event: SessionBeforeCompactEvent): Promise<Outcome> {
  const { ctx, link } = session;
  const marked = currentCheckpoint(ctx);
  const settings = await link.reach();
  const allowed = allowance(settings, event.preparation.tokensBefore, windowOf(ctx));
  if (event.reason === "threshold" && allowed === "nothing") return { cancel: true };
  try {
    const made = gatewayCompacts(settings) && (await orByHost(link, byGateway(session, event), event.signal));
    const compaction = made || (marked && (await byPi(session, event, marked)));
    return compaction && { compaction };
  } catch (error) {
    if (!event.signal.aborted) link.warn(`${HISTORY_KEPT}: ${(error as Error).message}`);
    return { cancel: true };
  }
}

export async function eject(session: PiSession): Promise<string> {
  const { ctx, pi, link } = session;
  const marked = currentCheckpoint(ctx);
  if (!marked) throw new Error("this branch has no checkpoint");
  if (!ctx.isIdle()) throw new Error("wait until the agent is idle");
  const { firstKeptEntryId, tokensBefore } = marked.entry;
  const wish = { preparation: nothingMore(pi, firstKeptEntryId, tokensBefore) };
  const made = (await link.reach()) && (await orByHost(link, byGateway(session, wish, true)));
  const { summary, details, usage } = made ?? (await byPi(session, wish, marked));
  if (!ctx.isIdle() || currentCheckpoint(ctx)?.id !== marked.id) throw new Error(MOVED_ON);
  // Pi refuses to compact right after a compaction, and offers extensions no other way to add the entry.
  const log = ctx.sessionManager as SessionManager;
  log.appendCompaction(summary, firstKeptEntryId, tokensBefore, details, true, usage);
  await link.report("compacted");
  return marked.id;
}

async function byGateway(session: PiSession, wish: Wish, summaryOnly = false): Promise<CompactionResult> {
  const { pi, ctx, link, branch } = session;
  const { firstKeptEntryId, tokensBefore } = wish.preparation;
  const { model: answered, context, options } = branch(ctx, firstKeptEntryId);
  const model = ctx.model && ctx.model.api !== VIRTUAL ? ctx.model : answered;
  const messages = [...context.messages, userMessage(SPAN_END)];
  // Only on this API is the session's id, and so its cache key, free of thread and socket state.
  const cacheKey = model.api === "openai-responses" ? link.host.session : undefined;
  // A checkpoint is never replayed on a socket, and the gateway may not have seen this session's yet.
  const onSocket = model.api === "openai-codex-responses" && pi.getSettings().transport !== "sse";
  const span = {
    loan: await hostRequest(
      ctx,
      model,
      { ...context, messages },
      { ...options, signal: wish.signal },
      cacheKey,
    ),
    window: model.contextWindow || windowOf(ctx),
    instructions: wish.customInstructions,
    summary_only: summaryOnly || onSocket,
    previous: currentCheckpoint(ctx)?.stored,
  };
  const wasted = (failed: Compacted) => pi.appendUsage({ kind: "compaction", ...usageEntry(model, failed) });
  const made = await compact(link, span, wish.signal, wasted);
  const usage = made.usage ? piUsage(model, made) : undefined;
  const details = made.checkpoint ? { sidewire: made.checkpoint } : undefined;
  return { summary: made.summary, firstKeptEntryId, tokensBefore, usage, details };
}

/** Pi's own summary, of rebuilt history in place of the marker. */
async function byPi(
  { pi, ctx, link }: PiSession,
  wish: Wish,
  marked: MarkedEntry,
): Promise<CompactionResult> {
  const { preparation, customInstructions, signal } = wish;
  const earlier = history(ctx, marked);
  if (!earlier) throw new Error(HISTORY_LOST);
  if (!ctx.model) throw new Error("no model is selected");
  await link.ready();
  const messagesToSummarize = [userMessage(earlier), ...preparation.messagesToSummarize];
  const labels = labelsOf(link.host.session, "compaction");
  // As Pi retries its own. The first try may also reach a gateway whose death has not been noticed yet.
  const { enabled = true, maxRetries = 3, baseDelayMs = 2000 } = pi.getSettings().retry ?? {};
  return compactByPi(
    { ...preparation, previousSummary: undefined, messagesToSummarize },
    ctx.model,
    undefined,
    undefined,
    customInstructions,
    signal,
    pi.getThinkingLevel(),
    (model, context, options) =>
      ctx.modelRegistry.streamSimple(model, context, { ...options, ...asCall({ labels }) }),
    undefined,
    { enabled, maxRetries, baseDelayMs },
  );
}

/** A preparation whose span is the checkpoint alone. */
function nothingMore(pi: ExtensionAPI, firstKeptEntryId: string, tokensBefore: number): Wish["preparation"] {
  const { enabled = true, reserveTokens = 0, keepRecentTokens = 0 } = pi.getSettings().compaction ?? {};
  return {
    firstKeptEntryId,
    tokensBefore,
    messagesToSummarize: [],
    turnPrefixMessages: [],
    isSplitTurn: false,
    fileOps: { read: new Set(), written: new Set(), edited: new Set() },
    settings: { enabled, reserveTokens, keepRecentTokens },
  };
}
