/**
 * DSH's compactions. Its own engine picks the span and commits the result; the plug-in only answers the engine's model
 * call. A checkpoint is a block of that answer, which DSH keeps in the log as `rawOutput`.
 */

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Compacted } from "../shared/api.ts";
import { compact } from "../shared/compaction.ts";
import { checkpointIn, reworded } from "./checkpoint.ts";
import type { Agent, Block, Chunk, Session, Stream, Tokens } from "./host.ts";
import type { Link, Reached } from "./link.ts";
import { nextRequest } from "./messages.ts";
import { type Prepared, prepare, send } from "./requests.ts";
import { nameOf } from "./wire.ts";

const NOTICE_MS = 200;

/** Answers a call whose purpose is compaction. DSH's own summary is the fallback, and never sees a bare marker. */
export async function* summarise(
  link: Link,
  session: Session,
  prepared: Prepared,
  next: () => Stream,
): Stream {
  const { request, marked, lost } = prepared;
  if (lost) return yield refusal("the log no longer holds what the checkpoint stands for");
  // Besides the marker there is only DSH's instruction. It would refuse any result as no smaller.
  if (marked && request.messages.length === 2) return yield refusal("there is nothing new to compact");
  const reached = await link.reach(session);
  const turn = session.requestHeader()?.config;
  // With a model of its own for summaries, there is neither a cache to read nor a checkpoint to replay.
  if (reached && reached.settings.compaction !== "host" && turn && nameOf(turn) === nameOf(request)) {
    try {
      const asTurn = {
        ...prepared,
        request: { ...request, maxTokens: undefined, ...turn, purpose: undefined },
      };
      return yield* answer(await byGateway(link, reached, session, asTurn, false));
    } catch (error) {
      request.signal?.throwIfAborted();
      link.warn(`DSH writes this summary itself: ${(error as Error).message}`);
      // If the gateway has just died, its attachment needs a moment to notice, and DSH never retries a summary.
      if (!(await link.reach(session))) await sleep(NOTICE_MS);
    }
  }
  yield* send(link, session, prepared, next);
}

/** Replaces the session's checkpoint with an ordinary summary. */
export function eject(link: Link, agent: Agent, cancelled: AbortSignal): Promise<string> {
  const { session } = agent;
  return agent.runMaintenance(async (interrupted) => {
    const marked = checkpointIn(session, session.deriveMessages());
    if (!marked) throw new Error("this session has no checkpoint");
    const { marker } = marked;
    const request = nextRequest(session, [marker], "(The span ends here.)");
    const prepared = await prepare(link, session, {
      ...request,
      signal: AbortSignal.any([cancelled, interrupted]),
    });
    if (prepared.lost) throw new Error("the log no longer holds what the checkpoint stands for");
    const done = await byGateway(link, await link.require(session), session, prepared, true);

    // DSH's engine refuses a summary that is longer than what it replaces, so its events are written here.
    const seq = session.surface.nodes.find(
      (seq) => (session.events[seq]?.data as { id?: string } | undefined)?.id === marker.id,
    );
    if (seq === undefined) throw new Error("the session has moved on");
    const [compactionId, range] = [randomUUID(), { start: seq, end: seq }];
    const start = session.append("compaction/start", { compactionId, turn: null });
    const summary = session.append("compaction/summary", {
      compactionId,
      summary: [{ type: "text", text: done.summary }],
      shadowedRange: range,
      shadowedSeqs: [seq],
      shadowedTokenCount: link.ctx.get("tokenMeter")?.estimateMessage(marker) ?? 0,
      provider: request.provider,
      model: request.model,
      ...(done.usage && { usage: tokens(done.usage) }),
    });
    const source = { kind: "plugin", plugin: "compact", compactionId };
    session.append(
      "user/message",
      { ...reworded(marker, done.summary), id: randomUUID(), source },
      { surfaceOp: { op: "replace", ...range }, sourceEventSeqs: [start.seq, summary.seq, seq] },
    );
    session.append("compaction/end", { compactionId, turn: null });
    await link.ctx.sessions.flush(session);
    return `Checkpoint ${marked.id} is now an ordinary summary, which needs no sidewire.`;
  });
}

type Made = Compacted & { summary: string };

async function byGateway(
  link: Link,
  { gateway, endpoint }: Reached,
  session: Session,
  { request, marked }: Prepared,
  summaryOnly: boolean,
): Promise<Made> {
  const wish = {
    session: session.id,
    window: await link.window(request),
    loan: await link.wire.lend(gateway, session, request),
    summary_only: summaryOnly,
    previous: marked?.stored,
  };
  const done = await compact(endpoint, wish, request.signal);
  if (!done.summary) throw new Error(done.error ?? "no result");
  return { ...done, summary: done.summary };
}

function* answer({ summary, checkpoint, usage }: Made): Iterable<Chunk> {
  const blocks: Block[] = [{ type: "text", text: summary }];
  if (checkpoint) blocks.push({ type: "sidewire-checkpoint", checkpoint });
  for (const [index, block] of blocks.entries()) {
    yield { type: "block-start", index, blockType: block.type };
    yield { type: "block-end", index, block };
  }
  if (usage) yield { type: "usage", usage: tokens(usage) };
  yield { type: "finish", reason: { kind: "stop" } };
}

function refusal(reason: string): Chunk {
  const failure = { code: "INVALID_REQUEST", message: `the history is kept as it is: ${reason}` };
  return { type: "finish", reason: { kind: "error", failure } };
}

function tokens({ input, output, cache_read, cache_write }: NonNullable<Compacted["usage"]>): Tokens {
  return {
    inputTokens: input,
    outputTokens: output,
    cacheReadTokens: cache_read,
    cacheWriteTokens: cache_write,
  };
}
