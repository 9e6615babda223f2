/** The control calls of hosted search, and a result as a model reads it. */

import type { Browse, Browsed, Caller, Search, Searched, SearchSettings, Source } from "./api.ts";
import { type Endpoint, once } from "./control.ts";
import { variables } from "./transport.ts";

/** Pages that were consulted but not cited are listed until there are this many in all. */
const LISTED = 10;

/** The gateway may have been started from another environment, so the fallback's key and proxy come from this one. */
export function caller(settings: SearchSettings, session: string | undefined, loan?: string): Caller {
  const egress = { reader: "pi", variables: variables() };
  const name = settings.fallback_key_env;
  return { session, loan, fallback_key: name ? process.env[name] : undefined, egress };
}

/** A failure is in `error`, beside what it cost. */
export function search(endpoint: Endpoint, wish: Search, signal?: AbortSignal): Promise<Searched> {
  return once(endpoint, "/searches", wish, signal);
}

export async function browse(endpoint: Endpoint, wish: Browse, signal?: AbortSignal): Promise<string> {
  const { output, error } = await once<Browsed>(endpoint, "/browse", wish, signal);
  if (error) throw new Error(error);
  return output;
}

export function inWords({ answer, sources, images }: Searched): string {
  const list = (heading: string, found: Source[]): string[] =>
    found.length > 0
      ? [[heading, ...found.map(({ url, title }) => `- ${url} ${title ?? ""}`.trim())].join("\n")]
      : [];
  const listed = sources.filter(({ cited }, at) => cited || at < LISTED);
  return [answer, ...list("Sources:", listed), ...list("Images:", images)].join("\n\n");
}
