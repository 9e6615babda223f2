/** Draws a discussion over Pi's screen and takes the keys, while the agent carries on underneath. */

import { type ExtensionUIContext, getMarkdownTheme, type Theme } from "@earendil-works/pi-coding-agent";
import {
  type Component,
  type Focusable,
  Input,
  Markdown,
  matchesKey,
  type TUI,
  truncateToWidth,
  wrapTextWithAnsi,
} from "@earendil-works/pi-tui";
import type { Permission, Verdict } from "../shared/api.ts";
import type { Discussion, Part, Round } from "../shared/discussion.ts";
import { choices, ending, header, inert, oneLine, stepSummary } from "../shared/display.ts";

const KEYS = "Enter ask · Esc hide · Ctrl+C stop · Ctrl+S send back · Ctrl+Y copy · ↑↓ scroll";
/** The share of the terminal's rows that the overlay may take. */
const HEIGHT = 0.8;

/** An action that fails throws its reason. One that returns words has them shown. */
interface Actions {
  followUp(question: string): void;
  decide(verdict: Verdict): void;
  stop(): void;
  sendBack(): Promise<string>;
  copy(): Promise<string>;
  hidden(): void;
}

export class Overlay implements Component, Focusable {
  readonly #discussion: Discussion;
  readonly #actions: Actions;
  readonly #ui: ExtensionUIContext;
  readonly #input = new Input({ placeholder: "Follow up" });
  #rendered = new WeakMap<Part, { text: string; view: Markdown }>();
  #screen: { tui: TUI; done(): void } | undefined;
  #notice: string | undefined;
  /** The first line in view. Without one, the view follows the end. */
  #top: number | undefined;
  #lastTop = 0;
  #page = 1;

  constructor(ui: ExtensionUIContext, discussion: Discussion, actions: Actions) {
    this.#ui = ui;
    this.#discussion = discussion;
    this.#actions = actions;
    this.#input.onSubmit = (text) => void this.#act(() => this.#submit(text.trim()));
    void ui.custom<void>(
      (tui, _theme, _keys, done) => {
        this.#screen = { tui, done };
        return this;
      },
      { overlay: true, overlayOptions: { width: "100%", anchor: "top-center" } },
    );
  }

  get focused(): boolean {
    return this.#input.focused;
  }

  set focused(focused: boolean) {
    this.#input.focused = focused;
  }

  refresh(): void {
    this.#screen?.tui.requestRender();
  }

  hide(): void {
    this.#screen?.done();
    this.#actions.hidden();
  }

  invalidate(): void {
    this.#rendered = new WeakMap();
  }

  handleInput(key: string): void {
    this.#notice = undefined;
    if (matchesKey(key, "escape")) this.hide();
    else if (matchesKey(key, "ctrl+c")) this.#interrupt();
    else if (matchesKey(key, "ctrl+s")) void this.#act(this.#actions.sendBack);
    else if (matchesKey(key, "ctrl+y")) void this.#act(this.#actions.copy);
    else if (matchesKey(key, "up")) this.#scroll(-1);
    else if (matchesKey(key, "down")) this.#scroll(1);
    else if (matchesKey(key, "pageUp")) this.#scroll(-this.#page);
    else if (matchesKey(key, "pageDown")) this.#scroll(this.#page);
    else this.#input.handleInput(key);
    this.refresh();
  }

  render(width: number): string[] {
    const { theme } = this.#ui;
    const inner = Math.max(2, width - 4);
    const { rounds } = this.#discussion;
    const last = rounds.at(-1);
    const title = `${theme.bold("aside")} ${theme.fg("muted", last ? header(last) : "")}`;
    const head = wrapTextWithAnsi(title, inner).slice(0, 3);
    const notice = this.#notice ?? (last?.state.is === "asking" && howToAnswer(last.state.permission));
    const hint = notice ? theme.fg("warning", notice) : theme.fg("dim", KEYS);
    // Its placeholder would invite a follow-up.
    const isBlank = last?.state.is === "asking" && !this.#input.getValue();
    const foot = [
      ...(isBlank ? ["> "] : this.#input.render(inner)),
      ...wrapTextWithAnsi(hint, inner).slice(0, 2),
    ];
    const body = rounds.flatMap((round) => ["", ...this.#round(round, inner, theme)]).slice(1);

    const rules = 4;
    // A dialog that has taken the keys, such as that of a permission hook, must not be covered.
    const rows = this.focused ? Math.floor((this.#screen?.tui.terminal.rows ?? 0) * HEIGHT) : 0;
    this.#page = Math.max(1, rows - head.length - foot.length - rules);
    this.#lastTop = Math.max(0, body.length - this.#page);
    const top = Math.min(this.#top ?? this.#lastTop, this.#lastTop);

    const edge = (text: string) => theme.fg("borderAccent", text);
    const row = (line: string) => `${edge("│")} ${truncateToWidth(line, inner, "…", true)} ${edge("│")}`;
    const rule = (left: string, right: string, label = "") =>
      edge(left + label.padStart(inner + 2, "─") + right);
    return [
      rule("╭", "╮"),
      ...head.map(row),
      rule("├", "┤", top > 0 ? ` ↑ ${top} ─` : ""),
      ...body.slice(top, top + this.#page).map(row),
      rule("├", "┤", top < this.#lastTop ? ` ↓ ${this.#lastTop - top} ─` : ""),
      ...foot.map(row),
      rule("╰", "╯"),
    ].map((line) => truncateToWidth(line, width, ""));
  }

  #round(round: Round, width: number, theme: Theme): string[] {
    const question = theme.fg("accent", `› ${inert(round.question).replaceAll("\t", " ")}`);
    const parts = round.parts.flatMap((part) =>
      part.type === "text"
        ? this.#markdown(part).render(width)
        : wrapTextWithAnsi(theme.fg("dim", `· ${stepSummary(part)}`), width),
    );
    const end = ending(round);
    const remark =
      round.state.is === "asking" ? `? ${oneLine(round.state.permission.text)}` : end && `(${end})`;
    const note = remark ? wrapTextWithAnsi(theme.fg("warning", remark), width) : [];
    return [...wrapTextWithAnsi(question, width), ...parts, ...note];
  }

  /** Only the part that is still growing is parsed again. */
  #markdown(part: Part & { type: "text" }): Markdown {
    const known = this.#rendered.get(part);
    if (known?.text === part.text) return known.view;
    const view = new Markdown(inert(part.text).trim(), 0, 0, getMarkdownTheme());
    this.#rendered.set(part, { text: part.text, view });
    return view;
  }

  #scroll(lines: number): void {
    const top = Math.max(0, Math.min(this.#top ?? this.#lastTop, this.#lastTop) + lines);
    this.#top = top < this.#lastTop ? top : undefined;
  }

  #interrupt(): void {
    if (this.#discussion.replying) this.#actions.stop();
    else this.#input.setValue("");
  }

  /** A permission takes Enter too, so that a follow-up which is being typed when it appears cannot grant it. */
  async #submit(text: string): Promise<undefined> {
    if (!text) return;
    const state = this.#discussion.rounds.at(-1)?.state;
    if (state?.is === "asking") {
      const typed = text.toLowerCase().replace(/^(y)es$|^(a)ll$|^(n)o$/, "$1$2$3");
      const choice = choices(state.permission).find(({ key }) => key === typed);
      if (!choice) return;
      this.#actions.decide(choice.verdict);
    } else {
      this.#actions.followUp(text);
    }
    this.#input.setValue("");
    this.#top = undefined;
  }

  async #act(action: () => Promise<string | undefined>): Promise<void> {
    this.#notice = await action().catch((error: Error) => oneLine(error.message));
    this.refresh();
  }
}

function howToAnswer(permission: Permission): string {
  const keys = choices(permission).map(({ key, label }) => `${key}: ${label.toLowerCase()}`);
  return `Type one letter, then Enter. ${keys.join(", ")}`;
}
