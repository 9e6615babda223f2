/** A session's log in each form that DSH has given it. */

import { randomUUID } from "node:crypto";
import type { Context, LogEvent, Message, Session } from "./types.ts";

/** From this version on a plug-in names its sources and blocks `plugin:…`, and a tool's result has a role of its own. */
const PREFIXED = 4;

/** For a DSH whose sessions cannot be read synchronously. */
const copies = new WeakMap<Session, { events: LogEvent[]; filled: Promise<unknown> }>();

/** Indexed by `seq`. Empty if DSH offers no way to read them. */
export function eventsOf(session: Session): readonly LogEvent[] {
  return session.events ?? session.snapshotEvents?.() ?? copies.get(session)?.events ?? [];
}

/** To await before `eventsOf`. */
export async function loadEvents(ctx: Context, session: Session): Promise<void> {
  if (session.events || session.snapshotEvents) return;
  const query = ctx.get("sessionQuery");
  if (query?.observeSession && !copies.has(session)) {
    const events: LogEvent[] = [];
    const filled = query.observeSession(session.id, { projectionMode: "none" }).then(
      (observed) => {
        Object.assign(events, observed.events);
        observed[Symbol.dispose]();
      },
      () => copies.delete(session),
    );
    copies.set(session, { events, filled });
  }
  await copies.get(session)?.filled;
}

export function noteEvent(session: Session, event: LogEvent): void {
  const events = copies.get(session)?.events;
  if (events) events[event.seq] = event;
}

export function isPrefixed({ header }: Session): boolean {
  return (header.version ?? 0) >= PREFIXED;
}

export function isReadable(session: Session): boolean {
  return Boolean(session.events ?? session.snapshotEvents ?? copies.get(session));
}

/**
 * How this DSH spells the replacement of the event at `seq`. The log's version does not tell, so each spelling is
 * tried on a session that is never saved.
 */
export function replacement(session: Session, message: Message): (seq: number) => object {
  const spellings = [
    (seq: number) => ({ op: "replace", start: seq, end: seq }),
    (seq: number) => ({ op: "replace", startSeq: seq, endSeq: seq }),
  ];
  const { create } = session.constructor as { create?(id: string): Session };
  const accepted = spellings.find((spell) => {
    try {
      const scratch = create?.call(session.constructor, randomUUID());
      const { seq = 0 } = scratch?.append("user/message", message, { surfaceOp: "append" }) ?? {};
      const placement = { surfaceOp: spell(seq), sourceEventSeqs: [seq] };
      return scratch?.append("user/message", { ...message, id: randomUUID() }, placement);
    } catch {
      return false;
    }
  });
  if (!accepted) throw new Error("this DSH takes no replacement in a form that sidewire knows");
  return accepted;
}
