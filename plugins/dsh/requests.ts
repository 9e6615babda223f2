/** Every model call of a session: its marker is replaced, whatever the switch says, and it is sent on its way. */

import { showCheckpoint, warnOfLostHistory } from "../shared/checkpoint.ts";
import { checkpointIn, type MarkedMessage, restored } from "./checkpoint.ts";
import { loadEvents } from "./log.ts";
import { type DshSession, windowOf } from "./session.ts";
import { noteRefusal, withoutStaleThinking } from "./thinking.ts";
import type { Request, Stream } from "./types.ts";

export interface Prepared {
  /** With portable history. */
  request: Request;
  marked: MarkedMessage | undefined;
  /** The marker had to stay, since the log no longer holds what it stands for. */
  lost: boolean;
}

export async function prepare({ ctx, link, log }: DshSession, request: Request): Promise<Prepared> {
  await loadEvents(ctx, log);
  const marked = checkpointIn(log, request.messages);
  if (!marked) return { request, marked, lost: false };
  const messages = restored(log, request.messages, marked, await windowOf(ctx, request));
  if (!messages) warnOfLostHistory(link);
  return {
    request: withoutStaleThinking(log, { ...request, messages: messages ?? request.messages }),
    marked,
    lost: !messages,
  };
}

/** `next` makes the call as DSH wrote it. A listener cannot change it, so one with other messages is made anew. */
export async function* send(session: DshSession, { request, marked }: Prepared, next: () => Stream): Stream {
  const { link, wire, log } = session;
  const gateway = await link.ready();
  await showCheckpoint(link, gateway, marked);
  if (!marked) return yield* wire.send(gateway, log, request, undefined, next);
  const attempt = (rewritten: Request) =>
    wire.send(gateway, log, rewritten, marked.id, () => wire.call({ ...rewritten }));
  for await (const chunk of attempt(request)) {
    // Such a refusal comes before any output.
    if (!noteRefusal(log, chunk)) yield chunk;
    else yield* attempt(withoutStaleThinking(log, request));
  }
}
