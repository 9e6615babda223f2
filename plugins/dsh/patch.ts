/** Wraps a method of one of DSH's services, where it offers no hook, until the plug-in is unloaded. */

import type { Context } from "./host.ts";

/** DSH hands out a new proxy of a service on each look-up. This key leads to the service itself. */
const ORIGINAL = Symbol.for("cordis.original");

const wrappers = new WeakSet<object>();

/** Does nothing if the method is wrapped already. */
export function patch<S extends Record<K, object>, K extends keyof S>(
  ctx: Context,
  service: S,
  name: K,
  wrap: (original: S[K]) => S[K],
): void {
  const own = (service as { [ORIGINAL]?: S })[ORIGINAL] ?? service;
  const original = own[name];
  if (wrappers.has(original)) return;
  const wrapper = wrap(original);
  wrappers.add(wrapper);
  ctx.effect(() => {
    own[name] = wrapper;
    return () => {
      if (own[name] === wrapper) own[name] = original;
    };
  });
}
