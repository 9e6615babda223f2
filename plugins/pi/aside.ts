/** One aside: its questions go to the gateway, each with a loan. If the gateway is out of reach, Pi answers alone. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Permission, Verdict } from "../shared/api.ts";
import { call, type Endpoint, type Events, subscribe } from "../shared/control.ts";
import { type AskEvent, Discussion, decide, framed } from "../shared/discussion.ts";
import { frame, markdown } from "../shared/display.ts";
import type { Gateway } from "../shared/gateway.ts";
import { type Branch, userMessage } from "./branch.ts";
import { Direct } from "./direct.ts";
import { listeners, REBUILD_HOOKS, REQUEST_HOOKS } from "./hooks.ts";
import { lend } from "./loan.ts";
import { recordUsage } from "./usage.ts";

/** One Pi session and its attachment to the gateway. */
export interface Host {
  pi: ExtensionAPI;
  ctx: ExtensionContext;
  session: string;
  gateway: Gateway;
  branch(ctx: ExtensionContext, before?: string): Branch;
}

/** What an aside needs of the place where the user meets it. */
interface Stage {
  changed(): void;
  /** The gateway is about to get a question. */
  attached(): Promise<void>;
  /** The aside waits for `decide`, until `signal` says that it no longer does. */
  asks(permission: Permission, signal: AbortSignal): void;
}

interface Submitted {
  endpoint: Endpoint;
  events: Events<AskEvent>;
}

export class Aside {
  readonly discussion = new Discussion();
  readonly #host: Host;
  readonly #branch: Branch;
  readonly #stage: Stage;
  /** Known once the gateway has answered, and so holds a fork for follow-ups. */
  #id: string | undefined;
  #direct: Direct | undefined;
  #stop = new AbortController();
  #abandoned = false;
  #asking: { over: AbortController; decide(verdict: Verdict): void } | undefined;

  constructor(host: Host, stage: Stage) {
    this.#host = host;
    this.#branch = host.branch(host.ctx);
    this.#stage = stage;
  }

  /** Resolves when the question is over. A failure ends up in the discussion. */
  async ask(question: string, quick: boolean): Promise<void> {
    this.#stop = new AbortController();
    this.discussion.begin(question);
    this.#stage.changed();
    try {
      const submitted = this.#direct ? undefined : await this.#submit(question, quick);
      if (submitted) await this.#follow(submitted);
      else await this.#direct?.ask(question, this.#stop.signal, (event) => this.#apply(event));
    } catch (error) {
      this.#apply({ type: "failed", message: (error as Error).message });
    }
  }

  stop(): void {
    this.#stop.abort(new Error("stopped before it was sent"));
  }

  /** The user's answer to the permission that it waits for, if any. */
  decide(verdict: Verdict): void {
    this.#asking?.decide(verdict);
  }

  /** From now on nothing is written or drawn, since Pi has moved on to another session. */
  abandon(): void {
    this.#abandoned = true;
  }

  /** The discussion as the agent gets it. */
  async framed(): Promise<string> {
    const { endpoint } = this.#host.gateway;
    if (endpoint && this.#id && !this.#direct) {
      // A gateway that has restarted no longer knows the aside.
      const text = await framed(endpoint, this.#id).catch(() => undefined);
      if (text) return text;
    }
    return frame(this.discussion.rounds);
  }

  /** If the gateway does not take the question, this aside is Pi's to answer from here on. */
  async #submit(question: string, quick: boolean): Promise<Submitted | undefined> {
    const { ctx, gateway, session } = this.#host;
    const { model, context, options } = this.#branch;
    const { signal } = this.#stop;
    const filters = listeners(ctx, REBUILD_HOOKS);
    try {
      await gateway.ready();
      const { endpoint } = gateway;
      if (!endpoint) throw new Error("the gateway is not running");
      await this.#stage.attached();
      // Of a follow-up's loan, only the credentials count.
      const base = this.#id ? { messages: [] } : context;
      const lent = { ...base, messages: [...base.messages, userMessage(question)] };
      const loan = await lend(ctx, model, lent, { ...options, signal });
      signal.throwIfAborted();
      const ask = { question, quick, loan, session, directory: ctx.cwd, aside: this.#id };
      const terms = {
        interactive: true,
        unfiltered_by: listeners(ctx, REQUEST_HOOKS),
        rebuilt_unfiltered_by: filters,
      };
      return { endpoint, events: await subscribe<AskEvent>(endpoint, "/asides", { ...ask, ...terms }) };
    } catch (error) {
      signal.throwIfAborted();
      const { message: reason } = error as Error;
      if (filters) await this.#permitUnfiltered(filters, reason);
      const earlier = markdown(this.discussion.rounds.slice(0, -1)).trim();
      this.#direct = new Direct(ctx.modelRegistry, this.#branch, reason, earlier);
      return undefined;
    }
  }

  /** Throws unless the user says yes. */
  async #permitUnfiltered(filters: string, reason: string): Promise<void> {
    const { signal } = this.#stop;
    const text = `Send this aside? It has the session's history without the changes that ${filters} would make to a request, because ${reason}.`;
    const verdict = await new Promise<Verdict>((resolve) => {
      signal.addEventListener("abort", () => resolve("deny"));
      this.#wait({ id: "", text, repeats: false }, resolve);
    });
    this.#apply({ type: "decided" });
    if (verdict !== "allow") throw new Error("the aside was not sent: you did not allow it");
  }

  #wait(permission: Permission, decide: (verdict: Verdict) => void): void {
    this.#apply({ type: "permission", ...permission });
    this.#asking = { over: new AbortController(), decide };
    if (this.#abandoned) decide("deny");
    else this.#stage.asks(permission, this.#asking.over.signal);
  }

  async #follow({ endpoint, events }: Submitted): Promise<void> {
    const { signal } = this.#stop;
    try {
      for (let event = await events.next(); event; event = await events.next()) {
        if (event.type === "question") {
          const path = `/asides/stop?aside=${encodeURIComponent(event.aside)}`;
          // Leaving stops the reply too, but loses its usage.
          const stop = () => void call(endpoint, path).catch(() => events.close());
          if (signal.aborted) stop();
          else signal.addEventListener("abort", stop);
        }
        if (event.type === "done") this.#id = event.answer.aside;
        if (event.type === "permission") {
          const { id } = event;
          this.#wait(event, (verdict) => void decide(endpoint, { id, verdict }));
        } else {
          this.#apply(event);
        }
        if (!this.discussion.replying) return;
      }
      throw new Error("lost contact with the gateway");
    } finally {
      events.close();
    }
  }

  #apply(event: AskEvent): void {
    this.#asking?.over.abort();
    this.#asking = undefined;
    if (this.#abandoned) return;
    if (event.type === "request") recordUsage(this.#host.pi, this.#branch.model, event);
    this.discussion.apply(event);
    this.#stage.changed();
  }
}
