/**
 * The attachment to the gateway that a host's sessions in one directory share.
 *
 * A gateway that dies is started again at once; one that the user stopped never is. Without a gateway the host goes
 * direct, and the user is told once, and again at the end if that was not on standard error.
 */

import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Attach, LaunchEvent, Redirect } from "./api.ts";
import { connect, type Endpoint, patiently } from "./connection.ts";
import { type Events, read, sidewire, subscribe } from "./control.ts";
import { forbidDirect, fork } from "./fork.ts";
import type { Host } from "./host.ts";
import { KeepAlive } from "./keep-alive.ts";
import { HookOffer } from "./permissions.ts";
import { type Priced, PriceOffers } from "./prices.ts";
import type { Dial } from "./transport.ts";
import { storeUnseen } from "./unseen.ts";

/** The least time between two starts, should the gateway keep dying. */
const PAUSE_MS = 200;

export class Gateway {
  readonly keepAlive = new KeepAlive();
  readonly #launch: Attach;
  readonly #voice: Pick<Host, "notify" | "sayAtExit">;
  readonly #prices: PriceOffers;
  readonly #told = new Set<string>();
  readonly #unseen = new Set<string>();
  readonly #sessions = new Map<string, { host: Host; offer: HookOffer | undefined }>();
  #redirects: Redirect[] = [];
  #endpoint: Endpoint | undefined;
  #events: Events<LaunchEvent> | undefined;
  #attaching: Promise<void>;
  #rejoining: Promise<void> | undefined;
  #closed = false;
  /** Why there was no attachment, the last time that there was none. */
  #absence = "it is not running";

  constructor(launch: Omit<Attach, "id">, voice: Pick<Host, "notify" | "sayAtExit">) {
    const id = fork?.ticket ?? randomBytes(8).toString("hex");
    this.#launch = { ...launch, id, pid: process.pid, fork: Boolean(fork) };
    this.#voice = voice;
    this.#prices = new PriceOffers(launch.agent);
    this.#attaching = Promise.all([this.#attach(() => sidewire("start")), this.learnRedirects()]).then(
      () => {},
    );
  }

  /** Waits for the attachment. Without one, it looks for a gateway that the user has started since. */
  async ready(): Promise<void> {
    await this.#attaching;
    if (!this.#events) {
      this.#rejoining ??= this.#rejoin().finally(() => (this.#rejoining = undefined));
      // A gateway that is stuck must not hold up the request.
      await patiently(this.#rejoining);
    }
    if (!this.#events) await this.learnRedirects();
  }

  /** From now on the host gets its session's events. */
  join(host: Host): void {
    if (this.#closed || fork || this.#sessions.has(host.session)) return;
    this.#sessions.set(host.session, { host, offer: host.judge && new HookOffer(host) });
    void host.sentBack?.();
  }

  /** Lets the gateway consult the host about this session, whoever asks the aside. */
  async offerHooks(session: string): Promise<void> {
    await this.#sessions.get(session)?.offer?.renew(this.endpoint);
  }

  /** To call before a request to that model. */
  offerPrice(priced: Priced): Promise<void> {
    return this.#prices.make(this.endpoint, priced);
  }

  leave(session: string): void {
    this.#sessions.get(session)?.offer?.close();
    this.#sessions.delete(session);
  }

  /** Waits for an attachment that is under way, as after a restart. */
  attached(): Promise<void> {
    return this.#attaching;
  }

  /** Where the control API is, while attached. */
  get endpoint(): Endpoint | undefined {
    return this.#events && this.#endpoint;
  }

  dialler(endpoint: Endpoint, labels: Record<string, string>): Dial {
    const [launch, reader] = [this.#launch, process.versions.bun ? "opencode" : this.#launch.agent];
    return (origin, variables) =>
      connect(endpoint, { origin, launch, egress: { reader, variables }, labels });
  }

  /** If the configuration cannot be read, what was last known stays. */
  async learnRedirects(): Promise<void> {
    this.#redirects = await sidewire<Redirect[]>("internal", "redirects").catch(() => this.#redirects);
  }

  /** Where the user's configuration sends a URL, for a request that goes without the gateway. */
  redirected(url: string): string {
    const redirect = this.#redirects.find(({ from }) => url.startsWith(`${from}/`));
    return redirect ? redirect.to + url.slice(redirect.from.length) : url;
  }

  /** A model request has gone round the gateway. Without a reason, it is that there was none. */
  goDirect(reason = this.#absence): void {
    if (this.#closed) return;
    this.#tell(reason);
    this.#keep(reason, `${this.#launch.agent} went direct, unrecorded: ${reason}`);
  }

  /** A model request has no figures, though the session's turns still pass the gateway. */
  noteUnread(reason: string): void {
    if (this.#closed || fork || this.#unseen.has(reason)) return;
    const notice = `figures of ${this.#launch.agent} are missing: ${reason}`;
    this.#voice.notify(`sidewire: ${notice}`);
    this.#keep(reason, notice);
  }

  /** Lets the gateway finish with the last replies, so that all it has to say of them arrives. It answers only then. */
  async catchUp(): Promise<void> {
    const answer = this.endpoint && read(this.endpoint, "/quota").catch(() => {});
    await Promise.race([answer, sleep(PAUSE_MS, undefined, { ref: false })]);
  }

  close(): void {
    this.#closed = true;
    this.#events?.close();
    this.keepAlive.close();
    for (const session of this.#sessions.keys()) this.leave(session);
  }

  /** For `doctor`, and for the end. */
  #keep(reason: string, notice: string): void {
    if (this.#unseen.has(reason)) return;
    this.#unseen.add(reason);
    storeUnseen(this.#launch.agent, reason);
    this.#voice.sayAtExit?.(`sidewire: ${notice}`);
  }

  #lose(reason: string): void {
    this.#absence = reason;
    if (!this.#closed) this.#tell(reason);
  }

  #tell(reason: string): void {
    forbidDirect(reason);
    if (this.#told.has(reason)) return;
    this.#told.add(reason);
    this.#voice.notify(`sidewire: ${this.#launch.agent} runs without the gateway: ${reason}`);
  }

  /** It may have been too stuck to say that the user stopped it. */
  #revive(): Promise<Endpoint> {
    return sidewire("internal", "revive");
  }

  /** `status` starts nothing, and succeeds only if the port is still our gateway's. */
  async #rejoin(): Promise<void> {
    const status = await sidewire<{ url: string }>("status").catch(() => undefined);
    if (!status) return;
    const known = this.#endpoint;
    await this.#attach(async () => (known?.url === status.url ? known : this.#revive()));
  }

  async #attach(find: () => Promise<Endpoint>): Promise<void> {
    try {
      this.#endpoint = await find();
      const attach: Attach = { ...this.#launch, arguments: process.argv.slice(2) };
      const events = await subscribe<LaunchEvent>(this.#endpoint, "/launches", attach);
      if ((await events.next())?.type !== "attached" || this.#closed) {
        events.close();
        throw new Error("it was stopped");
      }
      events.unref();
      this.#events = events;
      void this.#watch(events);
      // A new gateway knows nothing of the host, and may have been sent an aside for it meanwhile.
      for (const { host } of this.#sessions.values()) void host.sentBack?.();
      await Promise.all([...this.#sessions.keys()].map((session) => this.offerHooks(session)));
    } catch (error) {
      this.#lose((error as Error).message);
    }
  }

  async #watch(events: Events<LaunchEvent>): Promise<void> {
    const earliest = Date.now() + PAUSE_MS;
    let event = await events.next();
    for (; event && event.type !== "stopping"; event = await events.next()) {
      const host = "session" in event ? this.#sessions.get(event.session ?? "")?.host : undefined;
      if (event.type === "send_back") void host?.sentBack?.();
      if (event.type === "miss") host?.showMiss?.(`sidewire: ${event.text}`);
      if (event.type === "unread") this.noteUnread(event.reason);
      if (event.type === "notice" && !this.#closed) this.#voice.notify(`sidewire: ${event.text}`);
    }
    events.close();
    this.#events = undefined;
    this.keepAlive.close();
    if (event) {
      this.#lose("it was stopped");
    } else if (!this.#closed) {
      const pause = sleep(Math.max(0, earliest - Date.now()));
      this.#attaching = pause.then(() => this.#attach(() => this.#revive()));
    }
  }
}
