/** A session's asides as the user meets them: the command, the panel, the status line and sending back. */

import { copyToClipboard } from "@earendil-works/pi-coding-agent";
import type { Permission } from "../shared/api.ts";
import { Aside } from "../shared/aside.ts";
import { parseAside } from "../shared/aside-command.ts";
import { header, inert, markdown, oneLine, reply } from "../shared/display.ts";
import { askUser } from "../shared/permissions.ts";
import { Panel } from "./panel.ts";
import { asMessage, type SentBack } from "./sent-back.ts";
import type { PiSession } from "./session.ts";

export class Asides {
  readonly #session: PiSession;
  readonly #replying = new Set<Aside>();
  #latest: Aside | undefined;
  #panel: Panel | undefined;
  #closed = false;
  #isExpected = false;
  /** What waits for the next prompt, and how many entries the session had then. */
  #queued: { content: string; entries: number } | undefined;

  constructor(session: PiSession) {
    this.#session = session;
  }

  async command(words: string): Promise<void> {
    const { ctx } = this.#session;
    if (!ctx.hasUI) {
      console.error(`sidewire: /aside is not available in ${ctx.mode} mode; use \`sidewire ask\``);
      process.exitCode = 1;
      return;
    }
    try {
      const { question, stop, sendBack, follow, quick } = parseAside(words);
      if (stop) this.#current().stop();
      else if (sendBack) ctx.ui.notify(await this.#sendBack(this.#current()), "info");
      else if (follow) this.#ask(this.#current(), question, quick);
      else if (question) this.start(question, quick);
      else this.#show(this.#current());
    } catch (error) {
      ctx.ui.notify(`aside: ${oneLine((error as Error).message)}`, "warning");
    }
  }

  start(question: string, quick = false): void {
    const aside: Aside = new Aside(this.#session.link, {
      changed: () => this.#changed(aside),
      asks: (permission, signal) => void this.#permit(aside, permission, signal),
    });
    this.#panel?.hide();
    if (this.#session.ctx.mode === "tui") this.#latest?.decide("deny");
    this.#latest = aside;
    this.#ask(aside, question, quick);
  }

  /** The user has turned to the agent. A reply that is under way stays in view. */
  putAway(): void {
    if (!this.#latest?.discussion.replying) this.#panel?.hide();
  }

  /** Stops every reply, and counts what it cost while its own session is still the current one. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#session.link.leave();
    this.#panel?.hide();
    const ended = await Promise.all([...this.#replying].map((aside) => aside.close()));
    const { ui } = this.#session.ctx;
    if (this.#latest) ui.setStatus("aside", undefined);
    const lost = ended.filter((inTime) => !inTime).length;
    if (lost > 0) ui.notify(`aside: the usage of ${lost} unfinished question(s) was not recorded`, "warning");
  }

  #current(): Aside {
    if (!this.#latest) throw new Error("there is none yet; ask with /aside QUESTION");
    return this.#latest;
  }

  #ask(aside: Aside, question: string, quick: boolean, refork = false): void {
    if (aside.discussion.replying) throw new Error("the reply is still under way");
    const drawn = this.#session.ctx.mode === "tui";
    const over = (): void => {
      this.#replying.delete(aside);
      if (!drawn && !this.#closed) this.#show(aside);
    };
    this.#replying.add(aside);
    // The discussion shows a failure.
    void aside.ask(question, quick, refork).then(over, over);
    if (drawn) this.#show(aside);
  }

  #show(aside: Aside): void {
    const { ui, mode } = this.#session.ctx;
    const round = aside.discussion.rounds.at(-1);
    if (mode !== "tui" && round) {
      const text = `${inert(reply(round))}\n\n${header(round)}`.trim();
      ui.notify(text, round.state.is === "failed" ? "error" : "info");
    } else {
      this.#panel ??= this.#open(aside);
      this.#panel.focus();
    }
    ui.setStatus("aside", undefined);
  }

  #open(aside: Aside): Panel {
    return new Panel(this.#session.ctx.ui, aside.discussion, {
      followUp: (question, refork) => this.#ask(aside, question, false, refork),
      decide: (verdict) => aside.decide(verdict),
      stop: () => aside.stop(),
      sendBack: () => this.#sendBack(aside),
      copy: async () => {
        await copyToClipboard(inert(markdown(aside.discussion.rounds)));
        return "copied";
      },
      hidden: () => {
        this.#panel = undefined;
        if (aside.discussion.replying) this.#changed(aside);
      },
    });
  }

  #changed(aside: Aside): void {
    const { ui, mode } = this.#session.ctx;
    if (aside !== this.#latest || this.#closed || mode !== "tui") return;
    const { replying, rounds } = aside.discussion;
    const state = rounds.at(-1)?.state.is;
    const over = state === "failed" ? "failed" : "reply ready";
    const busy = state === "asking" ? "needs your permission; open it with /aside" : "replying…";
    if (this.#panel) this.#panel.refresh();
    else ui.setStatus("aside", `aside: ${replying ? busy : over}`);
  }

  /** In the terminal, the panel asks. */
  async #permit(aside: Aside, permission: Permission, signal: AbortSignal): Promise<void> {
    const { ui, mode } = this.#session.ctx;
    if (mode === "tui" && aside === this.#latest) return;
    // An aside that another has replaced cannot be shown again.
    if (mode === "tui" || this.#closed) return aside.decide("deny");
    const pick = async (text: string, labels: string[]) => [await ui.select(text, labels, { signal })];
    const verdict = await askUser(permission, pick);
    if (!signal.aborted) aside.decide(verdict);
  }

  async #sendBack(aside: Aside): Promise<string> {
    await aside.sendBack();
    const when = this.#session.ctx.isIdle() ? "with your next prompt" : "before its next step";
    return `sent back; the agent gets it ${when}`;
  }

  /** An aside may be waiting in the mailbox. */
  expect(): void {
    this.#isExpected = true;
  }

  /** What was sent back, as a message that goes with a prompt. Until then it stays where a restart cannot lose it. */
  async collect(): Promise<SentBack | undefined> {
    this.#isExpected = false;
    const texts = this.#closed ? [] : await this.#session.link.collect();
    return texts.length > 0 ? asMessage(texts.join("\n\n")) : undefined;
  }

  /** For the end of a step that another will follow. */
  async steer(): Promise<void> {
    const message = this.#isExpected && (await this.collect());
    if (message) this.#session.pi.sendMessage(message, { deliverAs: "steer" });
  }

  /** Neither way starts a turn. A text that still waits for the next prompt is not queued again. */
  deliver(content: string): void {
    if (this.#closed) return;
    const { pi, ctx } = this.#session;
    const [entries, idle] = [ctx.sessionManager.getEntries().length, ctx.isIdle()];
    if (idle && this.#queued?.content === content && this.#queued.entries === entries) return;
    this.#queued = idle ? { content, entries } : undefined;
    pi.sendMessage(asMessage(content), { deliverAs: idle ? "nextTurn" : "steer" });
  }
}
