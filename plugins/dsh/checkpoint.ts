/** The checkpoint in a session's log, and the portable history that takes its marker's place. */

import type { Checkpoint } from "../shared/api.ts";
import { markedId, tagged } from "../shared/checkpoint.ts";
import type { Marked } from "../shared/host.ts";
import { type Logged, portable, words } from "../shared/portable.ts";
import { eventsOf } from "./log.ts";
import type { Block, Message, Session, Summary } from "./types.ts";

/** Context that DSH renews by itself. An old copy would bring back withdrawn instructions. */
const RENEWED = ["catalog", "instructions", "snapshot"];

export type MarkedMessage = Marked & { marker: Message };

export function checkpointIn(session: Session, messages: Message[]): MarkedMessage | undefined {
  for (const marker of messages) {
    const id = idOf(marker);
    if (!id) continue;
    const block = summaryOf(session, id)?.rawOutput?.find((block) => "checkpoint" in block);
    return { id, marker, stored: block?.checkpoint as Checkpoint | undefined };
  }
  return undefined;
}

/** `messages` with portable history for the marker. Nothing if the log no longer has what was compacted. */
export function restored(
  session: Session,
  messages: Message[],
  { id, marker }: MarkedMessage,
  window: number,
): Message[] | undefined {
  const history = portable(unfolded(session, marker).flatMap(logged), window);
  if (!history) return undefined;
  const text = tagged(id, history);
  return messages.map((message) => (message === marker ? reworded(marker, text) : message));
}

/** `marker` with other words inside DSH's frame. */
export function reworded(marker: Message, text: string): Message {
  const content = marker.content.map((block): Block => (idIn([block]) ? { type: "text", text } : block));
  return { ...marker, content };
}

function isSummary({ source }: Message): boolean {
  return source.kind === "compact-checkpoint" || (source.kind === "plugin" && source.plugin === "compact");
}

function idOf(message: Message): string | undefined {
  return isSummary(message) ? idIn(message.content) : undefined;
}

function idIn(content: Block[]): string | undefined {
  return content.map((block) => (block.type === "text" ? markedId(block.text) : undefined)).find(Boolean);
}

function summaryOf(session: Session, id: string): Summary | undefined {
  const events = eventsOf(session).filter(({ type }) => type === "compaction/summary");
  return events.map(({ data }) => data as Summary).find(({ summary }) => idIn(summary) === id);
}

/** As if no checkpoint had been made. An ordinary summary still stands for what came before it. */
function unfolded(session: Session, message: Message): Message[] {
  const id = idOf(message);
  if (!id) return [message];
  const events = eventsOf(session);
  return (summaryOf(session, id)?.shadowedSeqs ?? []).flatMap((seq) => {
    const shadowed = events[seq] && session.deriveEventMessage(events[seq]);
    return shadowed ? unfolded(session, shadowed) : [];
  });
}

function logged(message: Message): Logged[] {
  const { role, source, content, toolCallId = "" } = message;
  if (role === "tool") return [{ kind: "result", id: toolCallId, text: words(content) }];
  const results = content
    .filter((block) => block.type === "tool-result")
    .map(({ toolCallId, content }): Logged => ({ kind: "result", id: toolCallId, text: words(content) }));
  if (isSummary(message)) return [{ kind: "summary", text: words(content) }];
  if (["system", "developer"].includes(role) || source.kind === "tool" || RENEWED.includes(source.form ?? ""))
    return results;
  if (role === "user") return [...results, { kind: "user", text: words(content) }];
  const said = content.flatMap((block): Logged[] => {
    if (block.type === "text") return [{ kind: "assistant", text: block.text }];
    if (block.type !== "tool-call") return [];
    return [{ kind: "call", id: block.id, name: block.name, input: block.arguments }];
  });
  return [...said, ...results];
}
