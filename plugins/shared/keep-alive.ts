/**
 * Keeps the socket of one model request for the next, in Node.
 *
 * The gateway has proved itself on it, but may since have got stuck, and would send a request that it finds when it
 * wakes. So the socket is used only after the gateway has answered on another.
 */

import type { Socket } from "node:net";
import { connect, type Endpoint, ping, Stuck } from "./connection.ts";

/** The part of undici's `Agent` that is used here. */
export interface Agent {
  dispatch(...call: unknown[]): boolean;
  /** Once its requests have ended. */
  close(): Promise<void>;
}

export class KeepAlive {
  #kept: { key: string; agent: Agent } | undefined;
  #control: Socket | undefined;

  /** The agent that was kept under `key`, if the gateway answers. Throws if that is stuck. */
  async take(key: string, endpoint: Endpoint): Promise<Agent | undefined> {
    if (this.#kept?.key !== key) return undefined;
    let [{ agent }, control] = [this.#kept, this.#control];
    [this.#kept, this.#control] = [undefined, undefined];
    try {
      control ??= await connect(endpoint);
      await ping(control.ref(), endpoint);
      this.#replaceControl(control.unref());
      return agent;
    } catch (error) {
      control?.destroy();
      release(agent);
      if (error instanceof Stuck) throw error;
      return undefined;
    }
  }

  /** `key` holds all that the agent's sockets have told the gateway. */
  keep(key: string, agent: Agent): void {
    release(this.#kept?.agent);
    this.#kept = { key, agent };
  }

  close(): void {
    release(this.#kept?.agent);
    this.#kept = undefined;
    this.#replaceControl(undefined);
  }

  #replaceControl(control: Socket | undefined): void {
    this.#control?.destroy();
    this.#control = control;
  }
}

export function release(agent: Agent | undefined): void {
  agent?.close().catch(() => {});
}
