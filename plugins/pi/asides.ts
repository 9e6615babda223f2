/** A session's asides as the user meets them: the command, the overlay, the status line and sending back. */

import { setTimeout as sleep } from "node:timers/promises";
import type { ToolCall } from "@earendil-works/pi-ai";
import { copyToClipboard } from "@earendil-works/pi-coding-agent";
import type { Permission } from "../shared/api.ts";
import { HookOffer } from "../shared/discussion.ts";
import { choices, header, inert, markdown, oneLine, reply } from "../shared/display.ts";
import { Aside, type Host } from "./aside.ts";
import { judge } from "./hooks.ts";
import { Overlay } from "./overlay.ts";

const USAGE = "/aside [--follow] [--quick] QUESTION, /aside --stop or /aside --send-back";
const FLAGS = ["--follow", "--quick", "--stop", "--send-back"];
/** How long the end of a session waits for stopped replies to report their usage. */
const PARTING_MS = 2000;

export class Asides {
  readonly host: Host;
  readonly #replying = new Map<Aside, Promise<void>>();
  readonly #offer: HookOffer;
  #latest: Aside | undefined;
  #overlay: Overlay | undefined;
  #closed = false;
  /** What waits for the next prompt, and how many entries the session had then. */
  #queued: { content: string; entries: number } | undefined;

  constructor(host: Host) {
    this.host = host;
    this.#offer = new HookOffer(host.session, (call) =>
      judge(host.pi, host.ctx, { type: "toolCall", ...call } as ToolCall),
    );
    host.gateway.onAttach = () => this.offerHooks();
    host.gateway.onSendBack = ({ session, text }) => {
      if (session === host.session) this.#deliver(text);
    };
  }

  /** Lets the gateway consult Pi's permission hooks, also for a question from `sidewire ask`. */
  offerHooks(): Promise<void> {
    return this.#offer.renew(this.host.gateway.endpoint);
  }

  async command(words: string): Promise<void> {
    const { ctx } = this.host;
    if (!ctx.hasUI) {
      console.error(`sidewire: /aside is not available in ${ctx.mode} mode; use \`sidewire ask\``);
      process.exitCode = 1;
      return;
    }
    const [, options = "", question = ""] = /^((?:--\S+\s*)*)(.*)$/s.exec(words.trim()) ?? [];
    const flags = options.split(/\s+/).filter(Boolean);
    try {
      const unknown = flags.find((flag) => !FLAGS.includes(flag));
      if (unknown) throw new Error(`${unknown} is not an option; use ${USAGE}`);
      const quick = flags.includes("--quick");
      const acts = flags.includes("--stop") || flags.includes("--send-back");
      if (flags.length > 0 && acts === Boolean(question)) throw new Error(`use ${USAGE}`);
      if (flags.includes("--stop")) this.#current().stop();
      else if (flags.includes("--send-back")) ctx.ui.notify(await this.#sendBack(this.#current()), "info");
      else if (flags.includes("--follow")) this.#ask(this.#current(), question, quick);
      else if (question) this.start(question, quick);
      else this.#show(this.#current());
    } catch (error) {
      ctx.ui.notify(`aside: ${oneLine((error as Error).message)}`, "warning");
    }
  }

  start(question: string, quick = false): void {
    const aside: Aside = new Aside(this.host, {
      changed: () => this.#changed(aside),
      attached: () => this.offerHooks(),
      asks: (permission, signal) => void this.#permit(aside, permission, signal),
    });
    this.#overlay?.hide();
    if (this.host.ctx.mode === "tui") this.#latest?.decide("deny");
    this.#latest = aside;
    this.#ask(aside, question, quick);
  }

  /** Stops every reply, and counts what it cost while its own session is still the current one. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#offer.close();
    this.#overlay?.hide();
    for (const aside of this.#replying.keys()) aside.stop();
    await Promise.race([Promise.all(this.#replying.values()), sleep(PARTING_MS, undefined, { ref: false })]);
    for (const aside of this.#replying.keys()) aside.abandon();
    const { ui } = this.host.ctx;
    if (this.#latest) ui.setStatus("aside", undefined);
    const lost = this.#replying.size;
    if (lost > 0) ui.notify(`aside: the usage of ${lost} unfinished question(s) was not recorded`, "warning");
  }

  #current(): Aside {
    if (!this.#latest) throw new Error("there is none yet; ask with /aside QUESTION");
    return this.#latest;
  }

  #ask(aside: Aside, question: string, quick: boolean): void {
    if (aside.discussion.replying) throw new Error("the reply is still under way");
    const drawn = this.host.ctx.mode === "tui";
    const over = aside.ask(question, quick).then(() => {
      this.#replying.delete(aside);
      if (!drawn && !this.#closed) this.#show(aside);
    });
    this.#replying.set(aside, over);
    if (drawn) this.#show(aside);
  }

  #show(aside: Aside): void {
    const { ui, mode } = this.host.ctx;
    const round = aside.discussion.rounds.at(-1);
    if (mode !== "tui" && round) {
      const text = `${inert(reply(round))}\n\n${header(round)}`.trim();
      ui.notify(text, round.state.is === "failed" ? "error" : "info");
    } else if (!this.#overlay) {
      this.#open(aside);
    }
    ui.setStatus("aside", undefined);
  }

  #open(aside: Aside): void {
    this.#overlay = new Overlay(this.host.ctx.ui, aside.discussion, {
      followUp: (question) => this.#ask(aside, question, false),
      decide: (verdict) => aside.decide(verdict),
      stop: () => aside.stop(),
      sendBack: () => this.#sendBack(aside),
      copy: async () => {
        await copyToClipboard(inert(markdown(aside.discussion.rounds)));
        return "copied";
      },
      hidden: () => {
        this.#overlay = undefined;
        if (aside.discussion.replying) this.#changed(aside);
      },
    });
  }

  #changed(aside: Aside): void {
    const { ui, mode } = this.host.ctx;
    if (aside !== this.#latest || this.#closed || mode !== "tui") return;
    const { replying, rounds } = aside.discussion;
    const state = rounds.at(-1)?.state.is;
    const over = state === "failed" ? "failed" : "reply ready";
    const busy = state === "asking" ? "needs your permission; open it with /aside" : "replying…";
    if (this.#overlay) this.#overlay.refresh();
    else ui.setStatus("aside", `aside: ${replying ? busy : over}`);
  }

  /** In the terminal, the overlay asks. */
  async #permit(aside: Aside, permission: Permission, signal: AbortSignal): Promise<void> {
    const { ui, mode } = this.host.ctx;
    if (mode === "tui" && aside === this.#latest) return;
    // An aside that another has replaced cannot be shown again.
    if (mode === "tui" || this.#closed) return aside.decide("deny");
    const offered = choices(permission);
    const labels = offered.map(({ label }) => label);
    const picked = await ui.select(oneLine(permission.text), labels, { signal });
    if (!signal.aborted) aside.decide(offered.find(({ label }) => label === picked)?.verdict ?? "deny");
  }

  async #sendBack(aside: Aside): Promise<string> {
    if (aside.discussion.replying) throw new Error("wait for the reply, or stop it first");
    const text = await aside.framed();
    const when = this.host.ctx.isIdle() ? "with your next prompt" : "before its next step";
    this.#deliver(text);
    return `sent back; the agent gets it ${when}`;
  }

  /** Neither way starts a turn. A text that still waits for the next prompt is not queued again. */
  #deliver(text: string): void {
    if (this.#closed) return;
    const { pi, ctx } = this.host;
    const [content, entries, idle] = [inert(text), ctx.sessionManager.getEntries().length, ctx.isIdle()];
    if (idle && this.#queued?.content === content && this.#queued.entries === entries) return;
    this.#queued = idle ? { content, entries } : undefined;
    const message = { customType: "aside", content, display: true };
    pi.sendMessage(message, { deliverAs: idle ? "nextTurn" : "steer" });
  }
}
