/**
 * `/aside` in a host that only draws: `sidewire internal pane` does the rest, and `src/commands/pane.rs` describes what
 * passes between the two. Claude Code loads this too, so it uses nothing of Node's.
 */

import type { Permission } from "./api.ts";
import { splitOptions } from "./aside-command.ts";

export const DESCRIPTION = "Ask a side question that the agent never sees";
export const COMMAND = ["internal", "pane"];

export interface Block {
  kind: "question" | "markdown" | "note" | "warning";
  text: string;
}

export interface View {
  aside: string | null;
  status: string;
  replying: boolean;
  permission: Permission | null;
  blocks: Block[];
}

/** What only the host can do. */
export type Task =
  { type: "append" | "copy" | "resume"; text: string } | { type: "promote"; name: string; text: string };

type Update = Task | ({ type: "view" } & View) | { type: "notice" | "error"; text: string };

export interface Surface {
  session: string;
  appends: boolean;
  /** Runs the command with this input, and gives what it prints. It throws if that cannot start. */
  run(input: string): AsyncIterable<string>;
  /** Gives the words that tell the user of it. */
  perform(task: Task): Promise<string>;
  changed(): void;
}

/** What can be done with an aside that has an answer, by its option. */
export const ACTIONS = { "--send-back": "Send back", "--promote": "Make it a session", "--copy": "Copy" };

export class Pane {
  view: View | undefined;
  /** What came of the last thing that the user did. */
  notice = "";
  /** A question that was refused or has failed, for the user to edit. */
  draft = "";
  readonly #surface: Surface;
  /** A reply goes on when another aside takes its place, and is then ignored. */
  #shown = 0;
  #runs = 0;

  constructor(surface: Surface) {
    this.#surface = surface;
  }

  /** For the words after `/aside`. */
  command(words: string): Promise<void> {
    return this.run(...splitOptions(words));
  }

  /** It never throws. */
  async run(options: string[], text = ""): Promise<void> {
    const { session, appends, run, changed } = this.#surface;
    const [id, { aside, permission } = {} as Partial<View>] = [++this.#runs, this.view];
    const input = JSON.stringify({ session, appends, aside, permission, options, text });
    [this.notice, this.draft] = ["", ""];
    changed();
    try {
      let rest = "";
      for await (const piece of run(input)) {
        const lines = (rest + piece).split("\n");
        rest = lines.pop() ?? "";
        for (const line of lines) await this.#apply(id, JSON.parse(line));
        changed();
      }
      if (id === this.#shown && this.view?.status === "failed") this.draft = text;
    } catch (error) {
      [this.notice, this.draft] = [(error as Error).message, text];
    }
    changed();
  }

  async #apply(id: number, update: Update): Promise<void> {
    switch (update.type) {
      case "error":
        throw new Error(update.text);
      case "view":
        if (id >= this.#shown) [this.#shown, this.view] = [id, update];
        break;
      case "notice":
        this.notice = update.text;
        break;
      default:
        this.notice = await this.#surface.perform(update);
    }
  }
}
