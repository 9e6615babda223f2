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
import type { Discussion, Part, Round } from "../shared/discussion.ts";
import { ending, header, inert, oneLine, stepSummary } from "../shared/display.ts";

const KEYS = "Enter ask · Esc hide · Ctrl+C stop · Ctrl+S send back · Ctrl+Y copy · ↑↓ scroll";
/** The share of the terminal's rows that the overlay may take. */
const HEIGHT = 0.8;

/** An action that fails throws its reason. One that returns words has them shown. */
interface Actions {
  followUp(question: string): void;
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
    this.#input.onSubmit = (text) => void this.#act(() => this.#followUp(text.trim()));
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
    const hint = this.#notice ? theme.fg("warning", this.#notice) : theme.fg("dim", KEYS);
    const foot = [...this.#input.render(inner), ...wrapTextWithAnsi(hint, inner).slice(0, 2)];
    const body = rounds.flatMap((round) => ["", ...this.#round(round, inner, theme)]).slice(1);

    const rules = 4;
    const rows = Math.floor((this.#screen?.tui.terminal.rows ?? 0) * HEIGHT);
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
    const note = end ? wrapTextWithAnsi(theme.fg("warning", `(${end})`), width) : [];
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

  async #followUp(question: string): Promise<undefined> {
    if (!question) return;
    this.#actions.followUp(question);
    this.#input.setValue("");
    this.#top = undefined;
  }

  async #act(action: () => Promise<string | undefined>): Promise<void> {
    this.#notice = await action().catch((error: Error) => oneLine(error.message));
    this.refresh();
  }
}
