/** The search tools. Which ones a session has is settled when it starts, so that its declarations never change. */

import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionContext, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import type { Caller, HostSettings, Search } from "../shared/api.ts";
import { type Endpoint, read } from "../shared/control.ts";
import { browse, caller, inWords, search } from "../shared/search.ts";
import type { Host } from "./aside.ts";
import { userMessage } from "./branch.ts";
import { lend } from "./loan.ts";
import { piUsage } from "./usage.ts";

const text = (description: string) => Type.String({ description });
const optional = (description: string) => Type.Optional(text(description));
const domains = (description: string) => Type.Optional(Type.Array(Type.String(), { description }));
const commands = (fields: Parameters<typeof Type.Object>[0]) =>
  Type.Optional(Type.Array(Type.Object(fields)));

const query = text("What to find out, as a question or as keywords");
const ref_id = text("A reference from an earlier result, or a URL");

const PLAIN = {
  name: "web_search",
  label: "Web search",
  description: "Search the web. Returns an answer and its sources.",
  parameters: Type.Object({ query }),
};

const ADVANCED = {
  name: "web_search_advanced",
  label: "Advanced web search",
  description: "Search the web with domain filters, a location or images. Otherwise use web_search.",
  parameters: Type.Object({
    query,
    allowed_domains: domains("Search only these, such as example.com"),
    blocked_domains: domains("Leave these out"),
    country: optional("Two letters, such as GB"),
    region: optional("The user's region"),
    city: optional("The user's city"),
    timezone: optional("Such as Europe/London"),
    context_size: optional("How much of the results to read: low, medium or high"),
    images: Type.Optional(Type.Boolean({ description: "Find images too" })),
  }),
};

const BROWSE = {
  name: "web_browse",
  label: "Browse the web",
  description: "Search, then open, search within, follow links of, or capture pages by their references.",
  parameters: Type.Object({
    search_query: commands({ q: query }),
    open: commands({ ref_id, lineno: Type.Optional(Type.Integer({ description: "The line to start at" })) }),
    find: commands({ ref_id, pattern: text("The text to find") }),
    click: commands({ ref_id, id: Type.Integer({ description: "The link's number" }) }),
    screenshot: commands({ ref_id, pageno: Type.Integer({ description: "A PDF's page, from 0" }) }),
  }),
};

type Run = (wish: object, ctx: ExtensionContext, signal?: AbortSignal) => Promise<string>;

export async function offerSearch(host: Host, warn: (message: string) => void): Promise<void> {
  const { pi, ctx, gateway } = host;
  const offer = (tool: Pick<ToolDefinition, keyof typeof PLAIN>, run: Run): void => {
    if (pi.getAllTools().some(({ name }) => name === tool.name)) {
      warn(`sidewire: another extension already has the tool ${tool.name}`);
      return;
    }
    pi.registerTool({
      ...tool,
      async execute(_id, wish, signal, _update, own) {
        return {
          content: [{ type: "text", text: await run(wish as object, own, signal) }],
          details: undefined,
        };
      },
    });
  };
  const searches: Run = async (wish, own, signal) => {
    const [endpoint, caller, model] = await reach(host, own);
    const found = await search(endpoint, { ...(wish as Search), caller, timeout_s: undefined }, signal);
    if (found.usage && model) {
      const [provider, id] = [found.route ?? model.provider, found.model ?? model.id];
      pi.appendUsage({ kind: "search", provider, model: id, usage: piUsage(model, found) });
    }
    if (found.error) throw new Error(found.error);
    return inWords(found);
  };
  const browses = async (wish: object | undefined, own: ExtensionContext, signal?: AbortSignal) => {
    const [endpoint, caller] = await reach(host, own);
    return browse(endpoint, { caller, commands: JSON.stringify(wish) }, signal);
  };

  try {
    await gateway.ready();
    if (!gateway.endpoint) return;
    const settings = (await read<HostSettings>(gateway.endpoint, "/settings")).search;
    if (settings.enabled) offer(PLAIN, searches);
    if (settings.advanced) offer(ADVANCED, searches);
    if (settings.alpha) await browses(undefined, ctx).then(() => offer(BROWSE, browses));
  } catch (error) {
    warn(`sidewire: a search tool is not offered: ${(error as Error).message}`);
  }
}

/** Lends the gateway Pi's credentials: the current model's on Responses, else those that Pi has for the fallback. */
async function reach(
  { gateway, session }: Host,
  ctx: ExtensionContext,
): Promise<[Endpoint, Caller, Model<Api> | undefined]> {
  await gateway.ready();
  const { endpoint } = gateway;
  if (!endpoint)
    throw new Error("search needs the gateway, which is not running; `sidewire start` brings it back");
  const settings = (await read<HostSettings>(endpoint, "/settings")).search;
  const { fallback } = settings;
  const candidates = [
    ctx.model,
    fallback ? ctx.modelRegistry.find(fallback.route, fallback.model) : undefined,
  ];
  const model = candidates.find(
    (own) => own?.api.endsWith("-responses") && ctx.modelRegistry.hasConfiguredAuth(own),
  );
  const loan = model && (await lend(ctx, model, { messages: [userMessage("Search.")] }));
  return [endpoint, caller(settings, session, loan), model ?? ctx.model];
}
