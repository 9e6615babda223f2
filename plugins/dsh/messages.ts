/** DSH's messages, made and read. */

import { randomUUID } from "node:crypto";
import type { Block, Message, Request, Session } from "./types.ts";

const NOT_SEEN = "(The result of this call has not been seen yet.)";

export function userMessage(text: string, source: Partial<Message["source"]> = {}): Message {
  const content: Block[] = [{ type: "text", text }];
  return {
    id: randomUUID(),
    role: "user",
    content,
    source: { kind: "plugin", plugin: "sidewire", ...source },
  };
}

/** The session's next request, were `text` said after `messages`. */
export function nextRequest(session: Session, messages: Message[], text: string): Request {
  const header = session.requestHeader();
  if (!header) throw new Error("the agent has not called the model yet");
  const { config, system, tools } = header;
  const whole = [...messages, ...missingResults(messages), userMessage(text)];
  return { ...config, system, tools, sessionId: session.id, messages: whole };
}

function missingResults(messages: Message[]): Message[] {
  const at = messages.findLastIndex(({ role }) => role === "assistant");
  const answered = new Set(messages.slice(at + 1).map(({ source }) => source.callId));
  return (messages[at]?.content ?? []).flatMap((block): Message[] => {
    if (block.type !== "tool-call" || answered.has(block.id)) return [];
    const result: Block = {
      type: "tool-result",
      toolCallId: block.id,
      content: [{ type: "text", text: NOT_SEEN }],
    };
    return [
      { id: randomUUID(), role: "user", content: [result], source: { kind: "tool", callId: block.id } },
    ];
  });
}
