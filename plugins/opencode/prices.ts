/** A model in OpenCode's catalogue. */

import type { Rates } from "../shared/api.ts";
import type { Priced } from "../shared/prices.ts";

const OPENING = 1024;

interface Cost {
  input: number;
  output: number;
  cache?: { read: number; write: number };
}

export interface Model {
  providerID: string;
  /** `id` is the name that it has on the wire. */
  api?: { id: string };
  limit?: { context: number };
  cost?: Cost & { tiers?: (Cost & { tier: { size: number } })[]; experimentalOver200K?: Cost };
}

/** The one of `models` that a request to `url` names: in its path, or in the field that OpenCode's libraries write first. */
export function pricedFor(models: Model[], url: string, body: unknown): Priced | undefined {
  const [opening, path] = [typeof body === "string" ? body.slice(0, OPENING) : "", new URL(url).pathname];
  const isNamed = (id: string): boolean =>
    opening.includes(`"model":${JSON.stringify(id)}`) ||
    path.includes(`/models/${id}:`) ||
    path.includes(`/model/${encodeURIComponent(id)}/`);
  const model = models.find(({ api }) => api && isNamed(api.id));
  return model?.api && { url, model: model.api.id, rates: ratesOf(model) };
}

function ratesOf({ cost }: Model): Rates[] {
  const rates = (above: number, { input, output, cache }: Cost): Rates => ({
    above,
    input,
    output,
    cache_read: cache?.read ?? 0,
    cache_write: cache?.write ?? 0,
  });
  if (!cost) return [];
  const long = cost.experimentalOver200K ? [rates(200_000, cost.experimentalOver200K)] : [];
  return [rates(0, cost), ...(cost.tiers?.length ? cost.tiers.map((it) => rates(it.tier.size, it)) : long)];
}
