/** A request that a host's own client builds, and that the gateway keeps for a minute instead of sending it. */

import { randomBytes } from "node:crypto";
import { HOST_REQUEST, labelled, SESSION } from "./redirect.ts";

const KEPT = 202;

export class HostRequest {
  readonly #ticket = randomBytes(16).toString("hex");
  readonly labels: Record<string, string>;
  /** For the host's client to use. */
  readonly fetch: typeof fetch;
  #kept = false;
  /** Hosts' clients report every failure of `fetch` as a connection error. */
  #failure: string | undefined;

  constructor(session: string, redirected: typeof fetch) {
    this.labels = { [SESSION]: session, [HOST_REQUEST]: this.#ticket };
    this.fetch = (input, init) =>
      this.watch(redirected(input, labelled(init, this.labels)), ({ status }) => status);
  }

  /** Notes how an attempt to hand it over has ended. */
  async watch<T>(attempt: Promise<T>, status: (reply: T) => number | undefined): Promise<T> {
    const reply = await attempt.catch((error: Error) => {
      this.#failure = error.message;
      throw error;
    });
    this.#kept = status(reply) === KEPT;
    return reply;
  }

  /** Once the client has ended, with `error` if it reported one. Throws why the gateway did not get the request. */
  ticket(error: string | undefined): string {
    if (!this.#kept)
      throw new Error(this.#failure ?? error ?? "the provider's adapter went round the gateway");
    return this.#ticket;
  }
}
