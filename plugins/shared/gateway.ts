/**
 * One host's attachment to the gateway, and the gateway URLs that stand for its providers.
 *
 * A gateway that dies is started again at once; one that the user stopped never is. Nothing here throws: without a
 * gateway there is no URL, the host goes direct, and the user is told once.
 */

import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Launch, LaunchEvent, Route } from "./api.ts";
import { call, type Endpoint, type Events, sidewire, subscribe } from "./control.ts";

/** The least time between two starts, should the gateway keep dying. */
const PAUSE_MS = 200;

/** An aside that the user has sent back to one of the host's sessions. */
type SendBack = Extract<LaunchEvent, { type: "send_back" }>;

type LaunchEvents = Events<LaunchEvent>;

export class Gateway {
  onSendBack: ((event: SendBack) => void) | undefined;
  onMiss: ((event: Extract<LaunchEvent, { type: "miss" }>) => void) | undefined;
  readonly #launch: Launch;
  readonly #notify: (message: string) => void;
  readonly #told = new Set<string>();
  /** The gateway path of each registered base URL. */
  readonly #routes = new Map<string, string>();
  #endpoint: Endpoint | undefined;
  #events: LaunchEvents | undefined;
  #attaching: Promise<void>;
  #closed = false;

  constructor(agent: string, directory: string, notify: (message: string) => void) {
    this.#launch = { id: randomBytes(8).toString("hex"), agent, directory };
    this.#notify = notify;
    this.#attaching = this.#attach(() => this.#start());
  }

  /** Waits for the attachment. Without one, it looks for a gateway that the user has started since. */
  async ready(): Promise<void> {
    this.#attaching = this.#attaching.then(() => (this.#events ? undefined : this.#rejoin()));
    await this.#attaching;
  }

  /** Where the control API is, while attached. */
  get endpoint(): Endpoint | undefined {
    return this.#events && this.#endpoint;
  }

  /** Makes `locate` work for URLs under `base`. */
  async register(base: string): Promise<void> {
    await this.#attaching;
    const url = base.replace(/\/+$/, "");
    if (!this.#events || !this.#endpoint || this.#routes.has(url)) return;
    try {
      this.#routes.set(url, (await call<Route>(this.#endpoint, "/routes", { url })).path);
    } catch (error) {
      this.goDirect((error as Error).message);
    }
  }

  /** The gateway URL that stands for `url`, if there is one now. */
  locate(url: string): string | undefined {
    const bases = [...this.#routes.keys()].filter((base) => url.startsWith(`${base}/`));
    const base = bases.sort((a, b) => b.length - a.length)[0];
    if (!this.#events || !this.#endpoint || !base) return undefined;
    return `${this.#endpoint.url}/@${this.#launch.id}${this.#routes.get(base)}${url.slice(base.length)}`;
  }

  /** Tells the user, once for each reason, that requests do not pass through the gateway. */
  goDirect(reason: string): void {
    if (this.#closed || this.#told.has(reason)) return;
    this.#told.add(reason);
    this.#notify(`sidewire: ${this.#launch.agent} runs without the gateway: ${reason}`);
  }

  close(): void {
    this.#closed = true;
    this.#events?.close();
  }

  async #start(): Promise<Endpoint> {
    return (await sidewire("start")) as Endpoint;
  }

  /** `status` starts nothing, and succeeds only if the port is still our gateway's. */
  async #rejoin(): Promise<void> {
    const status = (await sidewire("status").catch(() => undefined)) as { url: string } | undefined;
    if (!status) return;
    const known = this.#endpoint;
    await this.#attach(async () => (known?.url === status.url ? known : this.#start()));
  }

  async #attach(find: () => Promise<Endpoint>): Promise<void> {
    try {
      this.#endpoint = await find();
      const events: LaunchEvents = await subscribe(this.#endpoint, "/launches", this.#launch);
      if ((await events.next())?.type !== "attached" || this.#closed) {
        events.close();
        throw new Error("it was stopped");
      }
      events.unref();
      this.#events = events;
      void this.#watch(events);
    } catch (error) {
      this.goDirect((error as Error).message);
    }
  }

  async #watch(events: LaunchEvents): Promise<void> {
    const earliest = Date.now() + PAUSE_MS;
    let event = await events.next();
    for (; event && event.type !== "stopping"; event = await events.next()) {
      if (event.type === "send_back" && !this.#closed) this.onSendBack?.(event);
      if (event.type === "miss" && !this.#closed) this.onMiss?.(event);
      if (event.type === "notice" && !this.#closed) this.#notify(`sidewire: ${event.text}`);
    }
    events.close();
    this.#events = undefined;
    if (event) {
      this.goDirect("it was stopped");
    } else if (!this.#closed) {
      const pause = sleep(Math.max(0, earliest - Date.now()));
      this.#attaching = pause.then(() => this.#attach(() => this.#start()));
    }
  }
}
