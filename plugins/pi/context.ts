/** `/context`: what the gateway does with this session's context, in the gateway's own words. */

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { read } from "../shared/control.ts";
import type { Gateway } from "../shared/gateway.ts";

const VIEWS = ["status", "continuation", "manifest", "health"] as const;
type View = (typeof VIEWS)[number];

export const TOPICS: readonly string[] = VIEWS;

export async function describe(gateway: Gateway, ctx: ExtensionContext, topic: string): Promise<string[]> {
  const view = VIEWS.find((name) => name === topic);
  if (!view) throw new Error(`use ${TOPICS.map((name) => `/context ${name}`).join(", ")}`);
  await gateway.ready();
  if (!gateway.endpoint) return ["The gateway is not running, so Pi goes direct."];
  const query = new URLSearchParams({ session: ctx.sessionManager.getSessionId() });
  return (await read<Record<View, string[]>>(gateway.endpoint, `/context?${query}`))[view];
}
