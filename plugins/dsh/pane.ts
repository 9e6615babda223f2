/**
 * The aside that a session shows above its composer. It lives here, and the page only draws it, so that it outlasts a
 * reload and the browser never meets the gateway.
 */

import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import type { Verdict } from "../shared/api.ts";
import { Aside } from "../shared/aside.ts";
import { parseAside } from "../shared/aside-command.ts";
import { choices, header, inert, oneLine } from "../shared/display.ts";
import { sendBack } from "./features.ts";
import { shownReply } from "./markdown.ts";
import type { DshSession } from "./session.ts";

const SENT = "Sent back. The agent gets it before its next step.";
const UNDER_WAY = "wait for the reply, or stop it first";
/** How long a page may wait for a change. */
const HOLD_MS = 20_000;
/** A page that is in view asks again well within this. */
const ABSENCE_MS = 5000;

/** What the page draws. Without rounds it draws nothing. */
export interface View {
  revision: string;
  rounds: { question: string; reply: string; header: string }[];
  replying: boolean;
  canSendBack: boolean;
  permission?: { id: string; text: string; choices: { verdict: Verdict; label: string }[] };
  notice: string;
}

/** What the page asks for. */
export type Order =
  | { type: "watch"; seen?: string }
  | { type: "ask"; question: string }
  | { type: "decide"; id: string; verdict: Verdict }
  | { type: "stop" | "send-back" | "close" };

export class Pane {
  readonly #changes = new EventEmitter().setMaxListeners(0);
  #revision = randomUUID();
  #shown: { aside: Aside; session: DshSession } | undefined;
  #isOpen = false;
  #notice = "";
  #watchedUntil = 0;
  #watchers = 0;

  /** Whether a page has this pane, and reaches it. */
  get isWatched(): boolean {
    return this.#watchers > 0 || Date.now() < this.#watchedUntil;
  }

  /** For the words after `/aside`. A question starts an aside in place of the last one, which none shows again. */
  async command(session: DshSession, words: string): Promise<void> {
    const { question, stop, sendBack, follow, quick } = parseAside(words);
    if (question && !follow) {
      void this.#shown?.aside.close();
      const aside = new Aside(session.link, { changed: () => this.#changed(), asks: () => {} });
      this.#shown = { aside, session };
    }
    if (!this.#shown) throw new Error("use /aside QUESTION");
    if (question) this.#ask(this.#shown.aside, question, quick);
    this.#isOpen = true;
    if (stop || sendBack) await this.#perform({ type: stop ? "stop" : "send-back" });
    else this.#changed();
  }

  close(): void {
    this.#shown?.aside.stop();
    this.#shown?.aside.decide("deny");
    this.#isOpen = false;
    this.#changed();
  }

  async take(order: Order, signal: AbortSignal): Promise<View> {
    if (order.type === "watch") await this.#watch(order.seen, signal);
    else await this.#perform(order);
    return this.#view();
  }

  async #perform(order: Order): Promise<void> {
    await this.#act(order).catch(({ message }: Error) => (this.#notice = oneLine(message)));
    this.#changed();
  }

  async #watch(seen: string | undefined, left: AbortSignal): Promise<void> {
    this.#watchers++;
    if (seen === this.#revision) {
      const signal = AbortSignal.any([left, AbortSignal.timeout(HOLD_MS)]);
      await once(this.#changes, "change", { signal }).catch(() => {});
    }
    this.#watchers--;
    this.#watchedUntil = Date.now() + ABSENCE_MS;
  }

  async #act(order: Order): Promise<void> {
    if (!this.#shown) return;
    const { aside, session } = this.#shown;
    const { permission, replying, canSendBack } = this.#view();
    switch (order.type) {
      case "ask":
        return this.#ask(aside, order.question.trim());
      case "decide":
        // A second click must not answer the next question.
        return order.id === permission?.id ? aside.decide(order.verdict) : undefined;
      case "stop":
        return aside.stop();
      case "close":
        return this.close();
      case "send-back":
        if (replying) throw new Error(UNDER_WAY);
        if (!canSendBack) return;
        this.#notice = SENT;
        return sendBack(session, aside);
    }
  }

  #ask(aside: Aside, question: string, quick = false): void {
    if (aside.discussion.replying) throw new Error(UNDER_WAY);
    this.#notice = "";
    // A failure is also part of the discussion.
    aside.ask(question, quick).catch(() => {});
  }

  #changed(): void {
    this.#revision = randomUUID();
    this.#changes.emit("change");
  }

  #view(): View {
    const { rounds = [], replying = false } = (this.#isOpen && this.#shown?.aside.discussion) || {};
    const state = rounds.at(-1)?.state;
    const asked = state?.is === "asking" ? state.permission : undefined;
    return {
      revision: this.#revision,
      rounds: rounds.map((round) => ({
        question: inert(round.question),
        reply: shownReply(round),
        header: header(round),
      })),
      replying,
      canSendBack: !replying && this.#notice !== SENT && rounds.some(({ state }) => state.is === "done"),
      permission: asked && { id: asked.id, text: oneLine(asked.text), choices: choices(asked) },
      notice: this.#notice,
    };
  }
}
