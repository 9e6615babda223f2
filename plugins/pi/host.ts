/** A Pi session as a `Host`. */

import type { ToolCall } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { SearchSettings } from "../shared/api.ts";
import { Attachments } from "../shared/attachments.ts";
import type { Fork, Searcher } from "../shared/host.ts";
import { Link } from "../shared/link.ts";
import { SEARCH_PROMPT } from "../shared/search.ts";
import { sayAtExit } from "../shared/unseen.ts";
import { Asides } from "./asides.ts";
import { userMessage } from "./branch.ts";
import { currentCheckpoint } from "./checkpoint.ts";
import { eject } from "./compaction.ts";
import { Direct } from "./direct.ts";
import { judge, listeners, REBUILD_HOOKS, REQUEST_HOOKS } from "./hooks.ts";
import { hostRequest } from "./host-request.ts";
import type { PiSession } from "./session.ts";
import { recordUsage, usageEntry } from "./usage.ts";

export type OpenSession = PiSession & { asides: Asides };

/** Each session has an attachment to itself, since Pi loads the extension anew for it. */
export function open(pi: ExtensionAPI, ctx: ExtensionContext, branch: PiSession["branch"]): OpenSession {
  const id = ctx.sessionManager.getSessionId();
  const link: Link = new Link(new Attachments(), {
    name: "Pi",
    session: id,
    directory: ctx.cwd,
    launch: {
      batch: !ctx.hasUI,
      log: ctx.sessionManager.getSessionFile() ?? null,
      session: id,
      restricted: hasOwnExtensions(),
    },
    notify: (message) => notify(ctx, message),
    sayAtExit: ctx.hasUI ? sayAtExit : undefined,
    worksAlone: true,
    showMiss: (message) => ctx.hasUI && notify(ctx, message),
    fork: () => fork(session),
    deliver: (text) => asides.deliver(text),
    sentBack: () => asides.expect(),
    judge: (call) => judge(pi, ctx, { type: "toolCall", ...call } as ToolCall),
    checkpoint: () => currentCheckpoint(ctx),
    eject: () => eject(session),
    searcher: (settings) => searcher(session, settings),
    addTool(tool, run) {
      if (pi.getAllTools().some(({ name }) => name === tool.name))
        return link.warn(`another extension already has the tool ${tool.name}`);
      pi.registerTool({
        ...tool,
        async execute(_id, input, signal) {
          const text = await run(input as object, signal);
          return { content: [{ type: "text", text }], details: undefined };
        },
      });
    },
  });
  const session = { pi, ctx, link, branch };
  const asides = new Asides(session);
  return { ...session, asides };
}

/** Whether its command line loads any but this one. They are its permission rules. */
function hasOwnExtensions(): boolean {
  const loads = (word: string | undefined) => word === "-e" || word === "--extension";
  return process.argv.some((word, at, all) => loads(all[at - 1]) && !/[/\\]pi[/\\]sidewire\.ts$/.test(word));
}

export function notify(ctx: ExtensionContext, message: string, level: "info" | "warning" = "warning"): void {
  if (ctx.hasUI) ctx.ui.notify(message, level);
  else console.error(message);
}

function fork({ pi, ctx, branch }: PiSession): Fork {
  const forked = branch(ctx);
  const { model, context, options } = forked;
  return {
    hostRequest(question, signal) {
      const messages = [...context.messages, userMessage(question)];
      return hostRequest(ctx, model, { ...context, messages }, { ...options, signal });
    },
    hasProcess: ctx.sessionManager.getSessionFile() !== undefined,
    filters: () => ({
      unfiltered_by: listeners(ctx, REQUEST_HOOKS),
      rebuilt_unfiltered_by: listeners(ctx, REBUILD_HOOKS),
    }),
    recordUsage: (request) => recordUsage(pi, model, request),
    answerAlone: (reason, earlier) => new Direct(ctx.modelRegistry, forked, reason, earlier),
  };
}

/** The current model on Responses, else the fallback, if Pi has its credentials. */
async function searcher({ pi, ctx }: PiSession, { fallback }: SearchSettings): Promise<Searcher> {
  const { modelRegistry: models } = ctx;
  const candidates = [ctx.model, fallback ? models.find(fallback.route, fallback.model) : undefined];
  const able = candidates.find((it) => it?.api.endsWith("-responses") && models.hasConfiguredAuth(it));
  const model = able ?? ctx.model;
  return {
    ticket: able && (await hostRequest(ctx, able, { messages: [userMessage(SEARCH_PROMPT)] })),
    recordUsage: (found) => model && pi.appendUsage({ kind: "search", ...usageEntry(model, found) }),
  };
}
