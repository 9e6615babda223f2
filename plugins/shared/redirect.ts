/**
 * Sends a host's model request to the gateway. The host still sees each model's real URL, from which it derives
 * features, so it builds the request that it would have sent directly.
 *
 * A request that the gateway does not take goes by the original `fetch`, which then fails or succeeds as it would have
 * without us. Labels go only to the gateway, apart from the request. A host request never goes direct.
 */

import { forbidDirect } from "./fork.ts";
import type { Gateway } from "./gateway.ts";
import { send } from "./transport.ts";

export const SESSION = "x-sidewire-session";
export const PURPOSE = "x-sidewire-purpose";
export const PARENT = "x-sidewire-parent";
const CHECKPOINT = "x-sidewire-checkpoint";
export const HOST_REQUEST = "x-sidewire-loan";
export const FAULT = "x-sidewire-fault";

/** How the URL of a model request ends: on the three plain APIs, on Bedrock, and at Google. */
const ENDPOINTS = [
  /\/(messages|responses|chat\/completions)$/,
  /\/model\/.+\/(converse(-stream)?|invoke(-with-response-stream)?)$/,
  /:(generateContent|streamGenerateContent|rawPredict|streamRawPredict)$/,
];
/** The adapters of the library that Pi and DSH share which send through `fetch` in every version. */
export const RELAYED_ADAPTERS = [
  "anthropic-messages",
  "azure-openai-responses",
  "openai-completions",
  "openai-responses",
];
/** Why there is no host request: the gateway could not send another body with its signature. */
export const SIGNED = "its requests are signed";
/** A base URL that an outer `sidewire run` has set leads to the gateway already. */
const LISTENER = "/_sidewire/";
const ESCAPED = "another plug-in's `fetch` goes round it";

export type HeaderList = ConstructorParameters<typeof Headers>[0];
type Input = Parameters<typeof fetch>[0];
export type Labels = Record<string, string>;

/** Those that have been seen to drop the way that they were given. */
const escaping = new WeakSet<typeof fetch>();

export function isModelCall(input: Input): input is string | URL {
  const path = input instanceof Request ? "" : (URL.parse(String(input))?.pathname ?? "");
  return ENDPOINTS.some((end) => end.test(path));
}

/** For a request that may be anyone's: MCP servers, chat services and Pi's own API have a `/messages` too. */
export function isModelRequest(input: Input, init: RequestInit | undefined): input is string | URL {
  if (!isModelCall(input) || init?.method?.toUpperCase() !== "POST") return false;
  return !new URL(input).pathname.endsWith("/messages") || new Headers(init.headers).has("anthropic-version");
}

/** A signature holds for the request's host, path, headers and body, so none of them may change. */
export function isSigned(headers: HeaderList): boolean {
  return new Headers(headers).get("authorization")?.startsWith("AWS4-") ?? false;
}

export async function redirect(
  gateway: Gateway,
  original: typeof fetch,
  input: Input,
  init?: RequestInit,
): Promise<Response> {
  const { labels, headers } = separate(init?.headers);
  const plain = { ...init, headers };
  if (HOST_REQUEST in labels && isSigned(headers)) throw new Error(SIGNED);
  const isRelayed = isModelCall(input) && !new URL(input).pathname.startsWith(LISTENER);
  const outcome = isRelayed ? await forward(gateway, original, new URL(input), plain, labels) : undefined;
  if (outcome instanceof Response) return outcome;
  if (HOST_REQUEST in labels) throw new Error(outcome ?? "the gateway has no route to this provider");
  forbidDirect(outcome ?? "the gateway has no route to this provider");
  if (input instanceof Request) return original(input, plain);
  // Without an attachment, `ready` has just learnt them.
  if (outcome) await gateway.learnRedirects();
  const response = await original(isSigned(headers) ? input : gateway.redirected(String(input)), plain);
  // Only now: an outage is not for us to report.
  if (isRelayed) gateway.goDirect(outcome);
  return response;
}

/** The provider's response, or why the request is still to be sent. Nothing without a gateway. */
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
  let isTaken = false;
  const taken = (): void => {
    isTaken = true;
  };
  const way = {
    endpoint,
    labels,
    dial: gateway.dialler(endpoint, labels),
    keepAlive: gateway.keepAlive,
    taken,
  };
  let response: Response;
  try {
    response = await send(original, url, init, way);
  } catch (error) {
    init.signal?.throwIfAborted();
    const { cause } = error as Error & { cause?: NodeJS.ErrnoException };
    // The provider has had its time.
    if (cause?.code === "UND_ERR_HEADERS_TIMEOUT") throw error;
    return reasonIn(error);
  }
  if (!isTaken) {
    escaping.add(original);
    gateway.goDirect(ESCAPED);
  }
  const fault = response.headers.get(FAULT);
  return fault ? unsent(fault, await response.json()) : response;
}

/** An error's words, without the parts of a URL that may hold a key. */
export function reasonIn(error: unknown): string {
  const { message, cause } = error as Error & { cause?: Error };
  return (cause?.message ?? message).replace(/(\w:\/\/)(?:[^\s/]*@)?([^\s?]*)(?:\?\S*)?/g, "$1$2");
}

/** Why the provider has got nothing, given the gateway's own answer. If it has, this throws as a broken connection does. */
export function unsent(fault: string, answer: unknown): string {
  // On Bedrock the message has no wrapper.
  const { error = answer as Error } = answer as { error?: Error };
  if (fault === "unsent") return reasonIn(error).replace(/^sidewire: /, "");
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

function separate(all: HeaderList): { labels: Labels; headers: Record<string, string> } {
  const isLabel = ([name]: [string, string]): boolean =>
    [SESSION, PURPOSE, PARENT, CHECKPOINT, HOST_REQUEST].includes(name);
  const entries = [...new Headers(all)];
  return {
    labels: Object.fromEntries(entries.filter(isLabel)),
    headers: Object.fromEntries(entries.filter((entry) => !isLabel(entry))),
  };
}
