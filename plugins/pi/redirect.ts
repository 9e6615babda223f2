/** Sends Pi's labelled model requests to the gateway by wrapping `fetch` and `WebSocket`. */

import type { Gateway } from "../shared/gateway.ts";
import { type HeaderList, HOST_REQUEST, redirect, SESSION, separate } from "../shared/redirect.ts";
import { dispatcher } from "../shared/transport.ts";

/** Other adapters may use a transport that is not wrapped, and would carry the labels to the provider. */
const RELAYED = new Set<string>([
  "anthropic-messages",
  "azure-openai-responses",
  "openai-codex-responses",
  "openai-completions",
  "openai-responses",
  // Stands for one of the other models, chosen for each request.
  "pi-virtual",
]);

/** Pi loads this module anew for each session, while the wrappers stay. */
const SLOT = Symbol.for("sidewire.redirect");

interface Slot {
  gateway: Gateway;
  fetch: typeof fetch;
}

type SocketOptions = { headers?: HeaderList };

const host = globalThis as { [SLOT]?: Slot };

/** Why requests on this API cannot pass through the gateway, if they cannot. */
export function whyNotRelayed(api: string): string | undefined {
  return RELAYED.has(api) ? undefined : `the ${api} API cannot be relayed`;
}

/** The wrapped `fetch`, even if another extension has replaced the global one since. */
export const redirectedFetch: typeof fetch = (input, init) =>
  host[SLOT]?.fetch(input, init) ?? Promise.reject(new Error("no session has started"));

export function redirectTo(gateway: Gateway): void {
  if (host[SLOT]) {
    host[SLOT].gateway = gateway;
    return;
  }
  const slot = { gateway, fetch: globalThis.fetch };
  host[SLOT] = slot;
  wrapFetch(slot);
  wrapWebSocket(slot);
}

function wrapFetch(slot: Slot): void {
  const original = globalThis.fetch;
  slot.fetch = async (input, init) => {
    const isHostRequest = new Headers(init?.headers).has(HOST_REQUEST);
    if (!isHostRequest && (input instanceof Request || !isLabelled(init?.headers)))
      return original(input, init);
    return redirect(slot.gateway, original, input, init);
  };
  globalThis.fetch = slot.fetch;
}

function wrapWebSocket(slot: Slot): void {
  globalThis.WebSocket = new Proxy(globalThis.WebSocket, {
    construct(original, args, subclass) {
      const [url, options] = args as [string | URL, SocketOptions | undefined];
      if (!isLabelled(options?.headers)) return Reflect.construct(original, args, subclass);
      return Reflect.construct(original, socketArguments(slot.gateway, String(url), options), subclass);
    },
  });
}

function socketArguments(gateway: Gateway, url: string, options: SocketOptions = {}): [string, object] {
  const [{ labels, headers }, { endpoint }] = [separate(options.headers), gateway];
  try {
    const dial = endpoint && gateway.dialler(endpoint, labels);
    if (dial) return [url, { ...options, headers, dispatcher: dispatcher(dial) }];
  } catch (error) {
    gateway.goDirect((error as Error).message);
  }
  return [gateway.redirected(url.replace(/^ws/, "http")).replace(/^http/, "ws"), { ...options, headers }];
}

function isLabelled(headers: HeaderList): boolean {
  return new Headers(headers).has(SESSION);
}
