/** Keeps Pi from starting an automatic compaction that would only be declined, and shown as cancelled. */

import { AgentSession, type ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { allowance } from "../shared/compaction.ts";
import { agentSessionOf } from "./internals.ts";
import type { PiSession } from "./session.ts";

/** Pi has no hook that comes before it announces a compaction. */
interface Compactor {
  _runAutoCompaction?(reason: string, ...rest: unknown[]): Promise<boolean>;
}

export function waitForThreshold(pi: ExtensionAPI, current: () => PiSession | undefined): void {
  const compact = (AgentSession.prototype as unknown as Compactor)._runAutoCompaction;
  let compactor: Compactor | undefined;

  pi.on("session_start", (_event, ctx) => {
    compactor = agentSessionOf(ctx) as Compactor | undefined;
    if (!compactor || !compact) return;
    compactor._runAutoCompaction = async function (reason, ...rest) {
      if (reason === "threshold" && (await isEarly(current()))) return false;
      return compact.call(this, reason, ...rest);
    };
  });
  pi.on("session_shutdown", () => {
    delete compactor?._runAutoCompaction;
  });
}

async function isEarly(session: PiSession | undefined): Promise<boolean> {
  const usage = session?.ctx.getContextUsage();
  if (!usage?.tokens) return false;
  return allowance(await session?.link.reach(), usage.tokens, usage.contextWindow) === "nothing";
}
