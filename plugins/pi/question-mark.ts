/** The opt-in rule: while the agent is busy, a message that ends in a question mark goes aside instead of steering. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { listeners, STEER_HOOKS } from "./hooks.ts";
import type { OpenSession } from "./host.ts";

const HINT = "Enter asks this aside. To steer the agent, end without the question mark.";

export function routeQuestions(pi: ExtensionAPI, current: () => OpenSession | undefined): void {
  let enabled = false;
  let stopListening: (() => void) | undefined;
  let hinting = false;

  const hint = (ctx: ExtensionContext, shown: boolean): void => {
    if (shown === hinting) return;
    hinting = shown;
    const lines = shown ? [ctx.ui.theme.fg("accent", HINT)] : undefined;
    ctx.ui.setWidget("aside-hint", lines, { placement: "belowEditor" });
  };
  const rest = (_event: unknown, ctx: ExtensionContext): void => {
    stopListening?.();
    stopListening = undefined;
    hint(ctx, false);
  };

  pi.on("agent_start", async (_event, ctx) => {
    // The user has not asked for an aside, so a message that another extension could change stays a steer.
    const settings = ctx.hasUI && !listeners(ctx, STEER_HOOKS) ? await current()?.link.reach() : undefined;
    enabled = settings?.question_mark === true;
    if (!enabled || ctx.mode !== "tui" || stopListening) return;
    const update = () => stopListening && hint(ctx, isQuestion(ctx.ui.getEditorText()));
    // The editor gets each key after this listener.
    stopListening = ctx.ui.onTerminalInput(() => void setImmediate(update));
    update();
  });
  pi.on("agent_settled", rest);
  pi.on("session_shutdown", rest);

  pi.on("input", ({ text, images, source, streamingBehavior }) => {
    const asides = current()?.asides;
    const typed = source !== "extension" && streamingBehavior === "steer" && !images?.length;
    if (!enabled || !asides || !typed || !isQuestion(text)) return { action: "continue" };
    asides.start(text.trim());
    return { action: "handled" };
  });
}

/** Commands, templates and shell lines are left to Pi. */
function isQuestion(text: string): boolean {
  return /^[^/!].*[?？؟]$/su.test(text.trim());
}
