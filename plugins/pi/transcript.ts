/** A discussion as rows, and which of them are in view. */

import { getMarkdownTheme, type Theme } from "@earendil-works/pi-coding-agent";
import { Markdown, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { Discussion, Part, Round } from "../shared/discussion.ts";
import { ending, inert, oneLine, stepSummary } from "../shared/display.ts";

export class Transcript {
  showsThinking = false;
  readonly #discussion: Discussion;
  #rendered = new WeakMap<Part, { text: string; view: Markdown }>();
  /** The first row in view. Without one, the view follows the end. */
  #top: number | undefined;
  #lastTop = 0;
  #height = 1;

  constructor(discussion: Discussion) {
    this.#discussion = discussion;
  }

  /** At most `height` rows, and how many more there are on each side. */
  view(width: number, height: number, theme: Theme): { rows: string[]; above: number; below: number } {
    const all = this.#discussion.rounds.flatMap((it) => ["", ...this.#round(it, width, theme)]).slice(1);
    this.#height = Math.max(1, height);
    this.#lastTop = Math.max(0, all.length - this.#height);
    const above = this.#firstRow();
    return { rows: all.slice(above, above + this.#height), above, below: this.#lastTop - above };
  }

  scroll(rows: number): void {
    const top = Math.max(0, this.#firstRow() + rows);
    this.#top = top < this.#lastTop ? top : undefined;
  }

  turn(pages: number): void {
    this.scroll(pages * this.#height);
  }

  follow(): void {
    this.#top = undefined;
  }

  invalidate(): void {
    this.#rendered = new WeakMap();
  }

  #firstRow(): number {
    return Math.min(this.#top ?? this.#lastTop, this.#lastTop);
  }

  #round(round: Round, width: number, theme: Theme): string[] {
    const { state } = round;
    const wrap = (text: string) => wrapTextWithAnsi(text, width);
    const origin = round.reforked ? theme.fg("dim", " (from the agent's newest turn)") : "";
    const parts = round.parts.flatMap((part) => {
      if (part.type === "text") return this.#markdown(part).render(width);
      if (part.type === "tool")
        return wrap(theme.fg("dim", `${part.error ? "✗" : "→"} ${stepSummary(part)}`));
      if (this.showsThinking) return wrap(theme.italic(theme.fg("thinkingText", `▾ ${plain(part.text)}`)));
      return wrap(theme.fg("dim", `▸ Thinking, ${part.text.match(/\S+/g)?.length ?? 0} words (Ctrl+T)`));
    });
    const end = ending(round);
    const remarks = [
      ...round.notices.map((notice) => `! ${notice}`),
      ...(state.is === "asking" ? [`? ${state.permission.text}`] : []),
      ...(end ? [`(${end})`] : []),
    ];
    return [
      ...wrap(theme.fg("accent", `› ${plain(round.question)}`) + origin),
      ...parts,
      ...remarks.flatMap((remark) => wrap(theme.fg("warning", oneLine(remark)))),
    ];
  }

  /** Only the part that is still growing is parsed again. */
  #markdown(part: Part & { type: "text" }): Markdown {
    const known = this.#rendered.get(part);
    if (known?.text === part.text) return known.view;
    const view = new Markdown(inert(part.text).trim(), 0, 0, getMarkdownTheme());
    this.#rendered.set(part, { text: part.text, view });
    return view;
  }
}

function plain(text: string): string {
  return inert(text).replaceAll("\t", " ").trim();
}
