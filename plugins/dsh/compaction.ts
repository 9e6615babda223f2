/**
 * DSH's compactions. Its own engine picks the span and commits the result; the plug-in only answers the engine's model
 * call. A checkpoint is a block of that answer, which DSH keeps in the log as `rawOutput`.
 */

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Usage } from "../shared/api.ts";
import { HISTORY_LOST } from "../shared/checkpoint.ts";
import {
  compact,
  gatewayCompacts,
  HISTORY_KEPT,
  type Made,
  MOVED_ON,
  orByHost,
  SPAN_END,
} from "../shared/compaction.ts";
import type { Marked } from "../shared/host.ts";
import { checkpointIn, reworded } from "./checkpoint.ts";
import { requireFeature, whyOff } from "./features.ts";
import { eventsOf, replacement } from "./log.ts";
import { checkpointBlock, nextRequest, summarySource } from "./messages.ts";
import { type Prepared, prepare, send } from "./requests.ts";
import { type DshSession, windowOf } from "./session.ts";
import type { Block, Chunk, Message, Request, Session, Stream, Tokens } from "./types.ts";
import { nameOf } from "./wire.ts";

const NOTICE_MS = 200;

/** Answers a call whose purpose is compaction. DSH's own summary is the fallback, and never sees a bare marker. */
export async function* summarise(session: DshSession, prepared: Prepared, next: () => Stream): Stream {
  const { link, log } = session;
  const { request, marked, lost } = prepared;
  if (lost) return yield refusal(HISTORY_LOST);
  // Besides the marker there is only DSH's instruction. It would refuse any result as no smaller.
  if (marked && request.messages.filter((message) => !isSystem(message)).length === 2)
    return yield refusal("there is nothing new to compact");
  const settings = await link.reach();
  const turn = whyOff(session, "compaction") ? undefined : log.requestHeader()?.config;
  // With a model of its own for summaries, there is neither a cache to read nor a checkpoint to replay.
  if (gatewayCompacts(settings) && turn && nameOf(turn) === nameOf(request)) {
    const asTurn = { ...request, maxTokens: undefined, ...turn, purpose: undefined };
    const made = await orByHost(link, byGateway(session, asTurn, marked), request.signal);
    if (made) return yield* answer(log, made);
    // If the gateway has just died, its attachment needs a moment to notice, and DSH never retries a summary.
    if (!(await link.reach())) await sleep(NOTICE_MS);
  }
  yield* send(session, prepared, next);
}

export function eject(session: DshSession, cancelled?: AbortSignal): Promise<string> {
  const { ctx, link, log } = session;
  const agent = ctx.agents.get(log.id);
  if (!agent) throw new Error(MOVED_ON);
  requireFeature(session, "compaction");
  return agent.runMaintenance(async (interrupted) => {
    const messages = log.deriveMessages();
    const marked = checkpointIn(log, messages);
    if (!marked) throw new Error("this session has no checkpoint");
    const { marker } = marked;
    const replace = replacement(log, marker);
    const request = nextRequest(log, [...messages.slice(0, 1).filter(isSystem), marker], SPAN_END);
    const signal = AbortSignal.any([cancelled ?? interrupted, interrupted]);
    const prepared = await prepare(session, { ...request, signal });
    if (prepared.lost) throw new Error(HISTORY_LOST);
    await link.require();
    const done = await byGateway(session, prepared.request, marked, true);

    // DSH's engine refuses a summary that is longer than what it replaces, so its events are written here.
    const idAt = (seq: number) => (eventsOf(log)[seq]?.data as { id?: string } | undefined)?.id;
    const seq = log.surface.nodes.find((seq) => idAt(seq) === marker.id);
    if (seq === undefined) throw new Error(MOVED_ON);
    const compactionId = randomUUID();
    const start = log.append("compaction/start", { compactionId, turn: null });
    const summary = log.append("compaction/summary", {
      compactionId,
      summary: [{ type: "text", text: done.summary }],
      shadowedRange: { start: seq, end: seq },
      shadowedSeqs: [seq],
      shadowedTokenCount: ctx.get("tokenMeter")?.estimateMessage(marker) ?? 0,
      provider: request.provider,
      model: request.model,
      ...(done.usage && { usage: tokens(done.usage) }),
    });
    const source = summarySource(log, compactionId);
    log.append(
      "user/message",
      { ...reworded(marker, done.summary), id: randomUUID(), source },
      { surfaceOp: replace(seq), sourceEventSeqs: [start.seq, summary.seq, seq] },
    );
    log.append("compaction/end", { compactionId, turn: null });
    await ctx.sessions.flush(log);
    return marked.id;
  });
}

async function byGateway(session: DshSession, request: Request, marked?: Marked, summaryOnly = false) {
  const { ctx, link, wire, log } = session;
  const span = { window: await windowOf(ctx, request), summary_only: summaryOnly, previous: marked?.stored };
  return compact(link, { ...span, loan: await wire.hostRequest(link.gateway, log, request) }, request.signal);
}

function isSystem({ role }: Message): boolean {
  return role === "system";
}

function* answer(log: Session, { summary, checkpoint, usage }: Made): Iterable<Chunk> {
  const blocks: Block[] = [{ type: "text", text: summary }];
  if (checkpoint) blocks.push(checkpointBlock(log, checkpoint));
  for (const [index, block] of blocks.entries()) {
    yield { type: "block-start", index, blockType: block.type };
    yield { type: "block-end", index, block };
  }
  if (usage) yield { type: "usage", usage: tokens(usage) };
  yield { type: "finish", reason: { kind: "stop" } };
}

function refusal(reason: string): Chunk {
  const failure = { code: "INVALID_REQUEST", message: `${HISTORY_KEPT}: ${reason}` };
  return { type: "finish", reason: { kind: "error", failure } };
}

function tokens({ input, output, cache_read, cache_write }: Usage): Tokens {
  return {
    inputTokens: input,
    outputTokens: output,
    cacheReadTokens: cache_read,
    cacheWriteTokens: cache_write,
  };
}
