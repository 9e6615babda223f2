/** Wraps a method of one of DSH's services, where it offers no hook, until the plug-in is unloaded. */

import type { Context } from "./types.ts";

/** DSH hands out a new proxy of a service on each look-up. This key leads to the service itself. */
const ORIGINAL = Symbol.for("cordis.original");

type Method = (...args: never[]) => unknown;

const wrappers = new WeakSet<object>();

/** Does nothing if the service is missing, or the method is wrapped already. */
export function patch<S extends Record<K, Method>, K extends keyof S>(
  ctx: Context,
  service: S | undefined,
  name: K,
  around: (original: S[K], ...args: Parameters<S[K]>) => ReturnType<S[K]>,
): void {
  const target = (service as { [ORIGINAL]?: S } | undefined)?.[ORIGINAL] ?? service;
  if (!target || wrappers.has(target[name])) return;
  const original = target[name];
  const wrapper = function (this: unknown, ...args: Parameters<S[K]>) {
    return around(original.bind(this) as S[K], ...args);
  } as unknown as S[K];
  wrappers.add(wrapper);
  ctx.effect(() => {
    target[name] = wrapper;
    return () => {
      if (target[name] === wrapper) target[name] = original;
    };
  });
}
