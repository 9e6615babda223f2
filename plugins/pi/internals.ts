/** Pi exports the classes of its runner and its session, but hands extensions only a context that consults them. */

import { AgentSession, type ExtensionContext, ExtensionRunner } from "@earendil-works/pi-coding-agent";

export function runnerOf(ctx: ExtensionContext): ExtensionRunner | undefined {
  return receiver(ExtensionRunner.prototype, "hasUI", () => ctx.hasUI);
}

export function agentSessionOf(ctx: ExtensionContext): AgentSession | undefined {
  return receiver(AgentSession.prototype, "getContextUsage", () => ctx.getContextUsage());
}

/** The instance on which `consult` calls `method`. */
function receiver<T extends object>(prototype: T, method: keyof T, consult: () => unknown): T | undefined {
  const original = prototype[method];
  let found: T | undefined;
  prototype[method] = function (this: T) {
    found = this;
  } as T[keyof T];
  try {
    consult();
  } finally {
    prototype[method] = original;
  }
  return found;
}
