/** The checkpoint in a session's log, and the portable history that takes its marker's place. */

import type { Checkpoint } from "../shared/api.ts";
import { markedId, portable, type Step, tagged } from "../shared/portable.ts";
import type { Block, Message, Session, Summary } from "./host.ts";
import { words } from "./messages.ts";

/** Context that DSH renews by itself. An old copy would bring back withdrawn instructions. */
const RENEWED = ["catalog", "instructions", "snapshot"];

export interface Marked {
  id: string;
  marker: Message;
  /** Missing if that part of the log was lost. The rest is enough for portable history. */
  stored: Checkpoint | undefined;
}

export function checkpointIn(session: Session, messages: Message[]): Marked | undefined {
  for (const marker of messages) {
    const id = idOf(marker);
    if (!id) continue;
    const block = summaryOf(session, id)?.rawOutput?.find((block) => block.type === "sidewire-checkpoint");
    return { id, marker, stored: block?.checkpoint as Checkpoint | undefined };
  }
  return undefined;
}

/** `messages` with portable history for the marker. Nothing if the log no longer has what was compacted. */
export function restored(
  session: Session,
  messages: Message[],
  { id, marker }: Marked,
  window: number,
): Message[] | undefined {
  const span = unfolded(session, marker);
  const blocks = span.flatMap(({ content }) => content).filter((block) => block.type === "tool-result");
  const results = new Map(blocks.map(({ toolCallId, content }) => [toolCallId, content]));
  const steps = span.flatMap((message) => stepsOf(message, results));
  if (steps.length === 0) return undefined;
  const text = tagged(id, portable(steps, window));
  return messages.map((message) => (message === marker ? reworded(marker, text) : message));
}

/** `marker` with other words inside DSH's frame. */
export function reworded(marker: Message, text: string): Message {
  const content = marker.content.map((block): Block => (idIn([block]) ? { type: "text", text } : block));
  return { ...marker, content };
}

function isSummary({ source }: Message): boolean {
  return source.kind === "plugin" && source.plugin === "compact";
}

function idOf(message: Message): string | undefined {
  return isSummary(message) ? idIn(message.content) : undefined;
}

function idIn(content: Block[]): string | undefined {
  return content.map((block) => (block.type === "text" ? markedId(block.text) : undefined)).find(Boolean);
}

function summaryOf(session: Session, id: string): Summary | undefined {
  const events = session.events.filter(({ type }) => type === "compaction/summary");
  return events.map(({ data }) => data as Summary).find(({ summary }) => idIn(summary) === id);
}

/** As if no checkpoint had been made. An ordinary summary still stands for what came before it. */
function unfolded(session: Session, message: Message): Message[] {
  const id = idOf(message);
  if (!id) return [message];
  const { events } = session;
  return (summaryOf(session, id)?.shadowedSeqs ?? []).flatMap((seq) => {
    const shadowed = events[seq] && session.deriveEventMessage(events[seq]);
    return shadowed ? unfolded(session, shadowed) : [];
  });
}

function stepsOf(message: Message, results: Map<string, Block[]>): Step[] {
  const { role, source, content } = message;
  if (isSummary(message)) return [{ kind: "summary", text: words(content) }];
  if (role === "system" || source.kind === "tool" || RENEWED.includes(source.form ?? "")) return [];
  if (role === "user") return [{ kind: "user", text: words(content) }];
  return content.flatMap((block): Step[] => {
    if (block.type === "text" && block.text.trim()) return [{ kind: "assistant", text: block.text }];
    const result = block.type === "tool-call" && results.get(block.id);
    return result ? [{ kind: "tool", name: block.name, input: block.arguments, result: words(result) }] : [];
  });
}
