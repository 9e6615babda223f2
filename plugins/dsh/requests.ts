/** Every model call of a session: its marker is replaced, whatever the switch says, and it is sent on its way. */

import { show } from "../shared/compaction.ts";
import { checkpointIn, type Marked, restored } from "./checkpoint.ts";
import type { Request, Session, Stream } from "./host.ts";
import type { Link } from "./link.ts";
import { noteRefusal, withoutStaleThinking } from "./thinking.ts";

export interface Prepared {
  /** With portable history. */
  request: Request;
  marked: Marked | undefined;
  /** The marker had to stay, since the log no longer holds what it stands for. */
  lost: boolean;
}

export async function prepare(link: Link, session: Session, request: Request): Promise<Prepared> {
  const marked = checkpointIn(session, request.messages);
  if (!marked) return { request, marked, lost: false };
  const messages = restored(session, request.messages, marked, await link.window(request));
  if (!messages) link.warnOnce("history is missing: the log no longer holds what was compacted");
  return {
    request: withoutStaleThinking(session, { ...request, messages: messages ?? request.messages }),
    marked,
    lost: !messages,
  };
}

/** `next` makes the call as DSH wrote it. A listener cannot change it, so one with other messages is made anew. */
export async function* send(
  link: Link,
  session: Session,
  { request, marked }: Prepared,
  next: () => Stream,
): Stream {
  const gateway = await link.gateway(session);
  if (marked?.stored && gateway?.endpoint) {
    await show(gateway.endpoint, marked.stored).catch((error: Error) =>
      link.warnOnce(`sending portable history: ${error.message}`),
    );
  }
  if (!marked) return yield* link.wire.send(gateway, session, request, undefined, next);
  const attempt = (own: Request) =>
    link.wire.send(gateway, session, own, marked.id, () => link.wire.call({ ...own }));
  for await (const chunk of attempt(request)) {
    // Such a refusal comes before any output.
    if (!noteRefusal(session, chunk)) yield chunk;
    else yield* attempt(withoutStaleThinking(session, request));
  }
}
