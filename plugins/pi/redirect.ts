/**
 * Sends Pi's model requests to the gateway by wrapping `fetch` and `WebSocket`. Pi still sees each model's real
 * URL, from which it derives features, so it builds the request that it would have sent directly.
 *
 * Only labelled requests are touched, and a request that goes direct loses its labels.
 */

import type { Gateway } from "../shared/gateway.ts";

export const SESSION = "x-sidewire-session";
export const PURPOSE = "x-sidewire-purpose";

/** What the three APIs add to a base URL. */
const ENDPOINT = /\/(v1\/messages|responses|chat\/completions)(\?.*)?$/;

/** Pi loads this module anew for each session, while the wrappers stay. */
const SLOT = Symbol.for("sidewire.redirect");

interface Slot {
  gateway: Gateway;
}

type HeaderList = ConstructorParameters<typeof Headers>[0];

export function redirectTo(gateway: Gateway): void {
  const host = globalThis as { [SLOT]?: Slot };
  if (host[SLOT]) {
    host[SLOT].gateway = gateway;
    return;
  }
  const slot = { gateway };
  host[SLOT] = slot;
  wrapFetch(slot);
  wrapWebSocket(slot);
}

function wrapFetch(slot: Slot): void {
  const original = globalThis.fetch;
  globalThis.fetch = async (input, init) => {
    if (input instanceof Request || !isLabelled(init?.headers)) return original(input, init);
    const url = new URL(input).href;
    const known = ENDPOINT.test(url);
    if (known) await slot.gateway.register(url.replace(ENDPOINT, ""));
    const target = known ? slot.gateway.locate(url) : undefined;
    return target ? original(target, init) : original(input, { ...init, headers: unlabelled(init?.headers) });
  };
}

function wrapWebSocket(slot: Slot): void {
  globalThis.WebSocket = new Proxy(globalThis.WebSocket, {
    construct(original, args, subclass) {
      const [url, options] = args as [string | URL, { headers?: HeaderList } | undefined];
      if (!isLabelled(options?.headers)) return Reflect.construct(original, args, subclass);
      const target = slot.gateway.locate(String(url).replace(/^ws/, "http"))?.replace(/^http/, "ws");
      const changed = target
        ? [target, options]
        : [url, { ...options, headers: unlabelled(options?.headers) }];
      return Reflect.construct(original, changed, subclass);
    },
  });
}

function isLabelled(headers: HeaderList): boolean {
  return new Headers(headers).has(SESSION);
}

function unlabelled(headers: HeaderList): Record<string, string> {
  return Object.fromEntries(
    [...new Headers(headers)].filter(([name]) => name !== SESSION && name !== PURPOSE),
  );
}
