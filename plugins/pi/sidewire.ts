/** The Pi extension: attaches each session to the gateway, and labels its model requests so that they go there. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { showCheckpoint, warnOfLostHistory } from "../shared/checkpoint.ts";
import { CONTEXT_DESCRIPTION, CONTEXT_TOPICS, contextCommand } from "../shared/context.ts";
import { forbidDirect } from "../shared/fork.ts";
import { labelsOf } from "../shared/redirect.ts";
import { offerSearchTools } from "../shared/search.ts";
import { trackBranch } from "./branch.ts";
import { currentCall, whyNotRelayed } from "./calls.ts";
import { currentCheckpoint, restored, unmarked } from "./checkpoint.ts";
import { registerCommands } from "./commands.ts";
import { summarise } from "./compaction.ts";
import { confineFork } from "./fork.ts";
import { notify, type OpenSession, open } from "./host.ts";
import { waitForThreshold } from "./pressure.ts";
import { trackPurpose } from "./purpose.ts";
import { routeQuestions } from "./question-mark.ts";
import { redirectTo } from "./redirect.ts";
import { drawSentBack } from "./sent-back.ts";
import { priced } from "./usage.ts";

const ROLL_CALL = "sidewire:roll-call";

export default function sidewire(pi: ExtensionAPI): void {
  if (!isFirstCopy(pi)) return;
  confineFork(pi);
  const nextPurpose = trackPurpose(pi);
  let session: OpenSession | undefined;
  // In this order, a question that goes aside is not taken for a steer.
  offerCommands(pi, () => session);
  routeQuestions(pi, () => session);
  const branch = trackBranch(pi);
  pi.on("input", ({ source }) => {
    if (source === "interactive") session?.asides.putAway();
  });
  drawSentBack(pi);
  waitForThreshold(pi, () => session);

  pi.on("session_start", async (_event, ctx) => {
    session?.link.gateway.close();
    session = open(pi, ctx, branch);
    redirectTo(session.link.gateway, session.link.host.session);
    await offerSearchTools(session.link);
  });

  pi.on("session_before_compact", (event) => session && summarise(session, event));
  // Pi summarises the branch that is left from this very list, which also has the messages behind each marker.
  pi.on("session_before_tree", ({ preparation: { entriesToSummarize: entries } }) => {
    Object.assign(entries, entries.map(unmarked));
  });
  // The earliest hook, so that other extensions' filters see the history too.
  pi.on("context", ({ messages }, ctx) => {
    const lost = () => session && warnOfLostHistory(session.link);
    // In place, because Pi moves its system messages when it gets other messages back.
    restored(ctx, messages, lost).forEach((message, at) => void Object.assign(messages[at] ?? {}, message));
  });

  pi.on("before_agent_start", async () => {
    const message = await session?.asides.collect();
    return message && { message };
  });
  pi.on("turn_end", async ({ toolResults }) => {
    if (toolResults.length > 0) await session?.asides.steer();
  });

  pi.on("session_compact", () => session?.link.report("compacted"));
  pi.on("session_tree", () => session?.link.report("moved"));

  pi.on("session_shutdown", async ({ reason }) => {
    await session?.asides.close();
    if (reason !== "quit" && reason !== "reload") await session?.link.report("left");
    await session?.link.gateway.catchUp();
    session?.link.gateway.close();
  });

  pi.on("before_provider_headers", async (_event, ctx) => {
    const [purpose, call] = [nextPurpose(), currentCall()];
    if (!session || !ctx.model) return;
    const { link } = session;
    // Another session may have started in this process since, such as an extension's subagent.
    redirectTo(link.gateway, link.host.session);
    if (!call) return link.gateway.goDirect("its model calls do not pass the plug-in");
    const doubt = whyNotRelayed(call.api ?? ctx.model.api);
    if (doubt) forbidDirect(doubt);
    const [gateway, marked] = [await link.ready(), currentCheckpoint(ctx)];
    call.labels = labelsOf(ctx.sessionManager.getSessionId(), purpose, marked?.id);
    await gateway?.offerPrice(priced(ctx.model));
    await showCheckpoint(link, gateway, marked);
  });
}

function offerCommands(pi: ExtensionAPI, current: () => OpenSession | undefined): void {
  registerCommands(pi, {
    aside: {
      description: "Ask a side question that the agent never sees, or reopen the last one",
      handler: async (words) => current()?.asides.command(words),
    },
    context: {
      description: CONTEXT_DESCRIPTION,
      // With a complete topic on offer, Enter would take that instead of running the command.
      getArgumentCompletions: (prefix) =>
        CONTEXT_TOPICS.filter((topic) => topic.startsWith(prefix) && topic !== prefix).map((value) => ({
          value,
          label: value,
        })),
      handler: async (words, ctx) => {
        const [link, window] = [current()?.link, ctx.getContextUsage()?.contextWindow];
        try {
          if (link) notify(ctx, await contextCommand(link, words, undefined, window), "info");
        } catch (error) {
          notify(ctx, `context: ${(error as Error).message}`);
        }
      },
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
