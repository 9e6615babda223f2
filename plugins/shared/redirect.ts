/**
 * Sends a host's labelled model request to the gateway. The host still sees each model's real URL, from which it
 * derives features, so it builds the request that it would have sent directly.
 *
 * A request that goes direct loses its labels. A loan never goes direct.
 */

import type { Gateway } from "./gateway.ts";

export const SESSION = "x-sidewire-session";
export const PURPOSE = "x-sidewire-purpose";
export const CHECKPOINT = "x-sidewire-checkpoint";
export const LOAN = "x-sidewire-loan";

/** What the three APIs add to a base URL. */
const ENDPOINT = /\/(v1\/messages|responses|chat\/completions)(\?.*)?$/;

export type HeaderList = ConstructorParameters<typeof Headers>[0];
type Input = Parameters<typeof fetch>[0];

export function isModelCall(input: Input): input is string | URL {
  return !(input instanceof Request) && ENDPOINT.test(new URL(input).href);
}

export async function redirect(
  gateway: Gateway,
  original: typeof fetch,
  input: Input,
  init?: RequestInit,
): Promise<Response> {
  if (isModelCall(input)) {
    const url = new URL(input).href;
    await gateway.register(url.replace(ENDPOINT, ""));
    const target = gateway.locate(url);
    if (target) return original(target, init);
  }
  if (new Headers(init?.headers).has(LOAN)) throw new Error("the gateway has no route to this provider");
  return original(input, { ...init, headers: unlabelled(init?.headers) });
}

export function labelled(init: RequestInit | undefined, labels: Record<string, string>): RequestInit {
  return { ...init, headers: { ...Object.fromEntries(new Headers(init?.headers)), ...labels } };
}

export function unlabelled(headers: HeaderList): Record<string, string> {
  return Object.fromEntries(
    [...new Headers(headers)].filter(([name]) => ![SESSION, PURPOSE, CHECKPOINT].includes(name)),
  );
}
