/** The DSH plug-in: sends each session's model calls through the gateway, and answers its compactions and searches. */

import { Attachments } from "../shared/attachments.ts";
import { commands } from "./commands.ts";
import { summarise } from "./compaction.ts";
import { opener } from "./host.ts";
import { coordinatePressure } from "./pressure.ts";
import { prepare, send } from "./requests.ts";
import { hostSearch } from "./search.ts";
import type { DshSession } from "./session.ts";
import type { Context, Request, Stream } from "./types.ts";
import { Wire } from "./wire.ts";

export const name = "sidewire";
export const inject = ["agents", "llm", "loader", "sessions", "settings"];

interface Schemas {
  object(fields: object): unknown;
  boolean(): { default(value: boolean): unknown };
}

export async function apply(ctx: Context): Promise<void> {
  // DSH's own copy: no package can be resolved from where this file lies.
  const { default: schemas } = (await ctx.loader.import("@deepseek-ai/schemastery")) as { default: Schemas };
  const schema = schemas.object({ enabled: schemas.boolean().default(true) });
  const setting = ctx.settings.register(name, schema);
  const [wire, attachments] = [new Wire(ctx), new Attachments()];
  const open = opener(ctx, wire, attachments, () => setting.get().enabled);
  ctx.effect(() => () => attachments.detach());

  ctx.on("llm/stream", (request, next) => {
    const log = ctx.sessions.get(request.sessionId ?? "");
    return log && !wire.hasStarted(request) ? intercept(open(log), request, next) : next();
  });
  // The gateway may know a session from before, and be asked about it ahead of its next request.
  const join = (agents = ctx.agents.list()): void => {
    for (const { session } of agents) void open(session).link.ready();
  };
  join();
  ctx.on("agent/created", ({ agent }) => join([agent]));
  ctx.on("session/disposed", (log) => open(log).link.leave());
  ctx.on("session/event", (log, { type }) => {
    if (type === "compaction/summary") void open(log).link.report("compacted");
  });
  coordinatePressure(ctx, open);
  hostSearch(ctx, open);
  ctx.inject(["commands"], (scope) => {
    for (const command of commands(open, setting, join)) scope.commands.register(command);
  });
}

async function* intercept(session: DshSession, request: Request, next: () => Stream): Stream {
  const prepared = await prepare(session, request);
  yield* (request.purpose === "compaction" ? summarise : send)(session, prepared, next);
}
