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

  attach({ name, directory = process.cwd(), notify }: Pick<Host, "name" | "directory" | "notify">): Gateway {
    const gateway = this.find(directory) ?? new Gateway(name.toLowerCase(), directory, notify);
    this.#gateways.set(directory, gateway);
    return gateway;
  }

  /** Until the next `attach`. */
  detach(): void {
    for (const gateway of this.#gateways.values()) gateway.close();
    this.#gateways.clear();
  }
}
