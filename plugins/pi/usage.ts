/** Counts the gateway's requests in the session's totals. A usage entry never reaches the model. */

import { type Api, calculateCost, type Model, type Usage } from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { AsideRequest } from "../shared/api.ts";

export function piUsage(model: Model<Api>, request: Pick<AsideRequest, "usage" | "cost_usd">): Usage {
  const { input = 0, output = 0, cache_read = 0, cache_write = 0 } = request.usage ?? {};
  const usage: Usage = {
    input,
    output,
    cacheRead: cache_read,
    cacheWrite: cache_write,
    totalTokens: input + output + cache_read + cache_write,
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 },
  };
  calculateCost(model, usage);
  // The gateway also knows the cache lifetime and the service tier.
  usage.cost.total = request.cost_usd ?? usage.cost.total;
  return usage;
}

export function recordUsage(pi: ExtensionAPI, model: Model<Api>, request: AsideRequest): void {
  const usage = piUsage(model, request);
  const note = [
    `tier=${request.tier}`,
    `predicted_read=${request.predicted_read ?? "unknown"}`,
    `reported_read=${request.usage?.cache_read ?? "unknown"}`,
    `forked=${request.forked}`,
  ].join(" ");
  pi.appendUsage({ kind: "aside", provider: model.provider, model: request.model ?? model.id, usage, note });
}
