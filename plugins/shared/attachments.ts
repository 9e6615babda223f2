/** What the sessions of one plug-in share: an attachment for each directory, and what the user has been told. */

import { Gateway } from "./gateway.ts";
import type { Host } from "./host.ts";

export class Attachments {
  readonly told = new Set<string>();
  /** Settles when the gateway has every report of a change to a session. */
  reporting: Promise<unknown> | undefined;
  readonly #gateways = new Map<string, Gateway>();

  find(directory = process.cwd()): Gateway | undefined {
    return this.#gateways.get(directory);
  }

  attach(host: Pick<Host, "name" | "directory" | "launch" | "notify" | "sayAtExit">): Gateway {
    const { name, directory = process.cwd(), launch } = host;
    const gateway =
      this.find(directory) ?? new Gateway({ ...launch, agent: name.toLowerCase(), directory }, host);
    this.#gateways.set(directory, gateway);
    return gateway;
  }

  /** Until the next `attach`. */
  detach(): void {
    for (const gateway of this.#gateways.values()) gateway.close();
    this.#gateways.clear();
  }
}
