/** The switch, and DSH's attachments to the gateway: one for each directory, since one DSH serves many. */

import type { HostSettings } from "../shared/api.ts";
import { call, type Endpoint, read } from "../shared/control.ts";
import { inert, oneLine } from "../shared/display.ts";
import { Gateway } from "../shared/gateway.ts";
import type { Context, Session, Target } from "./host.ts";
import { userMessage } from "./messages.ts";
import { Permissions } from "./permissions.ts";
import { Wire } from "./wire.ts";

/** A model of unknown size is taken to be this large. */
const WINDOW = 128_000;

interface Switch {
  get(): { enabled: boolean };
  update(value: { enabled: boolean }): Promise<void>;
}

export interface Reached {
  gateway: Gateway;
  endpoint: Endpoint;
  settings: HostSettings;
}

export class Link {
  readonly ctx: Context;
  readonly wire: Wire;
  readonly switch: Switch;
  readonly #gateways = new Map<string, Gateway>();
  readonly #permissions: Permissions;
  readonly #told = new Set<string>();
  #reporting: Promise<unknown> | undefined;

  constructor(ctx: Context, setting: Switch) {
    this.ctx = ctx;
    this.wire = new Wire(ctx);
    this.switch = setting;
    this.#permissions = new Permissions(ctx);
    ctx.effect(() => () => this.detach());
  }

  /** Nothing while switched off. */
  async gateway(session: Session): Promise<Gateway | undefined> {
    if (!this.switch.get().enabled) return void this.detach();
    const directory = directoryOf(session);
    const gateway = this.#gateways.get(directory) ?? this.#attach(directory);
    await Promise.all([gateway.ready(), this.#reporting]);
    await this.#permissions.offer(session, gateway);
    return gateway;
  }

  /** Offers the hooks of every open session. The gateway may know one from before, and be asked ahead of its next request. */
  offerHooks(agents = this.ctx.agents.list()): void {
    for (const { session } of agents) void this.gateway(session);
  }

  /** Nothing while switched off, or while the gateway is out of reach. */
  async reach(session: Session): Promise<Reached | undefined> {
    const gateway = await this.gateway(session);
    const endpoint = gateway?.endpoint;
    const settings = endpoint && (await read<HostSettings>(endpoint, "/settings").catch(() => undefined));
    return settings && { gateway, endpoint, settings };
  }

  async require(session: Session): Promise<Reached> {
    const reached = await this.reach(session);
    if (reached) return reached;
    throw new Error(
      this.switch.get().enabled
        ? "the gateway is not running; start it with `sidewire start`"
        : "sidewire is switched off; use /sidewire on",
    );
  }

  /** The wire would show it only with the next request. That request waits, or it would be dropped too. */
  reportCompacted(session: Session): void {
    const endpoint = this.#gateways.get(directoryOf(session))?.endpoint;
    const report =
      endpoint &&
      call(endpoint, "/sessions", { session: session.id, kind: "compacted" }).catch((error: Error) =>
        this.warn(`asides may be out of date until the next prompt: ${error.message}`),
      );
    this.#reporting = Promise.all([this.#reporting, report]).then(() => undefined);
  }

  async window({ provider, model }: Target): Promise<number> {
    const info = await this.ctx.llm.resolveModelInfo(provider, model).catch(() => undefined);
    return info?.context?.contextWindow ?? WINDOW;
  }

  warn(message: string): void {
    console.error(`sidewire: ${oneLine(message)}`);
  }

  warnOnce(message: string): void {
    if (!this.#told.has(message)) this.warn(message);
    this.#told.add(message);
  }

  detach(): void {
    for (const gateway of this.#gateways.values()) gateway.close();
    this.#gateways.clear();
    this.#permissions.close();
  }

  /** The session's agent gets an aside that was sent back before its next step. */
  deliver(session: string, text: string): void {
    this.ctx.agents.get(session)?.inject(userMessage(inert(text)));
  }

  #attach(directory: string): Gateway {
    const gateway = new Gateway("dsh", directory, (message) => console.error(oneLine(message)));
    gateway.onAttach = () => this.#permissions.renew(gateway);
    gateway.onSendBack = ({ session, text }) => this.deliver(session, text);
    this.#gateways.set(directory, gateway);
    return gateway;
  }
}

function directoryOf(session: Session): string {
  return session.header.cwd ?? process.cwd();
}
