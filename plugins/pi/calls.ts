/**
 * Pi's model calls, each followed in async context down to whatever sends it. Labels go that way, and not as headers,
 * which an adapter would sign, or carry to the provider by a transport that is not wrapped.
 */

import { AsyncLocalStorage } from "node:async_hooks";
import type { Api, AssistantMessageEventStream, Model } from "@earendil-works/pi-ai";
import { ModelRuntime } from "@earendil-works/pi-coding-agent";
import type { Gateway } from "../shared/gateway.ts";
import type { HostRequest } from "../shared/host-request.ts";
import { type Labels, RELAYED_ADAPTERS } from "../shared/redirect.ts";

export const BEDROCK = "bedrock-converse-stream";
/** Stands for one of the other models, chosen for each request. */
export const VIRTUAL = "pi-virtual";
const KNOWN = [
  ...RELAYED_ADAPTERS,
  BEDROCK,
  VIRTUAL,
  "google-generative-ai",
  "google-vertex",
  "mistral-conversations",
  "openai-codex-responses",
];

/** The option that names a call. A provider that hands its options to another model thereby continues the call. */
const CALL = Symbol.for("sidewire.call");
/** Pi loads this module anew for each session, while the wrappers stay. */
const CONTEXT = Symbol.for("sidewire.calls");

export interface Call {
  /** Without any, it is left alone. */
  labels: Labels | undefined;
  hostRequest?: HostRequest;
  api?: string;
  /** A wrapper has met its request, and has sent it to the gateway or said why not. */
  isTaken?: boolean;
  /** A request of its that no wrapper knows has had an answer. */
  isAnswered?: boolean;
}

export interface Options {
  [CALL]?: Call;
  env?: Record<string, string>;
}

export type Start = (options: Options) => AssistantMessageEventStream;

const host = globalThis as { [CONTEXT]?: AsyncLocalStorage<Call> };
host[CONTEXT] ??= new AsyncLocalStorage();
const context = host[CONTEXT];

export function currentCall(): Call | undefined {
  return context.getStore();
}

/** Options that make a stream this call. */
export function asCall(call: Call): object {
  return { [CALL]: call };
}

/** Why requests on this API cannot be relied on to reach the gateway, if they cannot. */
export function whyNotRelayed(api: string): string | undefined {
  return KNOWN.includes(api) ? undefined : `the ${api} API cannot be relayed`;
}

/** Pi's own calls and those of its extensions all start in these two methods. */
export function wrapCalls(
  wrapper: (model: Model<Api>, options: Options, start: Start) => ReturnType<Start>,
): void {
  for (const method of ["stream", "streamSimple"] as const) {
    const original = ModelRuntime.prototype[method];
    Reflect.set(ModelRuntime.prototype, method, function (this: ModelRuntime, ...args: unknown[]) {
      const [model, transcript, options = {}] = args as [Model<Api>, unknown, Options?];
      return wrapper(model, options, (given) => Reflect.apply(original, this, [model, transcript, given]));
    });
  }
}

/** Image and decision models, whose APIs the gateway does not read. A router's is no part of the call that it routes. */
export function wrapOtherCalls(answered: (model: string) => void): void {
  for (const method of ["generateImages", "classify"] as const) {
    const original = ModelRuntime.prototype[method];
    Reflect.set(ModelRuntime.prototype, method, async function (this: ModelRuntime, ...args: unknown[]) {
      const start = (): ReturnType<typeof original> => Reflect.apply(original, this, args);
      const result = await context.run({ labels: undefined }, start);
      if (result.stopReason === "stop") answered(`${result.provider}/${result.model}`);
      return result;
    });
  }
}

/** Starts a call with `labels`, unless its options name one. Says so if it is answered without a wrapper having met it. */
export function follow(gateway: Gateway, labels: Labels, model: Model<Api>, options: Options, start: Start) {
  const call = options[CALL] ?? { labels };
  if (!call.labels) return context.run(call, start, options);
  call.api = model.api;
  // The AWS SDK otherwise speaks HTTP/2, which the gateway does not.
  const bedrock = model.api === BEDROCK && { env: { ...options.env, AWS_BEDROCK_FORCE_HTTP1: "1" } };
  const stream = context.run(call, start, { ...options, ...bedrock, [CALL]: call });
  void stream.result().then(({ usage, stopReason }) => {
    const isAnswered =
      call.isAnswered || usage.totalTokens > 0 || (stopReason !== "error" && stopReason !== "aborted");
    if (call.isTaken || !isAnswered || model.api === VIRTUAL) return;
    gateway.goDirect(whyNotRelayed(model.api) ?? `its requests to ${model.provider} do not pass the plug-in`);
  });
  return stream;
}
