/** Backs DSH's `web_search` with hosted search. The tool, and so what the model is told of it, stays DSH's own. */

import { AsyncLocalStorage } from "node:async_hooks";
import type { SearchSettings } from "../shared/api.ts";
import type { Link } from "../shared/link.ts";
import { SEARCH_PROMPT, search } from "../shared/search.ts";
import { userMessage } from "./messages.ts";
import { patch } from "./patch.ts";
import type { DshSession, Open } from "./session.ts";
import type { Context, Found, Query, Session, Target } from "./types.ts";
import { apiOf } from "./wire.ts";

/** Lets the gateway's deadline pass first, which has a reason and a ledger row. */
const GRACE_MS = 5000;

export function hostSearch(ctx: Context, open: Open): void {
  // DSH tells its search service nothing of the caller.
  const calling = new AsyncLocalStorage<Link | undefined>();
  const deadlines = new Map<{ timeoutMs?: number }, number | undefined>();
  ctx.effect(() => () => {
    for (const [tool, original] of deadlines) tool.timeoutMs = original;
  });

  // Before DSH's listener that applies the deadline.
  ctx.on(
    "tools/execute",
    async ({ name, agent }, next) => {
      const [web, tool] = name === "web_search" ? [ctx.get("web"), ctx.get("tools")?.get(name, agent)] : [];
      if (!agent || !web || !tool) return next();
      patch(ctx, web, "search", (original, request, signal) => {
        const link = calling.getStore();
        return link ? find(link, request, signal) : original(request, signal);
      });
      const { link } = open(agent.session);
      const settings = (await link.reach())?.search;
      const isHosted = settings?.enabled && (searchingModel(agent.session) || settings.fallback);
      if (!deadlines.has(tool)) deadlines.set(tool, tool.timeoutMs);
      tool.timeoutMs = isHosted ? settings.timeout_s * 1000 + GRACE_MS : deadlines.get(tool);
      return calling.run(isHosted ? link : undefined, next);
    },
    { prepend: true },
  );
}

/** `planned` is the model of a request that is still to come. */
export async function searcher(
  session: DshSession,
  { fallback }: SearchSettings,
  signal?: AbortSignal,
  planned?: Target,
) {
  const { link, wire, log } = session;
  const requestTo = (target: Target) => ({ ...target, messages: [userMessage(log, SEARCH_PROMPT)], signal });
  const url = planned && !apiOf(log, planned) ? await wire.destination(requestTo(planned)) : undefined;
  const current = url?.pathname.endsWith("/responses") ? planned : searchingModel(log, planned);
  const target = current ?? (fallback && { provider: fallback.route, model: fallback.model });
  if (!target) return { ticket: undefined };
  return {
    ticket: await wire
      .hostRequest(link.gateway, log, requestTo(target), current ? undefined : true)
      .catch(() => undefined),
  };
}

/** The conversation's model, or nothing where the fallback serves. */
function searchingModel(log: Session, config = log.requestHeader()?.config): Target | undefined {
  return config && apiOf(log, config)?.endsWith("-responses") ? config : undefined;
}

async function find(link: Link, { query, maxResults }: Query, signal?: AbortSignal): Promise<Found> {
  const found = await search(link, { query }, signal);
  const listed = found.sources.slice(0, maxResults);
  const sources = listed.map(({ url, title }) => (title ? { url, title } : { url }));
  return { content: found.answer, sources, truncated: sources.length < found.sources.length };
}
