/** `/context`: what the gateway does with this session's context, in the gateway's own words. */

import type { ContextViews } from "./api.ts";
import { read } from "./control.ts";
import { oneLine } from "./display.ts";
import type { Marked } from "./host.ts";
import type { Link } from "./link.ts";

const VIEWS = ["status", "continuation", "manifest", "health"] as const;

export const CONTEXT_TOPICS: readonly string[] = [...VIEWS, "eject"];
export const CONTEXT_DESCRIPTION = "Show what sidewire does with this session's context";

/** `window` is the one that the host works to, which may be less than the model has. */
export async function contextCommand(
  link: Link,
  words: string,
  signal?: AbortSignal,
  window?: number,
): Promise<string> {
  const { host } = link;
  const topic = words.trim().toLowerCase() || "status";
  if (topic === "eject") {
    const id = await link.capability("eject")(signal);
    return `Checkpoint ${id} is now an ordinary summary, which needs no sidewire.`;
  }
  const view = VIEWS.find((name) => name === topic);
  if (!view) throw new Error(`use ${CONTEXT_TOPICS.map((name) => `/context ${name}`).join(", ")}`);
  const endpoint = await link.require();
  const query = new URLSearchParams({ session: host.session });
  if (window) query.set("window", String(Math.floor(window)));
  const lines = endpoint
    ? (await read<ContextViews>(endpoint, `/context?${query}`))[view]
    : [`The gateway is not running, so ${host.name} goes direct, with any compacted history as plain text.`];
  if (view === "status") lines.push(oneLine(`Checkpoint: ${describe(host.checkpoint?.())}`));
  return lines.join("\n");
}

function describe(marked: Marked | undefined): string {
  if (!marked) return "none";
  const { id, stored, time } = marked;
  const made = time ? `made ${time}` : "made";
  if (stored) return `${id}, ${made} by ${stored.model} on route ${stored.route}`;
  return `${id}, ${time ? `${made} and its` : "whose"} details are lost`;
}
