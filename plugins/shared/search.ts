/** Hosted search, for a host's own tool or as tools that are added to it. */

import type { Browsed, Caller, HostSettings, Search, Searched, Source } from "./api.ts";
import { once, read } from "./control.ts";
import type { Link } from "./link.ts";
import { ADVANCED, BROWSE, PLAIN } from "./search-tools.ts";
import { variables } from "./transport.ts";

/** Pages that were consulted but not cited are listed until there are this many in all. */
const LISTED = 10;

/** All that a search's host request says, since only its credentials count. */
export const SEARCH_PROMPT = "Search.";

export async function search(link: Link, wish: Search, signal?: AbortSignal): Promise<Searched> {
  const { endpoint, caller, searcher } = await prepare(link, signal);
  const request = { ...wish, caller, timeout_s: undefined };
  const found = await once<Searched>(endpoint, "/searches", request, signal);
  if (found.usage) searcher?.recordUsage?.(found);
  if (found.error) throw new Error(found.error);
  return found;
}

/** To call when a session starts, so that its declarations never change. */
export async function offerSearchTools(link: Link): Promise<void> {
  const addTool = link.capability("addTool");
  const searches = async (wish: object, signal?: AbortSignal) => inWords(await search(link, wish, signal));
  try {
    const endpoint = (await link.ready())?.endpoint;
    if (!endpoint) return;
    const { enabled, advanced, alpha } = (await read<HostSettings>(endpoint, "/settings")).search;
    if (enabled) addTool(PLAIN, searches);
    if (advanced) addTool(ADVANCED, searches);
    // A call without commands finds out whether the provider can browse.
    if (alpha) await browse(link).then(() => addTool(BROWSE, (wish, signal) => browse(link, wish, signal)));
  } catch (error) {
    link.warn(`a search tool is not offered: ${(error as Error).message}`);
  }
}

async function browse(link: Link, commands?: object, signal?: AbortSignal): Promise<string> {
  const { endpoint, caller } = await prepare(link, signal);
  const request = { caller, commands: JSON.stringify(commands) };
  const { output, error } = await once<Browsed>(endpoint, "/browse", request, signal);
  if (error) throw new Error(error);
  return output;
}

async function prepare(link: Link, signal?: AbortSignal) {
  const endpoint = (await link.ready())?.endpoint;
  if (!endpoint)
    throw new Error("search needs the gateway, which is not running; `sidewire start` brings it back");
  const settings = (await read<HostSettings>(endpoint, "/settings")).search;
  const searcher = await link.host.searcher?.(settings, signal);
  // The gateway may have been started from another environment, so the fallback's key and proxy come from this one.
  const fallback_key = settings.fallback_key_env ? process.env[settings.fallback_key_env] : undefined;
  const egress = { reader: "pi", variables: variables() };
  const caller: Caller = { session: link.host.session, loan: searcher?.ticket, fallback_key, egress };
  return { endpoint, caller, searcher };
}

function inWords({ answer, sources, images }: Searched): string {
  const list = (heading: string, found: Source[]): string[] =>
    found.length > 0
      ? [[heading, ...found.map(({ url, title }) => `- ${url} ${title ?? ""}`.trim())].join("\n")]
      : [];
  const listed = sources.filter(({ cited }, at) => cited || at < LISTED);
  return [answer, ...list("Sources:", listed), ...list("Images:", images)].join("\n\n");
}
