/** A DSH session as a `Host`. It keeps no state, so one is made wherever DSH names a session. */

import type { Attachments } from "../shared/attachments.ts";
import { oneLine } from "../shared/display.ts";
import { Link } from "../shared/link.ts";
import { checkpointIn } from "./checkpoint.ts";
import { eject } from "./compaction.ts";
import { whyOff } from "./features.ts";
import { nextRequest, userMessage } from "./messages.ts";
import { judge } from "./permissions.ts";
import { prepare } from "./requests.ts";
import { searcher } from "./search.ts";
import type { DshSession, Open } from "./session.ts";
import type { Context } from "./types.ts";
import type { Wire } from "./wire.ts";

export function opener(ctx: Context, wire: Wire, attachments: Attachments, isEnabled: () => boolean): Open {
  return (log) => {
    const link: Link = new Link(attachments, {
      name: "DSH",
      session: log.id,
      directory: log.header.cwd,
      notify: (message) => console.error(oneLine(message)),
      isEnabled,
      fork: () => ({ hostRequest: (...asked) => asideRequest(session, ...asked) }),
      deliver: (text) => ctx.agents.get(log.id)?.inject(userMessage(log, text)),
      async sentBack() {
        // What is not collected stays in its mailbox.
        const agent = whyOff(session, "send-back") ? undefined : ctx.agents.get(log.id);
        for (const text of agent ? await link.collect() : []) agent?.inject(userMessage(log, text));
      },
      judge: (call, signal) => judge(ctx, log.id, call, signal),
      checkpoint: () => checkpointIn(log, log.deriveMessages()),
      eject: (signal) => eject(session, signal),
      searcher: (settings, signal) => searcher(session, settings, signal),
    });
    const session = { ctx, wire, log, link };
    return session;
  };
}

async function asideRequest(session: DshSession, question: string, signal: AbortSignal) {
  const { link, wire, log } = session;
  const next = nextRequest(log, log.deriveMessages(), question);
  return wire.hostRequest(link.gateway, log, (await prepare(session, { ...next, signal })).request);
}
