/** Draws a discussion above Pi's editor, and takes the keys, while the session carries on in view. */

import type { ExtensionUIContext, Theme } from "@earendil-works/pi-coding-agent";
import {
  type Component,
  Input,
  type KeyId,
  matchesKey,
  type TUI,
  type TuiMouseEvent,
  type TuiMouseEventResult,
  truncateToWidth,
  visibleWidth,
  wrapTextWithAnsi,
} from "@earendil-works/pi-tui";
import type { Permission, Verdict } from "../shared/api.ts";
import type { Discussion } from "../shared/discussion.ts";
import { choices, header, oneLine } from "../shared/display.ts";
import { Transcript } from "./transcript.ts";

const WIDGET = "sidewire-aside";
/** The share of the terminal's rows that the panel may take. */
const HEIGHT = 0.4;
/** What an enlarged panel leaves for Pi's editor and footer. */
const PI_ROWS = 9;
const PASTE = "\x1b[200~";

/** An action that fails throws its reason. One that returns words has them shown. */
interface Actions {
  followUp(question: string, refork: boolean): void;
  decide(verdict: Verdict): void;
  stop(): void;
  sendBack(): Promise<string>;
  copy(): Promise<string>;
  hidden(): void;
}

export class Panel implements Component {
  readonly #discussion: Discussion;
  readonly #transcript: Transcript;
  readonly #actions: Actions;
  readonly #ui: ExtensionUIContext;
  readonly #input = new Input();
  #tui: TUI | undefined;
  /** While the panel has the keys, gives them back. */
  #release: (() => void) | undefined;
  #notice: string | undefined;
  #reforks = false;
  #isEnlarged = false;

  readonly #keys: [KeyId, () => unknown][] = [
    ["escape", () => this.hide()],
    ["tab", () => this.#blur()],
    ["ctrl+c", () => (this.#discussion.replying ? this.#actions.stop() : this.#input.setValue(""))],
    ["ctrl+s", () => this.#act(this.#actions.sendBack)],
    ["ctrl+y", () => this.#act(this.#actions.copy)],
    ["ctrl+r", () => (this.#reforks = !this.#reforks)],
    ["ctrl+t", () => (this.#transcript.showsThinking = !this.#transcript.showsThinking)],
    ["ctrl+o", () => (this.#isEnlarged = !this.#isEnlarged)],
    ["up", () => this.#transcript.scroll(-1)],
    ["down", () => this.#transcript.scroll(1)],
    ["pageUp", () => this.#transcript.turn(-1)],
    ["pageDown", () => this.#transcript.turn(1)],
  ];

  constructor(ui: ExtensionUIContext, discussion: Discussion, actions: Actions) {
    this.#ui = ui;
    this.#discussion = discussion;
    this.#transcript = new Transcript(discussion);
    this.#actions = actions;
    this.#input.onSubmit = (text) => void this.#act(() => this.#submit(text.trim()));
    ui.setWidget(WIDGET, (tui) => {
      this.#tui = tui;
      return this;
    });
  }

  /**
   * A widget gets no keys, so an empty overlay takes them. Pi returns them to an overlay after a dialog, such as that of
   * a permission hook, where it would otherwise give the rest of a follow-up to the agent's editor.
   */
  focus(): void {
    if (this.#release) return;
    const input = this.#input;
    const holder = {
      render: () => [],
      invalidate() {},
      handleInput: (key: string) => this.#press(key),
      get focused() {
        return input.focused;
      },
      set focused(focused) {
        input.focused = focused;
      },
    };
    void this.#ui.custom<void>(
      (_tui, _theme, _keys, done) => {
        this.#release = done;
        return holder;
      },
      { overlay: true },
    );
  }

  refresh(): void {
    this.#tui?.requestRender();
  }

  hide(): void {
    this.#blur();
    this.#ui.setWidget(WIDGET, undefined);
    this.#actions.hidden();
  }

  invalidate(): void {
    this.#transcript.invalidate();
  }

  handleMouse({ type, wheelDelta = 0 }: TuiMouseEvent): TuiMouseEventResult | undefined {
    if (type !== "wheel") return undefined;
    this.#transcript.scroll(wheelDelta);
    return { handled: true, render: true };
  }

  render(width: number): string[] {
    const { theme } = this.#ui;
    const inner = Math.max(2, width - 4);
    const last = this.#discussion.rounds.at(-1);
    const summary = theme.fg("muted", last ? header(last) : "");
    // The rule also has the name and the count of hidden rows.
    const fits = visibleWidth(summary) + 18 <= inner;
    const foot = this.#input.focused ? this.#foot(inner, theme) : [];

    const screen = this.#tui?.terminal.rows ?? 0;
    const isTall = this.#isEnlarged && this.#input.focused;
    const height = Math.max(Math.floor(screen * HEIGHT), isTall ? screen - PI_ROWS : 0);
    const room = height - foot.length - 2;
    const head = fits ? [] : wrapTextWithAnsi(summary, inner).slice(0, Math.max(0, Math.min(3, room - 1)));
    // Nobody can allow a read without seeing which.
    const permission = this.#permission();
    const least = permission ? wrapTextWithAnsi(oneLine(`? ${permission.text}`), inner).length : 0;
    const { rows, above, below } = this.#transcript.view(inner, Math.max(least, room - head.length), theme);

    const edge = (text: string) => theme.fg(this.#input.focused ? "borderAccent" : "borderMuted", text);
    const row = (line: string) => `${edge("│")} ${truncateToWidth(line, inner, "…", true)} ${edge("│")}`;
    const rule = ([left, right]: string, label: string, more: string) => {
      const shown = truncateToWidth(` ${label} `, Math.max(0, inner - more.length), "");
      return edge(`${left}─`) + shown + edge(`${more.padStart(inner - visibleWidth(shown), "─")}─${right}`);
    };
    const more = below > 0 ? ` ↓ ${below} ` : "";
    return [
      rule("╭╮", theme.bold("aside") + (fits ? ` ${summary}` : ""), above > 0 ? ` ↑ ${above} ` : ""),
      ...[...head, ...rows, ...foot].map(row),
      rule("╰╯", theme.fg("dim", fitting(this.#hints(), inner - more.length - 2)), more),
    ].map((line) => truncateToWidth(line, width, ""));
  }

  #foot(width: number, theme: Theme): string[] {
    const permission = this.#permission();
    const notice = this.#notice ?? (permission && howToAnswer(permission));
    const notes = notice ? wrapTextWithAnsi(theme.fg("warning", notice), width).slice(0, 2) : [];
    const [line = ""] = this.#input.render(width);
    if (permission || this.#input.getValue()) return [...notes, line];
    const invitation = this.#reforks
      ? "Follow up from the agent's newest turn, or repeat the question"
      : "Follow up";
    return [...notes, truncateToWidth(line.trimEnd() + theme.fg("dim", invitation), width, "")];
  }

  /** The most needed first. */
  #hints(): string[] {
    if (!this.#release) return [this.#permission() ? "/aside to answer" : "/aside to follow up or hide"];
    if (!this.#input.focused) return ["Answer the dialog first"];
    if (this.#permission()) return ["Esc hide", "Enter answer", "^C stop"];
    if (this.#reforks) return ["Esc hide", "Enter ask from the newest turn", "^R cancel"];
    const now = this.#discussion.replying ? ["^C stop"] : ["^S send back", "^R refork"];
    return ["Esc hide", "Tab editor", ...now, this.#isEnlarged ? "^O smaller" : "^O larger", "^Y copy"];
  }

  #permission(): Permission | undefined {
    const state = this.#discussion.rounds.at(-1)?.state;
    return state?.is === "asking" ? state.permission : undefined;
  }

  #press(key: string): void {
    this.#notice = undefined;
    const [, action] = this.#keys.find(([name]) => matchesKey(key, name)) ?? [];
    if (action) action();
    // The input drops the line breaks of a paste, which would join words.
    else this.#input.handleInput(key.startsWith(PASTE) ? key.replace(/[\r\n]+/g, " ") : key);
    this.refresh();
  }

  #blur(): void {
    this.#release?.();
    this.#release = undefined;
  }

  /** A permission takes Enter too, so that a follow-up which is being typed when it appears cannot grant it. */
  async #submit(text: string): Promise<undefined> {
    const permission = this.#permission();
    if (permission) {
      const typed = text.toLowerCase().replace(/^(y)es$|^(a)ll$|^(n)o$/, "$1$2$3");
      const choice = choices(permission).find(({ key }) => key === typed);
      if (!choice) return;
      this.#actions.decide(choice.verdict);
    } else {
      const question = text || (this.#reforks && this.#discussion.rounds.at(-1)?.question);
      if (!question) return;
      this.#actions.followUp(question, this.#reforks);
      this.#reforks = false;
    }
    this.#input.setValue("");
    this.#transcript.follow();
  }

  async #act(action: () => Promise<string | undefined>): Promise<void> {
    this.#notice = await action().catch((error: Error) => oneLine(error.message));
    this.refresh();
  }
}

function fitting(hints: string[], width: number): string {
  const lines = hints.map((_, at) => hints.slice(0, at + 1).join(" · "));
  return lines.findLast((line) => line.length <= width) ?? "";
}

function howToAnswer(permission: Permission): string {
  const keys = choices(permission).map(({ key, label }) => `${key}: ${label.toLowerCase()}`);
  return `Type one letter, then Enter. ${keys.join(", ")}`;
}
