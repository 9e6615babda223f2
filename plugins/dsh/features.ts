/** The features that write to a session. Each is off, with a reason, in a DSH that lacks something that it needs. */

import type { Aside } from "../shared/aside.ts";
import { isReadable, loadEvents } from "./log.ts";
import type { DshSession } from "./session.ts";

/** DSH checks a message's form only when it saves the log, and then fails the turn. So no later form is guessed at. */
const NEWEST_LOG = 4;
const FEATURES = ["compaction", "send-back"] as const;
const HISTORY = ["deriveEventMessage", "deriveMessages", "requestHeader", "surface"] as const;

type Feature = (typeof FEATURES)[number];

export function whyOff(session: DshSession, feature: Feature): string | undefined {
  const reason = obstacle(session, feature);
  return reason && `${feature} is off: ${reason}`;
}

/** Loads the log, and says which features are off. */
export async function gapsOf(session: DshSession): Promise<string[]> {
  await loadEvents(session.ctx, session.log);
  return FEATURES.flatMap((feature) => whyOff(session, feature) ?? []);
}

export function requireFeature(session: DshSession, feature: Feature): void {
  const reason = whyOff(session, feature);
  if (reason) throw new Error(reason);
}

export async function sendBack(session: DshSession, aside: Aside): Promise<void> {
  requireFeature(session, "send-back");
  await aside.sendBack();
}

function obstacle({ ctx, log }: DshSession, feature: Feature): string | undefined {
  const { version } = log.header;
  if (version === undefined || version > NEWEST_LOG)
    return `DSH's log has version ${version}, and this sidewire writes only up to ${NEWEST_LOG}`;
  if (feature === "send-back") {
    const agent = ctx.agents.get(log.id);
    return agent && !agent.inject ? "this DSH takes no message from a plug-in" : undefined;
  }
  const isRead = isReadable(log) && HISTORY.every((name) => log[name]);
  return isRead ? undefined : "this DSH does not let plug-ins read its log";
}
