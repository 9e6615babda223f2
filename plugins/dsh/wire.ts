/**
 * DSH's model calls on their way to the gateway. A call has no field for headers, so its labels follow it in async
 * context down to `fetch`. DSH builds the request, and reads the reply or the error, as it does without the gateway.
 */

import { AsyncLocalStorage } from "node:async_hooks";
import type { Gateway } from "../shared/gateway.ts";
import { HostRequest } from "../shared/host-request.ts";
import { isModelCall, labelled, labelsOf, PARENT, RELAYED_ADAPTERS, redirect } from "../shared/redirect.ts";
import { eventsOf } from "./log.ts";
import type { Context, Request, Session, Stream, Target } from "./types.ts";

export class Wire {
  readonly #ctx: Context;
  readonly #sender = new AsyncLocalStorage<typeof fetch | undefined>();
  readonly #direct = globalThis.fetch;
  readonly #started = new WeakSet<Request>();
  /** The models whose calls have been seen to pass through `fetch`. */
  readonly #seen = new Set<string>();

  constructor(ctx: Context) {
    this.#ctx = ctx;
    const wrapper: typeof fetch = (input, init) => (this.#sender.getStore() ?? this.#direct)(input, init);
    ctx.effect(() => {
      globalThis.fetch = wrapper;
      return () => {
        if (globalThis.fetch === wrapper) globalThis.fetch = this.#direct;
      };
    });
  }

  /** Starts a call that the plug-in's own listener lets pass. */
  call(request: Request): Stream {
    this.#started.add(request);
    return this.#ctx.llm.stream(request);
  }

  hasStarted(request: Request): boolean {
    return this.#started.has(request);
  }

  /** Adapters for other APIs may not use `fetch`, and would send a host request to the provider. */
  isRelayed(session: Session, target: Target): boolean {
    return this.#seen.has(nameOf(target)) || RELAYED_ADAPTERS.includes(apiOf(session, target) ?? "");
  }

  /** The call that `start` makes, through `gateway` if there is one. */
  send(
    gateway: Gateway | undefined,
    session: Session,
    request: Request,
    checkpoint: string | undefined,
    start: () => Stream,
  ): Stream {
    if (!gateway) return this.#within(undefined, start);
    const labels = labelsOf(session.id, purposeOf(session, request), checkpoint);
    // A fork has a parent too, and is a session of the user's.
    const { origin, parentSession } = session.header;
    if (origin === "subagent" && parentSession) labels[PARENT] = parentSession;
    let isTaken = false;
    const stream = this.#within((input, init) => {
      if (!isModelCall(input)) return this.#direct(input, init);
      isTaken = true;
      this.#seen.add(nameOf(request));
      return redirect(gateway, this.#direct, input, labelled(init, labels));
    }, start);
    return whenAnswered(stream, () => {
      if (!isTaken) gateway.goDirect(`its requests to ${request.provider} do not pass the plug-in`);
    });
  }

  /** Has DSH's client build `request` for the gateway to keep. Returns the ticket, or throws the reason. */
  async hostRequest(
    gateway: Gateway,
    session: Session,
    request: Request,
    relayed = this.isRelayed(session, request),
  ): Promise<string> {
    if (!relayed) throw new Error(`${nameOf(request)} does not pass through the gateway`);
    const kept = new HostRequest(session.id, (input, init) => redirect(gateway, this.#direct, input, init));
    let error: string | undefined;
    for await (const chunk of this.#within(kept.fetch, () => this.call({ ...request }))) {
      if (chunk.type === "finish") error = chunk.reason.failure?.message;
    }
    return kept.ticket(error);
  }

  /** The URL to which DSH's client would send `request`. An adapter that does not use `fetch` really sends it. */
  async destination(request: Request): Promise<URL | undefined> {
    let url: URL | undefined;
    const stop: typeof fetch = async (input, init) => {
      if (!isModelCall(input)) return this.#direct(input, init);
      this.#seen.add(nameOf(request));
      url = new URL(input);
      return new Response(null, { status: 400 });
    };
    for await (const _chunk of this.#within(stop, () => this.call({ ...request }))) break;
    return url;
  }

  /** A generator runs in the context of whoever pulls it, so each pull is wrapped. */
  #within(sender: typeof fetch | undefined, start: () => Stream): Stream {
    const run = <T>(step: () => T): T => this.#sender.run(sender, step);
    return {
      [Symbol.asyncIterator]() {
        const chunks = run(() => start()[Symbol.asyncIterator]());
        return {
          next: () => run(() => chunks.next()),
          return: async () => (await chunks.return?.()) ?? { done: true, value: undefined },
        };
      },
    };
  }
}

async function* whenAnswered(stream: Stream, act: () => void): Stream {
  for await (const chunk of stream) {
    if (chunk.type === "finish" && !chunk.reason.failure) act();
    yield chunk;
  }
}

/** The API on which `target` last answered in this session. */
export function apiOf(session: Session, { provider, model }: Target): string | undefined {
  if (provider === "deepseek-official") return "openai-completions";
  const events = eventsOf(session);
  for (let seq = events.length - 1; seq >= 0; seq--) {
    const event = events[seq];
    const source =
      event?.type === "assistant/message" ? session.deriveEventMessage(event)?.source : undefined;
    const api = source?.provider === provider && source.model === model && source.replayState?.response?.api;
    if (api) return api;
  }
  return undefined;
}

export function nameOf({ provider, model }: Target): string {
  return `${provider}/${model}`;
}

function purposeOf(session: Session, { purpose }: Request): string {
  if (purpose) return purpose === "compaction" ? purpose : "auxiliary";
  return session.header.origin ?? "main";
}
