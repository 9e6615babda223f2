/** DSH's messages, made in the form that the session's log takes. */

import { randomUUID } from "node:crypto";
import { isPrefixed } from "./log.ts";
import type { Block, Message, Request, Session } from "./types.ts";

const NOT_SEEN = "(The result of this call has not been seen yet.)";

export function userMessage(session: Session, text: string): Message {
  const source = isPrefixed(session) ? { kind: "plugin:sidewire" } : { kind: "plugin", plugin: "sidewire" };
  return { id: randomUUID(), role: "user", content: [{ type: "text", text }], source };
}

export function summarySource(session: Session, compactionId: string): Message["source"] {
  const kind = isPrefixed(session) ? { kind: "compact-checkpoint" } : { kind: "plugin", plugin: "compact" };
  return { ...kind, compactionId };
}

export function checkpointBlock(session: Session, checkpoint: unknown): Block {
  return { type: isPrefixed(session) ? "plugin:sidewire-checkpoint" : "sidewire-checkpoint", checkpoint };
}

/** The session's next request, were `text` said after `messages`. The system prompt is in the header, or among them. */
export function nextRequest(session: Session, messages: Message[], text: string): Request {
  const header = session.requestHeader();
  if (!header) throw new Error("the agent has not called the model yet");
  const { config, system, tools } = header;
  const whole = [...messages, ...missingResults(session, messages), userMessage(session, text)];
  const toolHistory = session.toolHistory?.();
  return { ...config, system, tools, toolHistory, sessionId: session.id, messages: whole };
}

function missingResults(session: Session, messages: Message[]): Message[] {
  const at = messages.findLastIndex(({ role }) => role === "assistant");
  const answered = new Set(messages.slice(at + 1).map((it) => it.toolCallId ?? it.source.callId));
  return (messages[at]?.content ?? []).flatMap((block) =>
    block.type === "tool-call" && !answered.has(block.id) ? [notSeen(session, block.id)] : [],
  );
}

function notSeen(session: Session, toolCallId: string): Message {
  const content: Block[] = [{ type: "text", text: NOT_SEEN }];
  const common = { id: randomUUID(), source: { kind: "tool", callId: toolCallId } };
  if (isPrefixed(session)) return { ...common, role: "tool", toolCallId, content, isError: false };
  return { ...common, role: "user", content: [{ type: "tool-result", toolCallId, content }] };
}
