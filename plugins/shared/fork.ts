/** A process that sidewire has started to answer an aside. Its requests go to the gateway or nowhere. */

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { binary } from "./control.ts";

const { env } = process;

const given = env.SIDEWIRE_FORK && {
  /** The id of its launch. */
  ticket: env.SIDEWIRE_FORK,
  /** The session that it has forked. */
  parent: env.SIDEWIRE_FORK_OF ?? "",
  folder: env.SIDEWIRE_FORK_FOLDER,
  /** Its prompt is to be kept in the session, and not answered. */
  keeps: Boolean(env.SIDEWIRE_FORK_KEEP),
};

export const fork = given || undefined;

/** Starts the agent's own process for the question that has this ticket. It ends when the question does. */
export async function startFork(ticket: string): Promise<void> {
  const child = spawn(binary(), ["internal", "fork", ticket], { detached: true, stdio: "ignore" });
  child.unref();
  await once(child, "spawn");
}

/** Why a fork may not make this call, if it may not. For a reply that has gone round the gateway. */
export function refusal(name: string, input: unknown): string | undefined {
  const call = JSON.stringify({ tool_name: name, tool_input: input });
  const { status, stderr } = spawnSync(binary(), ["internal", "guard"], {
    input: call,
    encoding: "utf8",
    windowsHide: true,
  });
  return status === 0 ? undefined : stderr?.trim() || "This tool is not available in an aside.";
}

/** Ends a fork whose request would go round the gateway. */
export function forbidDirect(reason: string): void {
  if (!fork) return;
  console.error(`its request would not pass the gateway: ${reason}`);
  process.exit(1);
}
