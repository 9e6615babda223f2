/**
 * Newer Claude models refuse thinking whose prefix has changed, and DSH cannot ask them to drop it instead. A checkpoint
 * changes the prefix when it is made, and whenever portable history takes its place, also without the gateway.
 */

import { eventsOf } from "./log.ts";
import type { Chunk, Message, Request, Session } from "./types.ts";

/** The length of each session's log when the provider last refused its thinking. */
const refusals = new WeakMap<Session, number>();

/** Leaves out the thinking from before the last compaction or refusal. The result stays the same until the next. */
export function withoutStaleThinking(session: Session, request: Request): Request {
  const events = eventsOf(session);
  const compacted = events.findLastIndex(({ type }) => type === "compaction/summary");
  const fresh = Math.max(compacted, refusals.get(session) ?? 0);
  const older = session.surface.nodes.flatMap((seq) => (seq < fresh && events[seq]) || []);
  const stale = new Set(older.map((event) => session.deriveEventMessage(event)?.id));
  // To another model it goes unsigned, and DeepSeek requires it.
  const isBound = ({ id, source }: Message) => stale.has(id) && source.provider === request.provider;
  const messages = request.messages.map((message) => (isBound(message) ? withoutThinking(message) : message));
  return { ...request, messages };
}

/** Whether `chunk` refuses the request's thinking, all of which is then stale. */
export function noteRefusal(session: Session, chunk: Chunk): boolean {
  const refused =
    chunk.type === "finish" && /bound to a different conversation/.test(chunk.reason.failure?.message ?? "");
  if (refused) refusals.set(session, eventsOf(session).length);
  return refused;
}

export function withoutThinking(message: Message): Message {
  const { content, source } = message;
  const { response, blocks } = source.replayState ?? {};
  if (response?.api !== "anthropic-messages") return message;
  const kept = (_: unknown, at: number) => content[at]?.type !== "reasoning";
  const replayState = { response, blocks: blocks?.filter(kept) };
  return { ...message, content: content.filter(kept), source: { ...source, replayState } };
}
