/** One session's link to the gateway, through which each feature reaches both the gateway and the host. */

import type { HostSettings, SessionEventKind } from "./api.ts";
import type { Attachments } from "./attachments.ts";
import type { Endpoint } from "./connection.ts";
import { call, read, sidewire } from "./control.ts";
import { inert, oneLine } from "./display.ts";
import { fork } from "./fork.ts";
import type { Gateway } from "./gateway.ts";
import type { Host } from "./host.ts";

export const NOT_RUNNING = "the gateway is not running";
const SWITCHED_OFF = "sidewire is switched off; use /sidewire on";

export class Link {
  readonly host: Host;
  readonly #attachments: Attachments;

  constructor(attachments: Attachments, host: Host) {
    this.host = host;
    this.#attachments = attachments;
  }

  /** The same link, for a host that does these things otherwise. */
  with(changes: Partial<Host>): Link {
    return new Link(this.#attachments, { ...this.host, ...changes });
  }

  /** Attaches at its first use, but never once the user has switched sidewire off. */
  get gateway(): Gateway {
    if (this.host.isEnabled?.() === false) throw new Error(SWITCHED_OFF);
    return this.#attachments.attach(this.host);
  }

  /** To call before each request. Nothing while switched off. */
  async ready(): Promise<Gateway | undefined> {
    if (this.host.isEnabled?.() === false) return void this.#attachments.detach();
    const { gateway } = this;
    gateway.join(this.host);
    // A request that overtook a report would be dropped with the history that the report is about.
    await Promise.all([gateway.ready(), this.#attachments.reporting]);
    await gateway.offerHooks(this.host.session);
    return gateway;
  }

  /** The gateway's settings. Nothing while switched off, or while it is out of reach. */
  async reach(): Promise<HostSettings | undefined> {
    const endpoint = (await this.ready())?.endpoint;
    return endpoint && read<HostSettings>(endpoint, "/settings").catch(() => undefined);
  }

  /** For a command. Without the gateway it throws, unless the host works alone. */
  async require(): Promise<Endpoint | undefined> {
    if (this.host.worksAlone) return (await this.ready())?.endpoint;
    const endpoint = (await this.reach()) && this.gateway.endpoint;
    if (endpoint) return endpoint;
    if (this.host.isEnabled?.() === false) throw new Error(SWITCHED_OFF);
    throw new Error(`${NOT_RUNNING}; start it with \`sidewire start\``);
  }

  capability<K extends keyof Host>(name: K): NonNullable<Host[K]> {
    const capability = this.host[name];
    if (!capability) throw new Error(`${this.host.name} cannot do this`);
    return capability;
  }

  /** Tells the gateway of a change that the wire would show only with the next request. */
  async report(kind: SessionEventKind): Promise<void> {
    const attachments = this.#attachments;
    const endpoint = attachments.find(this.host.directory)?.endpoint;
    if (!endpoint) return;
    const report = call(endpoint, "/sessions", { session: this.host.session, kind }).catch((error: Error) =>
      this.warn(`asides may be out of date until the next prompt: ${error.message}`),
    );
    attachments.reporting = Promise.allSettled([attachments.reporting, report]).then(() => undefined);
    await report;
  }

  /** Takes what was sent back to the session. It needs no gateway. */
  async collect(): Promise<string[]> {
    const texts = fork
      ? []
      : await sidewire<string[]>("internal", "collect", this.host.session).catch(() => []);
    return texts.map(inert);
  }

  leave(): void {
    this.#attachments.find(this.host.directory)?.leave(this.host.session);
  }

  warn(message: string): void {
    this.host.notify(`sidewire: ${oneLine(message)}`);
  }

  warnOnce(message: string): void {
    if (!this.#attachments.told.has(message)) this.warn(message);
    this.#attachments.told.add(message);
  }
}
