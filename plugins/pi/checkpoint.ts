/** The checkpoint on Pi's current branch, and the portable history that takes its marker's place. */

import type { Message, ToolResultMessage } from "@earendil-works/pi-ai";
import {
  buildSessionProjection,
  type CompactionEntry,
  type ContextWithSystemEvent,
  convertToLlm,
  type ExtensionContext,
  getLatestCompactionEntry,
  type SessionEntry,
} from "@earendil-works/pi-coding-agent";
import type { Checkpoint } from "../shared/api.ts";
import { markedId, portable, type Step, tagged } from "../shared/portable.ts";

type AgentMessage = ContextWithSystemEvent["messages"][number];

export interface Marked {
  id: string;
  entry: CompactionEntry;
  /** Missing if the entry's details were lost. The log is enough for portable history. */
  stored: Checkpoint | undefined;
}

/** A model of unknown size is taken to be this large. */
const WINDOW = 128_000;

export function windowOf(ctx: ExtensionContext): number {
  return ctx.model?.contextWindow || WINDOW;
}

export function currentCheckpoint(ctx: ExtensionContext): Marked | undefined {
  const entry = getLatestCompactionEntry(ctx.sessionManager.getBranch());
  const id = entry && markedId(entry.summary);
  if (!entry || !id) return undefined;
  return { id, entry, stored: (entry.details as { sidewire?: Checkpoint } | undefined)?.sidewire };
}

/** A checkpoint as an entry that no model reads. Any other entry as it is. */
export function unmarked(entry: SessionEntry): SessionEntry {
  const isMarker = entry.type === "compaction" && markedId(entry.summary);
  return isMarker ? { ...entry, type: "custom", customType: "checkpoint" } : entry;
}

/** What the checkpoint stands for. Nothing if the log no longer has that part. */
export function history(ctx: ExtensionContext, { entry }: Marked): string | undefined {
  const branch = ctx.sessionManager.getBranch(entry.id);
  // As if no checkpoint had been made. An ordinary summary still stands for what came before it.
  const { entries } = buildSessionProjection(branch.map(unmarked), entry.id);
  const end = entries.findIndex(({ sourceEntry }) => sourceEntry.id === entry.firstKeptEntryId);
  const span = entries.slice(0, end < 0 ? undefined : end).flatMap(({ messages }) => messages);
  const results = new Map(span.filter(isResult).map((result) => [result.toolCallId, result]));
  const steps = span.flatMap((message) => stepsOf(message, results));
  return steps.length > 0 ? portable(steps, windowOf(ctx)) : undefined;
}

/** `messages` with portable history for the marker. Where that cannot be rebuilt, the marker stays. */
export function restored(ctx: ExtensionContext, messages: AgentMessage[], lost?: () => void): AgentMessage[] {
  const marked = currentCheckpoint(ctx);
  if (!marked) return messages;
  const text = history(ctx, marked);
  if (!text) lost?.();
  return messages.map((message) =>
    text && message.role === "compactionSummary" && markedId(message.summary) === marked.id
      ? { ...message, summary: tagged(marked.id, text) }
      : message,
  );
}

function isResult(message: AgentMessage): message is ToolResultMessage {
  return message.role === "toolResult";
}

function stepsOf(own: AgentMessage, results: Map<string, ToolResultMessage>): Step[] {
  if (own.role === "compactionSummary") return [{ kind: "summary", text: own.summary }];
  const [message] = convertToLlm([own]);
  if (message?.role === "user") return [{ kind: "user", text: words(message) }];
  if (message?.role !== "assistant" || message.stopReason === "error") return [];
  return message.content.flatMap((block): Step[] => {
    if (block.type === "text" && block.text.trim()) return [{ kind: "assistant", text: block.text }];
    const result = block.type === "toolCall" && results.get(block.id);
    if (!result) return [];
    return [
      { kind: "tool", name: block.name, input: JSON.stringify(block.arguments), result: words(result) },
    ];
  });
}

function words({ content }: Message): string {
  if (typeof content === "string") return content;
  return content.map((block) => (block.type === "text" ? block.text : `(${block.type})`)).join("\n");
}
