/** An aside's permission checks, which go to the host's hooks or to the user. */

import type { Decision, HookCheck, Permission, Verdict } from "./api.ts";
import type { Endpoint } from "./connection.ts";
import { call, type Events, subscribe } from "./control.ts";
import { choices, oneLine } from "./display.ts";
import type { Host, Judgement } from "./host.ts";

/** Asks the user with a host's list, which gives the labels that were picked. No answer is a no. */
export async function askUser(
  permission: Permission,
  pick: (text: string, labels: string[]) => Promise<(string | undefined)[]>,
): Promise<Verdict> {
  const offered = choices(permission);
  const labels = offered.map(({ label }) => label);
  const picked = await pick(oneLine(permission.text), labels);
  return offered.find(({ label }) => picked.includes(label))?.verdict ?? "deny";
}

/** A decision that comes too late is no fault: the aside has gone on without it, and its events say how. */
export async function decide(endpoint: Endpoint, decision: Decision): Promise<void> {
  await call(endpoint, "/asides/decisions", decision).catch(() => undefined);
}

/** Lets the gateway put the reads of one session's asides to the host. */
export class HookOffer {
  readonly #host: Host;
  readonly #closed = new AbortController();
  #checks: Promise<Events<HookCheck> | undefined> | undefined;
  #endpoint: Endpoint | undefined;

  constructor(host: Host) {
    this.#host = host;
  }

  /** To call on each attachment, and before each request in case the offer has lapsed. It never throws. */
  async renew(endpoint: Endpoint | undefined): Promise<void> {
    if (!endpoint || this.#closed.signal.aborted) return;
    // The end of the old gateway's stream may not have been noticed yet.
    if (!this.#checks || endpoint !== this.#endpoint) {
      void this.#checks?.then((checks) => checks?.close());
      this.#endpoint = endpoint;
      const offer = { session: this.#host.session };
      this.#checks = subscribe<HookCheck>(endpoint, "/asides/hooks", offer).catch(() => undefined);
      void this.#checks.then((checks) => this.#serve(endpoint, checks));
    }
    await this.#checks;
  }

  close(): void {
    this.#closed.abort();
    void this.#checks?.then((checks) => checks?.close());
  }

  async #serve(endpoint: Endpoint, checks: Events<HookCheck> | undefined): Promise<void> {
    checks?.unref();
    for (let check = await checks?.next(); check; check = await checks?.next()) {
      void this.#answer(endpoint, check);
    }
    checks?.close();
    if (endpoint === this.#endpoint) this.#checks = undefined;
  }

  async #answer(endpoint: Endpoint, { id, name, input }: HookCheck): Promise<void> {
    let judgement: Judgement | undefined;
    try {
      judgement = await this.#host.judge?.({ id, name, arguments: JSON.parse(input) }, this.#closed.signal);
    } catch (error) {
      // Hosts refuse a call whose hook throws.
      judgement = { verdict: "deny", reason: error instanceof Error ? error.message : String(error) };
    }
    await decide(endpoint, { id, verdict: "ask", ...judgement });
  }
}
