/** A checkpoint is the gateway's to read. A host keeps it in its log, beside a summary that is only its marker. */

import { call } from "./control.ts";
import type { Gateway } from "./gateway.ts";
import type { Marked } from "./host.ts";
import type { Link } from "./link.ts";

const MARKER = /^\[sidewire checkpoint ([0-9a-f]+)\]/;

export const HISTORY_LOST = "the log no longer holds what the checkpoint stands for";

/** The id of the checkpoint that a summary is the marker of. */
export function markedId(summary: string): string | undefined {
  return MARKER.exec(summary.trimStart())?.[1];
}

/** What takes the marker's place: `history` with the tag by which the gateway finds it. */
export function tagged(id: string, history: string): string {
  return `[sidewire checkpoint ${id}]\n${history}`;
}

/** For a request in which the marker had to stay. */
export function warnOfLostHistory(link: Link): void {
  link.warnOnce("history is missing: the log no longer holds what was compacted");
}

/** Lets the gateway replay the checkpoint in the next request. */
export async function showCheckpoint(link: Link, gateway?: Gateway, marked?: Marked): Promise<void> {
  if (!marked?.stored || !gateway?.endpoint) return;
  await call(gateway.endpoint, "/checkpoints", marked.stored).catch((error: Error) =>
    link.warnOnce(`sending portable history: ${error.message}`),
  );
}
