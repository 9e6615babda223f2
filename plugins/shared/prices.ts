/** Passes the prices in a host's own catalogue on to the gateway, for models that its tables lack. */

import type { AgentPrice, Rates } from "./api.ts";
import { type Endpoint, patiently } from "./connection.ts";
import { call } from "./control.ts";

/** A model in a host's catalogue. */
export interface Priced {
  /** Its base URL, or that of a request to it. */
  url: string;
  model: string;
  rates: Rates[];
}

export class PriceOffers {
  readonly #agent: string;
  /** The gateway stores them, so each is made once. */
  readonly #made = new Set<string>();

  constructor(agent: string) {
    this.#agent = agent;
  }

  /** It never fails: a request without a price still goes. */
  async make(endpoint: Endpoint | undefined, { url, model, rates }: Priced): Promise<void> {
    const parsed = URL.parse(url);
    if (!endpoint || !parsed || !rates.some(({ input, output }) => input || output)) return;
    const price: AgentPrice = { agent: this.#agent, url: parsed.origin + parsed.pathname, model, rates };
    const key = JSON.stringify(price);
    if (this.#made.has(key)) return;
    this.#made.add(key);
    await patiently(call(endpoint, "/prices", price).catch(() => {}));
  }
}
