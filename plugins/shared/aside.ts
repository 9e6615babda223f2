/** One aside: its questions go to the gateway, each with a host request or by the host's own process. Failing that, a host may answer alone. */

import { setTimeout as sleep } from "node:timers/promises";
import type { Permission, SentBack, Verdict } from "./api.ts";
import type { Endpoint } from "./connection.ts";
import { call, type Events, LOST_CONTACT, subscribe } from "./control.ts";
import { type AskEvent, Discussion, type Round } from "./discussion.ts";
import { frame, inert, markdown } from "./display.ts";
import { startFork } from "./fork.ts";
import type { Answerer, Fork } from "./host.ts";
import { type Link, NOT_RUNNING } from "./link.ts";
import { decide } from "./permissions.ts";
import { SIGNED } from "./redirect.ts";

/** How long the end of a session waits for a stopped reply to report its usage. */
const PARTING_MS = 2000;

/** Where the user meets an aside. */
interface View {
  changed?(): void;
  /** The aside waits for `decide`, until `over`. If this returns a promise, its later events wait for that. */
  asks(permission: Permission, over: AbortSignal): Promise<void> | void;
  /** Drops the reply at once, where `stop` waits for its usage. */
  dismissed?: AbortSignal;
}

export class Aside {
  readonly discussion = new Discussion();
  readonly #link: Link;
  readonly #view: View;
  #fork: Fork;
  /** Known once the gateway has answered, and so holds a fork for follow-ups. */
  #id: string | undefined;
  #alone: { answerer: Answerer; reason: string } | undefined;
  #stop = new AbortController();
  #replying: Promise<unknown> | undefined;
  #abandoned = false;
  #asking: { over: AbortController; decide(verdict: Verdict): void } | undefined;

  constructor(link: Link, view: View) {
    this.#link = link;
    this.#fork = link.capability("fork")();
    this.#view = view;
  }

  /**
   * Resolves when the gateway has answered or failed. Any other failure is thrown, besides being in the discussion.
   * With `refork`, the discussion goes on from the agent's newest turn.
   */
  async ask(question: string, quick = false, refork = false): Promise<Round> {
    this.#stop = new AbortController();
    const round = this.discussion.begin(question, refork);
    this.#view.changed?.();
    const answering = this.#answer(round, quick);
    this.#replying = answering.catch(({ message }: Error) => this.#apply({ type: "failed", message }));
    await answering;
    return round;
  }

  stop(): void {
    this.#stop.abort(new Error("stopped before it was sent"));
  }

  /** The user's answer to the permission that it waits for, if any. */
  decide(verdict: Verdict): void {
    this.#asking?.decide(verdict);
  }

  /** Stops the reply, and says whether it ended in time. Afterwards the host has moved on, and is told nothing. */
  async close(): Promise<boolean> {
    this.stop();
    await Promise.race([this.#replying, sleep(PARTING_MS, undefined, { ref: false })]);
    this.#abandoned = true;
    return !this.discussion.replying;
  }

  async sendBack(): Promise<void> {
    if (this.discussion.replying) throw new Error("wait for the reply, or stop it first");
    const path = `/asides/send-back?aside=${encodeURIComponent(this.#id ?? "")}`;
    let sent: SentBack | undefined;
    try {
      const endpoint = this.#id && !this.#alone ? await this.#link.require() : undefined;
      sent = endpoint && (await call<SentBack>(endpoint, path));
    } catch (error) {
      // A gateway that has restarted knows only the asides that were saved.
      if (!this.#link.host.worksAlone) throw error;
    }
    if (sent?.delivered) await this.#link.host.sentBack?.();
    else this.#link.capability("deliver")(inert(frame(this.discussion.rounds)));
  }

  async #answer(round: Round, quick: boolean): Promise<void> {
    const signal = AbortSignal.any([this.#stop.signal, this.#view.dismissed ?? []].flat());
    if (round.reforked) {
      this.#fork = this.#link.capability("fork")();
      // The gateway lacks the rounds that the host has answered.
      if (this.#alone) await this.#goAlone(this.#alone.reason);
    }
    const submitted = this.#alone ? undefined : await this.#submit(round, quick, signal);
    if (submitted) await this.#follow(submitted.endpoint, submitted.events);
    else await this.#alone?.answerer.ask(round.question, signal, (event) => this.#apply(event));
  }

  /** If the gateway does not take the question, this aside is the host's to answer from here on. */
  async #submit({ question, reforked: refork }: Round, quick: boolean, signal: AbortSignal) {
    const { session, directory } = this.#link.host;
    const filters = this.#fork.filters?.();
    try {
      const endpoint = await this.#link.require();
      if (!endpoint) throw new Error(NOT_RUNNING);
      const ticket = await this.#fork.hostRequest(question, signal).catch((error: Error) => {
        if (error.message !== SIGNED || !this.#fork.hasProcess) throw error;
        return undefined;
      });
      signal.throwIfAborted();
      const ask = {
        question,
        quick,
        refork,
        loan: ticket,
        can_fork: !ticket,
        session,
        directory,
        aside: this.#id,
        interactive: true,
      };
      const events = await subscribe<AskEvent>(endpoint, "/asides", { ...ask, ...filters });
      return { endpoint, events: ticket ? events : await withProcess(events) };
    } catch (error) {
      if (!this.#fork.answerAlone) throw error;
      signal.throwIfAborted();
      await this.#goAlone((error as Error).message);
      return undefined;
    }
  }

  async #goAlone(reason: string): Promise<void> {
    const filters = this.#fork.filters?.().rebuilt_unfiltered_by;
    if (filters) await this.#permitUnfiltered(filters, reason);
    const answerer = this.#fork.answerAlone?.(reason, markdown(this.discussion.rounds.slice(0, -1)).trim());
    this.#alone = answerer && { answerer, reason };
  }

  /** Throws unless the user says yes. */
  async #permitUnfiltered(filters: string, reason: string): Promise<void> {
    const { signal } = this.#stop;
    const text = `Send this aside? It has the session's history without the changes that ${filters} would make to a request, because ${reason}.`;
    const verdict = await new Promise<Verdict>((resolve) => {
      signal.addEventListener("abort", () => resolve("deny"));
      void this.#wait({ id: "", text, repeats: false }, resolve);
    });
    this.#apply({ type: "decided" });
    if (verdict !== "allow") throw new Error("the aside was not sent: you did not allow it");
  }

  async #wait(permission: Permission, decide: (verdict: Verdict) => void): Promise<void> {
    this.#apply({ type: "permission", ...permission });
    this.#asking = { over: new AbortController(), decide };
    if (this.#abandoned) decide("deny");
    else await this.#view.asks(permission, this.#asking.over.signal);
  }

  async #follow(endpoint: Endpoint, events: Events<AskEvent>): Promise<void> {
    const [{ signal }, { dismissed }] = [this.#stop, this.#view];
    dismissed?.addEventListener("abort", events.close);
    try {
      while (this.discussion.replying) {
        dismissed?.throwIfAborted();
        const event = (await events.next()) ?? { type: "failed", message: LOST_CONTACT };
        if (event.type === "question") {
          const path = `/asides/stop?aside=${encodeURIComponent(event.aside)}`;
          // Leaving stops the reply too, but loses its usage.
          const stop = () => void call(endpoint, path).catch(() => events.close());
          if (signal.aborted) stop();
          else signal.addEventListener("abort", stop);
        }
        if (event.type === "done") this.#id = event.answer.aside;
        if (event.type !== "permission") this.#apply(event);
        else await this.#wait(event, (verdict) => void decide(endpoint, { id: event.id, verdict }));
      }
    } finally {
      dismissed?.removeEventListener("abort", events.close);
      events.close();
    }
  }

  #apply(event: AskEvent): void {
    this.#asking?.over.abort();
    this.#asking = undefined;
    if (event.type === "request" && !this.#abandoned) this.#fork.recordUsage?.(event);
    this.discussion.apply(event);
    if (!this.#abandoned) this.#view.changed?.();
  }
}

/** The same events, once the process that the first one asks for has started. Throws if it asks for none. */
async function withProcess(events: Events<AskEvent>): Promise<Events<AskEvent>> {
  const unread = [await events.next()];
  try {
    const [first] = unread;
    if (first?.type !== "question" || !first.fork) throw new Error(SIGNED);
    await startFork(first.fork);
  } catch (error) {
    events.close();
    throw error;
  }
  return { ...events, next: async () => unread.shift() ?? events.next() };
}
