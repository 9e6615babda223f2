/**
 * Sends a host's model request to the gateway. The host still sees each model's real URL, from which it derives
 * features, so it builds the request that it would have sent directly.
 *
 * A request that the gateway does not take goes by the original `fetch`, which then fails or succeeds as it would have
 * without us. Labels go only to the gateway, apart from the request. A host request never goes direct.
 */

import { forbidDirect } from "./fork.ts";
import type { Gateway } from "./gateway.ts";
import { type Dial, send } from "./transport.ts";

export const SESSION = "x-sidewire-session";
const PURPOSE = "x-sidewire-purpose";
export const PARENT = "x-sidewire-parent";
const CHECKPOINT = "x-sidewire-checkpoint";
export const HOST_REQUEST = "x-sidewire-loan";
const FAULT = "x-sidewire-fault";

/** What the three APIs add to a base URL. */
const ENDPOINT = /\/(messages|responses|chat\/completions)$/;
/** The adapters of the library that Pi and DSH share which speak those APIs through `fetch`. */
export const RELAYED_ADAPTERS = [
  "anthropic-messages",
  "azure-openai-responses",
  "openai-completions",
  "openai-responses",
];
/** A base URL that an outer `sidewire run` has set leads to the gateway already. */
const LISTENER = "/_sidewire/";
const ESCAPED = "another plug-in's `fetch` goes round it";

export type HeaderList = ConstructorParameters<typeof Headers>[0];
type Input = Parameters<typeof fetch>[0];
type Labels = Record<string, string>;

/** Those that have been seen to drop the way that they were given. */
const escaping = new WeakSet<typeof fetch>();

export function isModelCall(input: Input): input is string | URL {
  return !(input instanceof Request) && ENDPOINT.test(URL.parse(String(input))?.pathname ?? "");
}

export async function redirect(
  gateway: Gateway,
  original: typeof fetch,
  input: Input,
  init?: RequestInit,
): Promise<Response> {
  const { labels, headers } = separate(init?.headers);
  const plain = { ...init, headers };
  const isRelayed = isModelCall(input) && !new URL(input).pathname.startsWith(LISTENER);
  const outcome = isRelayed ? await forward(gateway, original, new URL(input), plain, labels) : undefined;
  if (outcome instanceof Response) return outcome;
  if (HOST_REQUEST in labels) throw new Error(outcome ?? "the gateway has no route to this provider");
  forbidDirect(outcome ?? "the gateway has no route to this provider");
  if (input instanceof Request) return original(input, plain);
  // Without an attachment, `ready` has just learnt them.
  if (outcome) await gateway.learnRedirects();
  const response = await original(gateway.redirected(String(input)), plain);
  // Only now: an outage is not for us to report.
  if (outcome) gateway.goDirect(outcome);
  return response;
}

/** The provider's response, or why the request is still to be sent. Nothing if the user has been told that. */
async function forward(
  gateway: Gateway,
  original: typeof fetch,
  url: URL,
  init: RequestInit,
  labels: Labels,
): Promise<Response | string | undefined> {
  await gateway.attached();
  const { endpoint } = gateway;
  if (!endpoint) return undefined;
  if (escaping.has(original)) return ESCAPED;
  if (typeof init.body !== "string" && !(init.body instanceof Uint8Array))
    return "its requests cannot be sent twice";
  let isDialled = false;
  const dial: Dial = (origin, variables) => {
    isDialled = true;
    return gateway.dialler(endpoint, labels)(origin, variables);
  };
  let response: Response;
  try {
    response = await send(original, url, init, endpoint, dial);
  } catch (error) {
    init.signal?.throwIfAborted();
    const { message, cause } = error as Error & { cause?: NodeJS.ErrnoException };
    // The provider has had its time.
    if (cause?.code === "UND_ERR_HEADERS_TIMEOUT") throw error;
    return cause?.message ?? message;
  }
  if (!isDialled) {
    escaping.add(original);
    gateway.goDirect(ESCAPED);
  }
  const fault = response.headers.get(FAULT);
  if (!fault) return response;
  const { error } = (await response.json()) as { error: { message: string } };
  if (fault === "unsent") return error.message.replace(/^sidewire: /, "");
  const reset = { code: "ECONNRESET" };
  throw Object.assign(
    new TypeError("fetch failed", { cause: Object.assign(new Error(error.message), reset) }),
    reset,
  );
}

export function labelsOf(session: string, purpose: string, checkpoint?: string): Labels {
  return { [SESSION]: session, [PURPOSE]: purpose, ...(checkpoint && { [CHECKPOINT]: checkpoint }) };
}

export function labelled(init: RequestInit | undefined, labels: Labels): RequestInit {
  return { ...init, headers: { ...Object.fromEntries(new Headers(init?.headers)), ...labels } };
}

export function separate(all: HeaderList): { labels: Labels; headers: Record<string, string> } {
  const isLabel = ([name]: [string, string]): boolean =>
    [SESSION, PURPOSE, PARENT, CHECKPOINT, HOST_REQUEST].includes(name);
  const entries = [...new Headers(all)];
  return {
    labels: Object.fromEntries(entries.filter(isLabel)),
    headers: Object.fromEntries(entries.filter((entry) => !isLabel(entry))),
  };
}
