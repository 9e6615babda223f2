/** The Claude Code plug-in: `/aside` in a pane, and a line for each cache miss. No hook of it is in a request's way. */

import { COMMAND, DESCRIPTION, Pane, type Task } from "../shared/pane.ts";
import { draw, INPUT } from "./draw.ts";
import type { Engine, On } from "./types.ts";

const PANE = "aside";
/** How often a long turn is checked for misses. */
const WATCH_MS = 10_000;

let binary = "sidewire";
let open: { session: string; pane: Pane; reforks: boolean } | undefined;
let isHidden = false;
/** The pane follows a reply unless the user has scrolled away from its end. */
let isScrolled = false;
let watch: { cancel(): void } | undefined;
let appended: string | undefined;

export function register(on: On): void {
  on("session.start", async ($, event, next) => {
    if (event.isInteractive) {
      binary = (await $.env.get("SIDEWIRE_BIN")) ?? binary;
      const command = { description: DESCRIPTION, argumentHint: "[question]", immediate: true };
      await $.command.register({ name: "aside", ...command }).catch(async () => {
        await $.command.register({ name: "sidewire-aside", ...command });
        $.ui.log(
          "another command is named /aside, so it waits while the agent is busy. /sidewire-aside does not.",
        );
      });
      await $.env.set("SIDEWIRE_PANE", "1");
    }
    return next(event);
  });

  // Whatever this returned as text would go to the model.
  on("command.run", { command: ["aside", "sidewire-aside"] }, async ($, { args }) => {
    const pane = paneOf($, await $.session.id());
    await $.ui.open({ id: PANE, title: "Aside", focus: true, closeOnEscape: true, columns: 72, rows: 16 });
    [isHidden, isScrolled] = [false, false];
    void pane.command(args);
    return {};
  });

  on("ui.close", { id: "aside" }, ($, event, next) => {
    isHidden = true;
    if (open?.pane.view?.replying) redraw($);
    return next(event);
  });

  on("ui.scroll", { requestId: "aside" }, (_$, event, next) => {
    if (event.origin.kind === "person") isScrolled = event.offset + event.bodyRows < event.contentRows;
    return next(event);
  });

  on("ui.render", { component: "Pane", requestId: "aside" }, async ($, event) => {
    const [pane, state] = [paneOf($, await $.session.id()), open];
    return draw($.ui.resolve(event), pane, {
      reforks: Boolean(state?.reforks),
      submit(text) {
        if (!text.trim() || !state) return;
        const [, words] = /^\s*\/aside(?:\s|$)(.*)/s.exec(text) ?? [];
        if (words !== undefined) void pane.command(words);
        else void pane.run([state.reforks ? "--refork" : "--follow"], text);
        [state.reforks, isScrolled] = [false, false];
      },
      toggleRefork() {
        if (state) state.reforks = !state.reforks;
        $.ui.invalidate("ui.render");
        void $.ui.focus({ requestId: PANE, key: INPUT });
      },
    });
  });

  on("turn.start", ($, event, next) => {
    if (!event.agentId) watch ??= $.clock.every(WATCH_MS, () => void showMisses($));
    return next(event);
  });

  on("turn.complete", ($, event, next) => {
    if (!event.agentId) {
      watch?.cancel();
      watch = undefined;
      void showMisses($);
    }
    return next(event);
  });
}

/** `/clear` and `/resume` change the session under a pane. */
function paneOf($: Engine, session: string): Pane {
  if (open?.session === session) return open.pane;
  const pane: Pane = new Pane({
    session,
    appends: true,
    async *run(input) {
      for await (const { stream, text } of $.process.spawn({ argv: [binary, ...COMMAND], input })) {
        if (stream === "stdout") yield text;
      }
    },
    perform: (task) => perform($, session, task),
    changed: () => redraw($),
  });
  [open, appended] = [{ session, pane, reforks: false }, undefined];
  return pane;
}

function redraw($: Engine): void {
  const { replying, status } = open?.pane.view ?? {};
  $.ui.status(
    isHidden && status
      ? `/aside: ${replying || status === "failed" ? status : "the reply is ready"}`
      : undefined,
  );
  $.ui.invalidate("ui.render");
  if (!isHidden && !isScrolled) void $.ui.scroll({ in: PANE, to: "end" }).catch(() => {});
}

async function perform($: Engine, session: string, { type, text }: Task): Promise<string> {
  if (type === "copy") {
    const { isCopied, reason } = await $.ui.copy({ text });
    return isCopied ? "Copied." : `Not copied: ${reason}`;
  }
  if (type === "resume") {
    $.ui.log(`open the aside as a session with: ${text}`);
    return "It is now a session. The transcript has the command that opens it.";
  }
  if (session !== (await $.session.id())) throw new Error("you have left its session");
  if (text === appended) return "It has been sent back already.";
  const { deny } = await $.session.append({ message: { type: "user", content: [{ type: "text", text }] } });
  if (deny) throw new Error(`it was not sent back: ${deny}`);
  appended = text;
  return "Sent back. The agent gets it with its next step or your next prompt.";
}

async function showMisses($: Engine): Promise<void> {
  try {
    const stdin = JSON.stringify({ session_id: await $.session.id(), hook_event_name: "Stop" });
    const { stdout } = await $.process.run([binary, "hook"], { stdin });
    const { systemMessage = "" } = JSON.parse(stdout || "{}") as { systemMessage?: string };
    // Claude Code puts the plug-in's name before each line.
    for (const line of systemMessage.split("\n").filter(Boolean)) $.ui.log(line.replace(/^sidewire: /, ""));
  } catch {
    // The binary has gone, and the session carries on without it.
  }
}
