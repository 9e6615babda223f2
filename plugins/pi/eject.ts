/** The extension that `sidewire eject` loads by itself. Each checkpoint, on any branch, becomes an ordinary summary. */

import {
  buildSessionProjection,
  type ExtensionAPI,
  type ExtensionContext,
  type SessionEntry,
} from "@earendil-works/pi-coding-agent";
import { HISTORY_LOST, markedId } from "../shared/checkpoint.ts";
import { DEFAULT_WINDOW } from "../shared/compaction.ts";
import { answerJob } from "../shared/eject.ts";
import { historyOf } from "./checkpoint.ts";

export default function eject(pi: ExtensionAPI): void {
  pi.on("session_start", (_event, ctx) => {
    answerJob<SessionEntry>((entries) => converted(ctx, entries));
    ctx.shutdown();
  });
}

function converted(ctx: ExtensionContext, entries: SessionEntry[]): Map<SessionEntry, SessionEntry> {
  const byId = new Map(entries.map((entry) => [entry.id, entry]));
  const current = pathTo(entries.at(-1), byId);
  const changed = new Map<SessionEntry, SessionEntry>();
  for (const entry of entries) {
    if (entry.type !== "compaction" || !markedId(entry.summary)) continue;
    const branch = pathTo(entry, byId);
    const isWhole = !branch[0]?.parentId;
    // The history must fit the model that the session would resume with.
    const { model } = buildSessionProjection(isWhole && current.includes(entry) ? current : []);
    const window = model && ctx.modelRegistry.find(model.provider, model.modelId)?.contextWindow;
    const summary = isWhole && historyOf(branch, entry, window || DEFAULT_WINDOW);
    if (!summary) throw new Error(HISTORY_LOST);
    changed.set(entry, { ...entry, summary, details: undefined });
  }
  return changed;
}

/** From the root, or from where a lost line or a circle breaks the path. */
function pathTo(leaf: SessionEntry | undefined, byId: Map<string, SessionEntry>): SessionEntry[] {
  const path = new Set<SessionEntry>();
  for (let entry = leaf; entry && !path.has(entry); entry = byId.get(entry.parentId ?? "")) path.add(entry);
  return [...path].reverse();
}
