/** Pi's prices, and the gateway's requests in the session's totals. A usage entry never reaches the model. */

import { type Api, calculateCost, type Model, type Usage } from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { AsideRequest, Searched } from "../shared/api.ts";
import type { Priced } from "../shared/prices.ts";

type Spent = Pick<Searched, "usage" | "cost_usd" | "route" | "model">;

export function priced({ id, baseUrl, cost }: Model<Api>): Priced {
  const all = [{ ...cost, inputTokensAbove: 0 }, ...(cost?.tiers ?? [])];
  const rates = all.map(({ inputTokensAbove: above, input, output, cacheRead, cacheWrite }) => ({
    above,
    input,
    output,
    cache_read: cacheRead,
    cache_write: cacheWrite,
  }));
  return { url: baseUrl, model: id, rates };
}

export function piUsage(model: Model<Api>, request: Spent): Usage {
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
  const note = [
    `tier=${request.tier}`,
    `predicted_read=${request.predicted_read ?? "unknown"}`,
    `reported_read=${request.usage?.cache_read ?? "unknown"}`,
    `forked=${request.forked}`,
  ].join(" ");
  pi.appendUsage({ kind: "aside", ...usageEntry(model, request), note });
}

/** `spent` may name another route or model than the one that was asked. */
export function usageEntry(model: Model<Api>, spent: Spent) {
  const usage = piUsage(model, spent);
  return { provider: spent.route ?? model.provider, model: spent.model ?? model.id, usage };
}
