/** Pi as a fork that answers an aside, or that keeps one as a new session. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { fork, refusal } from "../shared/fork.ts";
import { asMessage } from "./sent-back.ts";

export function confineFork(pi: ExtensionAPI): void {
  if (!fork) return;
  pi.on("tool_call", ({ toolName, input }) => {
    const reason = refusal(toolName, input);
    return reason ? { block: true, reason } : undefined;
  });
  // A summary would be paid for, and thrown away with the fork.
  pi.on("session_before_compact", () => ({ cancel: true }));
  if (!fork.keeps) return;
  pi.on("input", ({ text }) => {
    pi.sendMessage(asMessage(text));
    return { action: "handled" };
  });
}
