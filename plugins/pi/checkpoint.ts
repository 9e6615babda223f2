/** The checkpoint on Pi's current branch, and the portable history that takes its marker's place. */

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
import { markedId, tagged } from "../shared/checkpoint.ts";
import { DEFAULT_WINDOW } from "../shared/compaction.ts";
import type { Marked } from "../shared/host.ts";
import { type Logged, portable, words } from "../shared/portable.ts";

type AgentMessage = ContextWithSystemEvent["messages"][number];

export type MarkedEntry = Marked & { entry: CompactionEntry };

export function windowOf(ctx: ExtensionContext): number {
  return ctx.model?.contextWindow || DEFAULT_WINDOW;
}

export function currentCheckpoint(ctx: ExtensionContext): MarkedEntry | undefined {
  const entry = getLatestCompactionEntry(ctx.sessionManager.getBranch());
  const id = entry && markedId(entry.summary);
  if (!entry || !id) return undefined;
  const stored = (entry.details as { sidewire?: Checkpoint } | undefined)?.sidewire;
  return { id, entry, stored, time: entry.timestamp };
}

/** A checkpoint as an entry that no model reads. Any other entry as it is. */
export function unmarked(entry: SessionEntry): SessionEntry {
  const isMarker = entry.type === "compaction" && markedId(entry.summary);
  return isMarker ? { ...entry, type: "custom", customType: "checkpoint" } : entry;
}

/** What the checkpoint stands for. Nothing if the log no longer has that part. */
export function history(ctx: ExtensionContext, { entry }: MarkedEntry): string | undefined {
  return historyOf(ctx.sessionManager.getBranch(entry.id), entry, windowOf(ctx));
}

/** As `history`, from the branch that ends in the checkpoint's entry. */
export function historyOf(
  branch: SessionEntry[],
  entry: CompactionEntry,
  window: number,
): string | undefined {
  // As if no checkpoint had been made. An ordinary summary still stands for what came before it.
  const { entries } = buildSessionProjection(branch.map(unmarked), entry.id);
  const end = entries.findIndex(({ sourceEntry }) => sourceEntry.id === entry.firstKeptEntryId);
  const span = entries.slice(0, end < 0 ? undefined : end).flatMap(({ messages }) => messages);
  return portable(span.flatMap(logged), window);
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

function logged(entry: AgentMessage): Logged[] {
  if (entry.role === "compactionSummary") return [{ kind: "summary", text: entry.summary }];
  if (entry.role === "toolResult")
    return [{ kind: "result", id: entry.toolCallId, text: words(entry.content) }];
  const [message] = convertToLlm([entry]);
  if (message?.role === "user") return [{ kind: "user", text: words(message.content) }];
  if (message?.role !== "assistant" || message.stopReason === "error") return [];
  return message.content.flatMap((block): Logged[] => {
    if (block.type === "text") return [{ kind: "assistant", text: block.text }];
    if (block.type !== "toolCall") return [];
    return [{ kind: "call", id: block.id, name: block.name, input: JSON.stringify(block.arguments) }];
  });
}
