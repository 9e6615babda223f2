/** Backs DSH's `web_search` with hosted search. The tool, and so what the model is told of it, stays DSH's own. */

import { AsyncLocalStorage } from "node:async_hooks";
import { caller, search } from "../shared/search.ts";
import type { Found, Session, Target } from "./host.ts";
import type { Link, Reached } from "./link.ts";
import { userMessage } from "./messages.ts";
import { patch } from "./patch.ts";
import { apiOf } from "./wire.ts";

/** Lets the gateway's deadline pass first, which has a reason and a ledger row. */
const GRACE_MS = 5000;

interface Hosted extends Reached {
  session: Session;
  /** The conversation's model, or nothing where the fallback serves. */
  target: Target | undefined;
}

export function hostSearch(link: Link): void {
  const { ctx } = link;
  // DSH tells its search service nothing of the caller.
  const calling = new AsyncLocalStorage<Hosted | undefined>();
  const deadlines = new Map<{ timeoutMs?: number }, number | undefined>();
  ctx.effect(() => () => {
    for (const [tool, own] of deadlines) tool.timeoutMs = own;
  });

  // Before DSH's listener that applies the deadline.
  ctx.on(
    "tools/execute",
    async ({ name, agent }, next) => {
      const [web, tool] = name === "web_search" ? [ctx.get("web"), ctx.get("tools")?.get(name, agent)] : [];
      if (!agent || !web || !tool) return next();
      patch(
        ctx,
        web,
        "search",
        (own) =>
          function (this: unknown, request, signal) {
            const hosted = calling.getStore();
            return hosted ? find(link, hosted, request, signal) : own.call(this, request, signal);
          },
      );
      const hosted = await hostedFor(link, agent.session);
      if (!deadlines.has(tool)) deadlines.set(tool, tool.timeoutMs);
      tool.timeoutMs = hosted ? hosted.settings.search.timeout_s * 1000 + GRACE_MS : deadlines.get(tool);
      return calling.run(hosted, next);
    },
    { prepend: true },
  );
}

/** Nothing where DSH's own search should run. */
async function hostedFor(link: Link, session: Session): Promise<Hosted | undefined> {
  const reached = await link.reach(session);
  if (!reached?.settings.search.enabled) return undefined;
  const config = session.requestHeader()?.config;
  const target = config && apiOf(session, config)?.endsWith("-responses") ? config : undefined;
  return target || reached.settings.search.fallback ? { ...reached, session, target } : undefined;
}

async function find(
  link: Link,
  { gateway, endpoint, settings, session, target }: Hosted,
  { query, maxResults = Number.POSITIVE_INFINITY }: { query: string; maxResults?: number },
  signal?: AbortSignal,
): Promise<Found> {
  const { fallback } = settings.search;
  const lender = target ?? (fallback && { provider: fallback.route, model: fallback.model });
  const request = lender && { ...lender, messages: [userMessage("Search.")], signal };
  // Without a loan, the gateway uses the conversation's newest credential or the fallback's key.
  const loan = request
    ? await link.wire.lend(gateway, session, request, !target).catch(() => undefined)
    : undefined;
  const found = await search(endpoint, { query, caller: caller(settings.search, session.id, loan) }, signal);
  if (found.error) throw new Error(found.error);
  const sources = found.sources
    .slice(0, maxResults)
    .map(({ url, title }) => (title ? { url, title } : { url }));
  return { content: found.answer, sources, truncated: sources.length < found.sources.length };
}
