/** `/context`: what the gateway does with this session's context, in the gateway's own words. */

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { ContextViews } from "../shared/api.ts";
import { read } from "../shared/control.ts";
import { oneLine } from "../shared/display.ts";
import type { Gateway } from "../shared/gateway.ts";
import { currentCheckpoint } from "./checkpoint.ts";

const VIEWS = ["status", "continuation", "manifest", "health"] as const;

export const TOPICS: readonly string[] = [...VIEWS, "eject"];

export async function describe(gateway: Gateway, ctx: ExtensionContext, topic: string): Promise<string[]> {
  const view = VIEWS.find((name) => name === topic);
  if (!view) throw new Error(`use ${TOPICS.map((name) => `/context ${name}`).join(", ")}`);
  await gateway.ready();
  const own = view === "status" ? [checkpoint(ctx)] : [];
  if (!gateway.endpoint)
    return ["The gateway is not running, so Pi goes direct, with portable history.", ...own];
  const query = new URLSearchParams({ session: ctx.sessionManager.getSessionId() });
  return [...(await read<ContextViews>(gateway.endpoint, `/context?${query}`))[view], ...own];
}

function checkpoint(ctx: ExtensionContext): string {
  const marked = currentCheckpoint(ctx);
  if (!marked) return "Checkpoint: none";
  const { id, entry, stored } = marked;
  const origin = stored ? `by ${stored.model} on route ${stored.route}` : "and its details are lost";
  return oneLine(`Checkpoint: ${id}, made ${entry.timestamp} ${origin}`);
}
