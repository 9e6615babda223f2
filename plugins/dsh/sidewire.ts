/** The DSH plug-in: sends each session's model calls through the gateway, and answers its compactions and searches. */

import { commands } from "./commands.ts";
import { summarise } from "./compaction.ts";
import type { Context, Request, Session, Stream } from "./host.ts";
import { Link } from "./link.ts";
import { coordinatePressure } from "./pressure.ts";
import { prepare, send } from "./requests.ts";
import { hostSearch } from "./search.ts";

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
  const link = new Link(ctx, ctx.settings.register(name, schema));

  ctx.on("llm/stream", (request, next) => {
    const session = ctx.sessions.get(request.sessionId ?? "");
    return session && !link.wire.isOwn(request) ? intercept(link, session, request, next) : next();
  });
  link.offerHooks();
  ctx.on("agent/created", ({ agent }) => link.offerHooks([agent]));
  ctx.on("session/event", (session, { type }) => {
    if (type === "compaction/summary") link.reportCompacted(session);
  });
  coordinatePressure(link);
  hostSearch(link);
  ctx.inject(["commands"], (scope) => {
    for (const command of commands(link)) scope.commands.register(command);
  });
}

async function* intercept(link: Link, session: Session, request: Request, next: () => Stream): Stream {
  const prepared = await prepare(link, session, request);
  yield* (request.purpose === "compaction" ? summarise : send)(link, session, prepared, next);
}
