/** Sends the requests of Pi's model calls to the gateway by wrapping `fetch`, `WebSocket` and `node:https`. */

import type { Api, Model } from "@earendil-works/pi-ai";
import { forbidDirect } from "../shared/fork.ts";
import type { Gateway } from "../shared/gateway.ts";
import {
  HOST_REQUEST,
  isModelCall,
  isModelRequest,
  labelled,
  labelsOf,
  redirect,
} from "../shared/redirect.ts";
import { dispatcher } from "../shared/transport.ts";
import { request, type Wrapper, wrapRequests } from "./bedrock.ts";
import {
  currentCall,
  follow,
  type Options,
  type Start,
  whyNotRelayed,
  wrapCalls,
  wrapOtherCalls,
} from "./calls.ts";

/**
 * Pi loads this module anew for each session, perhaps from a newer release, while the wrappers stay. So they only call
 * what the newest load has put here.
 */
const SLOT = Symbol.for("sidewire.wrappers.2");

interface Handlers {
  call: (model: Model<Api>, options: Options, start: Start) => ReturnType<Start>;
  send: (original: typeof fetch, ...call: Parameters<typeof fetch>) => Promise<Response>;
  other: (model: string) => void;
  request: Wrapper;
  socket: (args: unknown[], open: (args: unknown[]) => WebSocket) => WebSocket;
}

interface Slot extends Handlers {
  fetch: typeof fetch;
}

const host = globalThis as { [SLOT]?: Slot };

/** The wrapped `fetch`, even if another extension has replaced the global one since. */
export const redirectedFetch: typeof fetch = (input, init) =>
  host[SLOT]?.fetch(input, init) ?? Promise.reject(new Error("no session has started"));

export function redirectTo(gateway: Gateway, session: string): void {
  const handlers: Handlers = {
    // A call that passes none of Pi's hooks is an extension's.
    call: (...call) => follow(gateway, labelsOf(session, "auxiliary"), ...call),
    send: async (original, input, init) => {
      const [call, isHostRequest] = [currentCall(), new Headers(init?.headers).has(HOST_REQUEST)];
      const labels = isHostRequest ? {} : isModelRequest(input, init) && call?.labels;
      if (!labels) {
        const response = await original(input, init);
        if (call && whyNotRelayed(call.api ?? "")) call.isAnswered = true;
        return response;
      }
      if (call) call.isTaken = true;
      return redirect(gateway, original, input, labelled(init, labels));
    },
    other: (model) => gateway.noteUnread(`its requests to ${model} do not pass the plug-in`),
    request: (...call) => request(gateway, ...call),
    socket: (args, open) => socket(gateway, args, open),
  };
  host[SLOT] = host[SLOT] ? Object.assign(host[SLOT], handlers) : wrap(handlers);
}

function wrap(handlers: Handlers): Slot {
  const original = globalThis.fetch;
  const slot: Slot = { ...handlers, fetch: (input, init) => slot.send(original, input, init) };
  globalThis.fetch = slot.fetch;
  globalThis.WebSocket = new Proxy(globalThis.WebSocket, {
    construct: (socket, args, subclass) =>
      slot.socket(args, (given) => Reflect.construct(socket, given, subclass)),
  });
  wrapRequests((...call) => slot.request(...call));
  wrapCalls((...call) => slot.call(...call));
  wrapOtherCalls((model) => slot.other(model));
  return slot;
}

function socket(gateway: Gateway, ...[args, open]: Parameters<Handlers["socket"]>): WebSocket {
  const [url, options, labels] = [String(args[0]), args[1], currentCall()?.labels];
  if (!labels || !isModelCall(url) || typeof options !== "object" || Array.isArray(options))
    return open(args);
  let relayed: object | undefined;
  let reason: string | undefined;
  try {
    relayed = gateway.endpoint && dispatcher(gateway.dialler(gateway.endpoint, labels));
  } catch (error) {
    reason = (error as Error).message;
  }
  if (!relayed) forbidDirect(reason ?? "the gateway is not running");
  const direct = gateway.redirected(url.replace(/^ws/, "http")).replace(/^http/, "ws");
  const opened = open(relayed ? [url, { ...options, dispatcher: relayed }] : [direct, options]);
  const { send } = opened;
  // Later calls use the same socket.
  opened.send = (data) => {
    const call = currentCall();
    if (call) call.isTaken = true;
    if (!relayed) gateway.goDirect(reason);
    send.call(opened, data);
  };
  return opened;
}
