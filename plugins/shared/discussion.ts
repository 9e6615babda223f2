/** An aside's events as the control API sends them, folded into what a person reads, and the host's answers. */

import type * as api from "./api.ts";
import { call, type Endpoint, type Events, read, subscribe } from "./control.ts";

/** A host that answers by itself has no id for the aside or the conversation. */
export type Answer = Pick<api.Answer, "tier" | "reason" | "cacheable" | "usage" | "cost_usd" | "stopped"> &
  Partial<Pick<api.Answer, "aside" | "quick">>;

export type AskEvent = Exclude<api.AskEvent, { type: "done" }> | { type: "done"; answer: Answer };

export type Part = Extract<AskEvent, { type: "text" | "tool" }>;

/** A question and what has come of it so far. */
export interface Round {
  question: string;
  parts: Part[];
  state:
    | { is: "waiting" | "retrying" | "consulting" | "replying" }
    | { is: "asking"; permission: api.Permission }
    | { is: "done"; answer: Answer }
    | { is: "failed"; message: string };
}

export class Discussion {
  readonly rounds: Round[] = [];

  get replying(): boolean {
    const state = this.rounds.at(-1)?.state.is;
    return state !== undefined && state !== "done" && state !== "failed";
  }

  begin(question: string): Round {
    const round: Round = { question, parts: [], state: { is: "replying" } };
    this.rounds.push(round);
    return round;
  }

  apply(event: AskEvent): void {
    const round = this.rounds.at(-1);
    if (!round) return;
    switch (event.type) {
      case "waiting":
      case "retrying":
      case "consulting":
        round.state = { is: event.type };
        break;
      case "text":
      case "tool": {
        const last = round.parts.at(-1);
        if (event.type === "text" && last?.type === "text") last.text += event.text;
        else round.parts.push({ ...event });
        round.state = { is: "replying" };
        break;
      }
      case "permission":
        round.state = { is: "asking", permission: event };
        break;
      case "decided":
        round.state = { is: "replying" };
        break;
      case "done":
        round.state = { is: "done", answer: event.answer };
        break;
      case "failed":
        round.state = { is: "failed", message: event.message };
        break;
    }
  }
}

/** The gateway's copy of a discussion, as the agent gets it when it is sent back. */
export function framed(endpoint: Endpoint, aside: string): Promise<string> {
  return read<string>(endpoint, `/asides/framed?aside=${encodeURIComponent(aside)}`);
}

/** A decision that comes too late is no fault: the aside has gone on without it, and its events say how. */
export async function decide(endpoint: Endpoint, decision: api.Decision): Promise<void> {
  await call(endpoint, "/asides/decisions", decision).catch(() => undefined);
}

/** A tool call of an aside's. */
export interface Call {
  id: string;
  name: string;
  arguments: Record<string, unknown>;
}

export type Judgement = Omit<api.Decision, "id">;

type Judge = (call: Call, signal: AbortSignal) => Promise<Judgement>;

/** Lets the gateway put the reads of one session's asides to the host. Without it, the gateway asks the user. */
export class HookOffer {
  readonly #session: string;
  readonly #judge: Judge;
  readonly #closed = new AbortController();
  #checks: Promise<Events<api.HookCheck> | undefined> | undefined;
  #endpoint: Endpoint | undefined;

  constructor(session: string, judge: Judge) {
    this.#session = session;
    this.#judge = judge;
  }

  /** To call on each attachment, and before each request in case the offer has lapsed. It never throws. */
  async renew(endpoint: Endpoint | undefined): Promise<void> {
    if (!endpoint || this.#closed.signal.aborted) return;
    // The end of the old gateway's stream may not have been noticed yet.
    if (!this.#checks || endpoint !== this.#endpoint) {
      void this.#checks?.then((checks) => checks?.close());
      this.#endpoint = endpoint;
      const offer = { session: this.#session };
      this.#checks = subscribe<api.HookCheck>(endpoint, "/asides/hooks", offer).catch(() => undefined);
      void this.#checks.then((checks) => this.#serve(endpoint, checks));
    }
    await this.#checks;
  }

  close(): void {
    this.#closed.abort();
    void this.#checks?.then((checks) => checks?.close());
  }

  async #serve(endpoint: Endpoint, checks: Events<api.HookCheck> | undefined): Promise<void> {
    checks?.unref();
    for (let check = await checks?.next(); check; check = await checks?.next()) {
      void this.#answer(endpoint, check);
    }
    checks?.close();
    if (endpoint === this.#endpoint) this.#checks = undefined;
  }

  async #answer(endpoint: Endpoint, { id, name, input }: api.HookCheck): Promise<void> {
    let judgement: Judgement;
    try {
      judgement = await this.#judge({ id, name, arguments: JSON.parse(input) }, this.#closed.signal);
    } catch (error) {
      // Both hosts refuse a call whose hook throws.
      judgement = { verdict: "deny", reason: error instanceof Error ? error.message : String(error) };
    }
    await decide(endpoint, { id, ...judgement });
  }
}
