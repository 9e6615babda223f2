/** Why model requests went round the gateway: stored for `sidewire doctor`, and said when the process ends. */

import { spawn } from "node:child_process";
import { writeSync } from "node:fs";
import { binary } from "./control.ts";
import { oneLine } from "./display.ts";

/** Of the process, since Pi loads this module anew for each session. */
const SLOT = Symbol.for("sidewire.last-words");
const host = globalThis as { [SLOT]?: Set<string> };

export function storeUnseen(agent: string, reason: string): void {
  const child = spawn(binary(), ["internal", "unseen", "--", agent, reason], {
    detached: true,
    stdio: "ignore",
  });
  child.on("error", () => {}).unref();
}

/** For a notice that was only drawn, and will be gone by then. */
export function sayAtExit(notice: string): void {
  if (!host[SLOT]) {
    const notices = new Set<string>();
    host[SLOT] = notices;
    process.on("exit", () => sayLast(notices));
  }
  host[SLOT].add(notice);
}

export function sayLast(notices: Iterable<string>): void {
  try {
    // A terminal interface may have replaced `console`.
    for (const line of notices) writeSync(2, `${oneLine(line)}\n`);
  } catch {
    // The terminal has gone.
  }
}
