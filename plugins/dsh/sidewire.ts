/** The DSH plug-in: sends each session's model calls through the gateway, and answers its compactions and searches. */

import { Attachments } from "../shared/attachments.ts";
import { commands, register } from "./commands.ts";
import { summarise } from "./compaction.ts";
import { gapsOf } from "./features.ts";
import { opener } from "./host.ts";
import { noteEvent } from "./log.ts";
import { Panes } from "./panes.ts";
import { coordinatePressure } from "./pressure.ts";
import { prepare, send } from "./requests.ts";
import { hostSearch } from "./search.ts";
import { addSearchTools } from "./search-tools.ts";
import type { DshSession } from "./session.ts";
import { openSwitch } from "./switch.ts";
import type { Context, Request, Schemas, Stream, Switch } from "./types.ts";
import { Wire } from "./wire.ts";

export const name = "sidewire";

/** Not exported as `inject`, since DSH would not start a profile that lacks one. */
const NEEDED = ["agents", "dshHomePath", "llm", "loader", "sessions", "settings"] as const;

export async function apply(ctx: Context): Promise<void> {
  // DSH's own copy: no package can be resolved from where this file lies.
  const found = await ctx.loader.import("@deepseek-ai/schemastery").catch(() => ({}));
  const { default: schemas } = found as { default?: Schemas };
  ctx.inject(NEEDED, (scope) => start(scope, openSwitch(scope, schemas)));
  afterLoading(ctx, () => {
    const missing = NEEDED.filter((service) => !ctx.get(service)).join(", ");
    if (missing) console.error(`sidewire: dsh runs without the gateway: this profile has no ${missing}`);
  });
}

function start(ctx: Context, setting: Switch): void {
  const [wire, attachments] = [new Wire(ctx), new Attachments()];
  const open = opener(ctx, wire, attachments, () => setting.get().enabled);
  ctx.effect(() => () => attachments.detach());

  ctx.on("llm/stream", (request, next) => {
    const log = ctx.sessions.get(request.sessionId ?? "");
    return log && !wire.hasStarted(request) ? intercept(open(log), request, next) : next();
  });
  // The gateway may know a session from before, and be asked about it ahead of its next request.
  const join = (agents = ctx.agents.list()): void => {
    for (const agent of agents) {
      const session = open(agent.session);
      void session.link.ready();
      void gapsOf(session).then((gaps) => gaps.forEach((gap) => void session.link.warnOnce(gap)));
    }
  };
  join();
  ctx.on("agent/created", ({ agent }) => join([agent]));
  ctx.on("session/disposed", (log) => open(log).link.leave());
  ctx.on("session/event", (log, event) => {
    noteEvent(log, event);
    if (event.type === "compaction/summary") void open(log).link.report("compacted");
  });
  coordinatePressure(ctx, open);
  hostSearch(ctx, open);
  addSearchTools(ctx, open);
  const offered = commands(open, new Panes(ctx), setting, join);
  // The second to register a name is refused, and another plug-in would take DSH down with it.
  ctx.inject(["commands"], (scope) =>
    afterLoading(scope, () => {
      for (const command of offered) {
        try {
          register(scope.commands, command);
        } catch (error) {
          console.error(`sidewire: /${command.name} is not offered: ${(error as Error).message}`);
        }
      }
    }),
  );
}

function afterLoading(ctx: Context, act: () => void): void {
  let isLoaded = true;
  ctx.effect(() => () => {
    isLoaded = false;
  });
  ctx.loader.await().then(
    () => isLoaded && act(),
    () => {},
  );
}

async function* intercept(session: DshSession, request: Request, next: () => Stream): Stream {
  const prepared = await prepare(session, request);
  yield* (request.purpose === "compaction" ? summarise : send)(session, prepared, next);
}
