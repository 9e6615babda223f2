/** The Pi extension: attaches each session to the gateway, and labels its model requests so that they go there. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { call } from "../shared/control.ts";
import { Gateway } from "../shared/gateway.ts";
import { CHECKPOINT, PURPOSE, SESSION } from "../shared/redirect.ts";
import { Asides } from "./asides.ts";
import { trackBranch } from "./branch.ts";
import { restored, unmarked } from "./checkpoint.ts";
import { Compactions } from "./compaction.ts";
import { describe, TOPICS } from "./context.ts";
import { own } from "./hooks.ts";
import { trackPurpose } from "./purpose.ts";
import { routeQuestions } from "./question-mark.ts";
import { redirectTo, whyNotRelayed } from "./redirect.ts";
import { offerSearch } from "./search.ts";

const ROLL_CALL = "sidewire:roll-call";

export default function sidewire(pi: ExtensionAPI): void {
  if (!isFirstCopy(pi)) return;
  const nextPurpose = trackPurpose(pi);
  let gateway: Gateway | undefined;
  let asides: Asides | undefined;
  let compactions: Compactions | undefined;
  // In this order, a question that goes aside is not taken for a steer.
  routeQuestions(pi, () => asides);
  const branch = trackBranch(pi);

  pi.on("session_start", async (_event, ctx) => {
    gateway?.close();
    gateway = new Gateway("pi", ctx.cwd, (message) => notify(ctx, message));
    redirectTo(gateway);
    const host = { pi, ctx, gateway, branch, session: ctx.sessionManager.getSessionId() };
    gateway.onMiss = ({ session, text }) => {
      if (ctx.hasUI && session === host.session) ctx.ui.notify(`sidewire: ${text}`, "warning");
    };
    asides = new Asides(host);
    compactions = new Compactions(host, (message) => notify(ctx, message));
    await offerSearch(host, (message) => notify(ctx, message));
  });

  pi.on("session_before_compact", (event) => compactions?.handle(event));
  // Pi summarises the branch that is left from this very list, which also has the messages behind each marker.
  pi.on("session_before_tree", ({ preparation: { entriesToSummarize: entries } }) => {
    Object.assign(entries, entries.map(unmarked));
  });
  // The earliest hook, so that other extensions' filters see the history too.
  pi.on("context", ({ messages }, ctx) => {
    const lost = () =>
      compactions?.warnOnce("history is missing: the log no longer holds what was compacted");
    // In place, because Pi moves its system messages when it gets other messages back.
    restored(ctx, messages, lost).forEach((own, at) => void Object.assign(messages[at] ?? {}, own));
  });

  pi.on("session_compact", (_event, ctx) => report(gateway, ctx, "compacted"));
  pi.on("session_tree", (_event, ctx) => report(gateway, ctx, "moved"));

  pi.on("session_shutdown", async ({ reason }, ctx) => {
    await asides?.close();
    if (reason !== "quit" && reason !== "reload") await report(gateway, ctx, "left");
    gateway?.close();
  });

  pi.on("before_provider_headers", async (event, { model, sessionManager }) => {
    const purpose = nextPurpose();
    if (!gateway || !model) return;
    const obstacle = whyNotRelayed(model.api);
    if (obstacle) return gateway.goDirect(obstacle);
    await gateway.ready();
    await asides?.offerHooks();
    event.headers[SESSION] = sessionManager.getSessionId();
    event.headers[PURPOSE] = purpose;
    const checkpoint = await compactions?.beforeRequest();
    if (checkpoint) event.headers[CHECKPOINT] = checkpoint;
  });

  pi.registerCommand("aside", {
    description: "Ask a side question that the agent never sees, or reopen the last one",
    handler: own(async (words: string) => asides?.command(words)),
  });

  pi.registerCommand("context", {
    description: "Show what sidewire does with this session's context",
    getArgumentCompletions: (prefix) =>
      TOPICS.filter((topic) => topic.startsWith(prefix)).map((value) => ({ value, label: value })),
    handler: async (words, ctx) => {
      if (!gateway || !compactions) return;
      const topic = words.trim().toLowerCase() || "status";
      try {
        const lines = topic === "eject" ? [await compactions.eject()] : await describe(gateway, ctx, topic);
        if (topic === "eject") await report(gateway, ctx, "compacted");
        notify(ctx, lines.join("\n"), "info");
      } catch (error) {
        notify(ctx, `context: ${(error as Error).message}`);
      }
    },
  });
}

/** An installed package and `sidewire run pi` each load a copy. Pi clears its event bus when it loads them anew. */
function isFirstCopy(pi: ExtensionAPI): boolean {
  const present: string[] = [];
  pi.events.emit(ROLL_CALL, present);
  if (present.length > 0) return false;
  pi.events.on(ROLL_CALL, (list) => (list as string[]).push("sidewire"));
  return true;
}

/** Tells the gateway of a change that the wire would show only with the next request. */
async function report(
  gateway: Gateway | undefined,
  ctx: ExtensionContext,
  kind: "compacted" | "moved" | "left",
): Promise<void> {
  if (!gateway?.endpoint) return;
  const event = { session: ctx.sessionManager.getSessionId(), kind };
  await call(gateway.endpoint, "/sessions", event).catch((error: Error) =>
    notify(ctx, `sidewire: asides may be out of date until the next prompt: ${error.message}`),
  );
}

function notify(ctx: ExtensionContext, message: string, level: "info" | "warning" = "warning"): void {
  if (ctx.hasUI) ctx.ui.notify(message, level);
  else console.error(message);
}
