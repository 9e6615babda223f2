/** Sends Pi's labelled model requests to the gateway by wrapping `fetch` and `WebSocket`. */

import { forbidDirect } from "../shared/fork.ts";
import type { Gateway } from "../shared/gateway.ts";
import {
  type HeaderList,
  HOST_REQUEST,
  RELAYED_ADAPTERS,
  redirect,
  SESSION,
  separate,
} from "../shared/redirect.ts";
import { dispatcher } from "../shared/transport.ts";

/** Other adapters may use a transport that is not wrapped, and would carry the labels to the provider. */
const RELAYED = new Set<string>([
  ...RELAYED_ADAPTERS,
  "openai-codex-responses",
  // Stands for one of the other models, chosen for each request.
  "pi-virtual",
]);

/**
 * Pi loads this module anew for each session, perhaps from a newer release, while the wrappers stay. So they only call
 * what the newest load has put here.
 */
const SLOT = Symbol.for("sidewire.wrappers");

interface Handlers {
  send: (original: typeof fetch, ...call: Parameters<typeof fetch>) => Promise<Response>;
  socketArguments: (args: unknown[]) => unknown[];
}

interface Slot extends Handlers {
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
  const handlers: Handlers = {
    send: async (original, input, init) => {
      const isHostRequest = new Headers(init?.headers).has(HOST_REQUEST);
      const isOurs = isHostRequest || (!(input instanceof Request) && isLabelled(init?.headers));
      return isOurs ? redirect(gateway, original, input, init) : original(input, init);
    },
    socketArguments: (args) => {
      const [url, options] = args as [string | URL, SocketOptions | undefined];
      return isLabelled(options?.headers) ? socketArguments(gateway, String(url), options) : args;
    },
  };
  host[SLOT] = host[SLOT] ? Object.assign(host[SLOT], handlers) : wrap(handlers);
}

function wrap(handlers: Handlers): Slot {
  const original = globalThis.fetch;
  const slot: Slot = { ...handlers, fetch: (input, init) => slot.send(original, input, init) };
  globalThis.fetch = slot.fetch;
  globalThis.WebSocket = new Proxy(globalThis.WebSocket, {
    construct: (socket, args, subclass) => Reflect.construct(socket, slot.socketArguments(args), subclass),
  });
  return slot;
}

function socketArguments(gateway: Gateway, url: string, options: SocketOptions = {}): [string, object] {
  const [{ labels, headers }, { endpoint }] = [separate(options.headers), gateway];
  try {
    const dial = endpoint && gateway.dialler(endpoint, labels);
    if (dial) return [url, { ...options, headers, dispatcher: dispatcher(dial) }];
  } catch (error) {
    gateway.goDirect((error as Error).message);
  }
  forbidDirect("the gateway is not running");
  return [gateway.redirected(url.replace(/^ws/, "http")).replace(/^http/, "ws"), { ...options, headers }];
}

function isLabelled(headers: HeaderList): boolean {
  return new Headers(headers).has(SESSION);
}
