/**
 * The script that `sidewire eject` runs on logs of format 0. Events are changed where they stand: that also serves a
 * fork from an earlier turn, and a log that ends inside a turn.
 */

import { HISTORY_LOST, markedId, tagged } from "../shared/checkpoint.ts";
import { DEFAULT_WINDOW } from "../shared/compaction.ts";
import { answerJob } from "../shared/eject.ts";
import { checkpointIn, restored, reworded } from "./checkpoint.ts";
import { withoutThinking } from "./thinking.ts";
import type { Block, Message, Session, Summary } from "./types.ts";

/** An event, or a row of packed chunks, which has no `seq`. */
interface Row {
  type: string;
  seq?: number;
  data: Partial<Summary> & { message?: Message; contextWindow?: number; shadowedTokenCount?: number };
}

/** As DSH estimates. */
const CHARS_PER_TOKEN = 4;

answerJob<Row>((rows) => {
  const events: Row[] = [];
  for (const row of rows) if (row.seq !== undefined) events[row.seq] = row;
  const session = { header: { version: 0 }, events, deriveEventMessage: messageOf } as unknown as Session;
  const window =
    rows.findLast(({ type }) => type === "request/context")?.data.contextWindow ?? DEFAULT_WINDOW;
  const shadowed = new Set(rows.flatMap(({ data }) => data?.shadowedSeqs ?? []));
  const isVisible = ({ seq }: Row) => seq !== undefined && !shadowed.has(seq);

  const changed = new Map<Row, Row>();
  const change = (row: Row, data: object) =>
    changed.set(row, { ...row, data: { ...(changed.get(row) ?? row).data, ...data } });
  const markers = rows.flatMap((row) => {
    const marked = row.type === "user/message" && checkpointIn(session, [row.data as Message]);
    return marked ? [{ row, marked }] : [];
  });
  for (const { row, marked } of markers) {
    const { id, marker } = marked;
    const made = rows.find(({ type, data }) => type === "compaction/summary" && textOf(id, data.summary));
    const isWhole = made?.data.shadowedSeqs?.every((seq) => events[seq]);
    const [message] = (isWhole && restored(session, [marker], marked, window)) || [];
    if (!made || !message) throw new Error(HISTORY_LOST);
    const text = textOf(id, message.content).slice(tagged(id, "").length);
    change(row, reworded(marker, text));
    const summary: Block[] = [{ type: "text", text }];
    change(made, { summary, rawOutput: made.data.rawOutput && summary });
    // DSH's meter takes this count off again when a later compaction replaces the message.
    const later = rows.find(({ data }) => data?.shadowedSeqs?.some((seq) => seq === row.seq));
    const growth = tokens(text) - tokens(textOf(id, marker.content));
    if (later) change(later, { shadowedTokenCount: (later.data.shadowedTokenCount ?? 0) + growth });
  }
  // All thinking that is still sent is bound to another prefix, and without the plug-in nothing would leave it out.
  for (const row of markers.some(({ row }) => isVisible(row)) ? rows.filter(isVisible) : []) {
    const message = row.type === "assistant/message" && row.data.message;
    if (message && withoutThinking(message) !== message) change(row, { message: withoutThinking(message) });
  }
  return changed;
});

function messageOf({ type, data }: Row): Message | null {
  if (type === "user/message") return data as Message;
  return data.message?.content.length ? data.message : null;
}

/** That of the block which starts with this checkpoint's tag. */
function textOf(id: string, content: Block[] = []): string {
  return (
    content.map((block) => (block.type === "text" ? block.text : "")).find((it) => markedId(it) === id) ?? ""
  );
}

function tokens(text: string): number {
  return Math.ceil(text.length / CHARS_PER_TOKEN);
}
