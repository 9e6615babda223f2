/**
 * Sends the AWS SDK's model requests to the gateway. It has no `fetch`, and calls `node:https` with a request that is
 * already signed. So that is wrapped, and the host, path, headers and body go on as they are.
 */

import http, { type ClientRequest, type IncomingMessage, type RequestOptions } from "node:http";
import https from "node:https";
import { syncBuiltinESMExports } from "node:module";
import { PassThrough } from "node:stream";
import { json } from "node:stream/consumers";
import { forbidDirect } from "../shared/fork.ts";
import type { Gateway } from "../shared/gateway.ts";
import { exchange, type Reply } from "../shared/http.ts";
import { FAULT, isModelCall, isSigned, type Labels, reasonIn, SIGNED, unsent } from "../shared/redirect.ts";
import { variables } from "../shared/transport.ts";
import { BEDROCK, type Call, currentCall } from "./calls.ts";

type Request = typeof http.request;
type Options = Omit<RequestOptions, "headers"> & {
  path: string;
  headers: Record<string, string>;
  agent?: { proxy?: URL };
};
type Receiver = (reply: IncomingMessage | Reply) => void;
export type Wrapper = (original: Request, protocol: string, args: unknown[]) => ClientRequest;

const NOT_SEEN = "no request to Bedrock has passed the plug-in yet";
let hasPassed = false;

/** Until one has, a host request might really be sent. */
export function whyNotKept(api: string): string | undefined {
  return api === BEDROCK && !hasPassed ? NOT_SEEN : undefined;
}

export function wrapRequests(wrapper: Wrapper): void {
  for (const [protocol, module] of Object.entries({ "http:": http, "https:": https })) {
    const original = module.request;
    module.request = (...args: unknown[]) => wrapper(original, protocol, args);
  }
  syncBuiltinESMExports();
}

export function request(gateway: Gateway, ...[original, protocol, args]: Parameters<Wrapper>): ClientRequest {
  const [call, [options, receive]] = [currentCall(), args as [Options, Receiver]];
  const url = call?.api === BEDROCK && typeof receive === "function" && urlOf(protocol, options);
  if (!call?.labels || !url || !isModelCall(url)) return Reflect.apply(original, undefined, args);
  [call.isTaken, hasPassed] = [true, true];
  const [labels, aborted] = [call.labels, new AbortController()];
  // All that the SDK does with its request is to write the body, and to destroy it on an abort.
  const standIn = Object.assign(new PassThrough({ autoDestroy: false }), { setTimeout() {} });
  const chunks: Buffer[] = [];
  standIn.on("data", (chunk) => chunks.push(chunk)).on("close", () => aborted.abort());
  standIn.on("end", async () => {
    try {
      const sent = { url, options, body: Buffer.concat(chunks), signal: aborted.signal };
      const reply = await route(gateway, original, { ...call, labels }, sent);
      reply.on("close", () => standIn.destroy());
      receive(reply);
    } catch (error) {
      standIn.destroy(error as Error);
    }
  });
  return standIn as unknown as ClientRequest;
}

function urlOf(protocol: string, { host, port, path }: Options): URL | null {
  const name = host?.includes(":") ? `[${host}]` : host;
  return host && path ? URL.parse(`${protocol}//${name}${port ? `:${port}` : ""}${path}`) : null;
}

interface Sent {
  url: URL;
  options: Options;
  body: Buffer;
  signal: AbortSignal;
}

async function route(gateway: Gateway, original: Request, call: Call & { labels: Labels }, sent: Sent) {
  const { options, body, signal } = sent;
  if (call.hostRequest) {
    const keep = async () => {
      const outcome = isSigned(options.headers) ? SIGNED : await forward(gateway, call.labels, sent);
      if (typeof outcome !== "object") throw new Error(outcome ?? "the gateway is not running");
      return outcome;
    };
    return call.hostRequest.watch(keep(), (reply) => reply.statusCode);
  }
  const outcome = await forward(gateway, call.labels, sent);
  if (typeof outcome === "object") return outcome;
  forbidDirect(outcome ?? "the gateway is not running");
  const reply = await new Promise<IncomingMessage>((resolve, reject) => {
    original({ ...options, signal }, resolve)
      .on("error", reject)
      .end(body);
  });
  gateway.goDirect(outcome);
  return reply;
}

/** The provider's reply, or why the request is still to be sent. Nothing without a gateway. */
async function forward(gateway: Gateway, labels: Labels, { url, options, body, signal }: Sent) {
  await gateway.attached();
  const { endpoint } = gateway;
  if (!endpoint) return undefined;
  if (options.auth) return "its URL has a password";
  const { method, path, headers, agent } = options;
  // The adapter has chosen its proxy, by rules of its own.
  const proxy = agent?.proxy?.href ?? "";
  const egress = { ...variables({ http_proxy: proxy, https_proxy: proxy }), NO_PROXY: "", no_proxy: "" };
  let reply: Reply;
  try {
    const socket = await gateway.dialler(endpoint, labels)(url.origin, egress);
    const head = { method, path, headers: { host: url.host, ...headers } };
    reply = await exchange(socket, head, body, signal);
  } catch (error) {
    signal.throwIfAborted();
    return reasonIn(error);
  }
  const fault = reply.headers[FAULT];
  return fault ? unsent(fault, await json(reply)) : reply;
}
