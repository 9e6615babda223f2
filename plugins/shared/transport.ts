/**
 * Makes a request over a socket to the gateway, as the host's runtime would have made it to the provider. How the host
 * reaches the network is read from the host, and goes along. Where it cannot be read, there is no transport.
 */

import { execFileSync } from "node:child_process";
import type { Socket } from "node:net";
import { delimiter, resolve } from "node:path";
import { pipeline, Readable, type Transform } from "node:stream";
import { getCACertificates } from "node:tls";
import { createBrotliDecompress, createGunzip, createInflate, createZstdDecompress } from "node:zlib";
import type { Endpoint } from "./connection.ts";
import { binary } from "./control.ts";
import { exchange } from "./http.ts";
import { type Agent, type KeepAlive, release } from "./keep-alive.ts";

const PROXIES = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];
const EXCEPTIONS = ["NO_PROXY", "no_proxy"];
const ROOTS = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR"];
const HANG_UPS = ["ECONNRESET", "EPIPE", "UND_ERR_SOCKET"];
const IDLE_MS = 90_000;
const UNKNOWN = "it connects in a way of its own, which sidewire cannot follow";

type Variables = Record<string, string>;

/** Opens a socket that stands for one to `origin`, by the way that `variables` describe. */
export type Dial = (origin: string, variables: Variables) => Promise<Socket>;

/** How one request gets to the gateway. */
export interface Way {
  endpoint: Endpoint;
  /** They go along with each socket that `dial` opens. */
  labels: Record<string, string>;
  dial: Dial;
  keepAlive: KeepAlive;
  /** Is called unless a wrapper below us drops the way that it is given. */
  taken(): void;
}

/** Throws without having sent anything if the request has to go by the host's own means. */
export async function send(original: typeof fetch, url: URL, init: RequestInit, way: Way): Promise<Response> {
  if (["dispatcher", "proxy", "tls", "unix"].some((option) => Reflect.get(init, option)))
    throw new Error(UNKNOWN);
  if (!process.versions.bun) return byAgent(original, url, init, way);
  // Whatever has wrapped `fetch` below us may change the URL, and Bun has no hook below that.
  if (!original.toString().includes("[native code]")) throw new Error("another plug-in has replaced `fetch`");
  way.taken();
  return overSocket(await way.dial(url.origin, variables()), url, init);
}

async function byAgent(original: typeof fetch, url: URL, init: RequestInit, way: Way): Promise<Response> {
  const { endpoint, labels, dial, keepAlive } = way;
  const settings = globalSettings();
  const key = JSON.stringify([endpoint, labels, settings]);
  const attempt = async (agent: Agent): Promise<Response> => {
    const dispatch: Agent["dispatch"] = (...call) => {
      way.taken();
      return agent.dispatch(...call);
    };
    try {
      const response = await original(url.href, { ...init, dispatcher: { dispatch } } as RequestInit);
      keepAlive.keep(key, agent);
      return response;
    } catch (error) {
      release(agent);
      throw error;
    }
  };
  const fresh = (): Promise<Response> => attempt(agentWith(settings, dial));
  const kept = await keepAlive.take(key, endpoint);
  if (!kept) return fresh();
  // A gateway that is being replaced closes the sockets that wait, and may just have closed this one.
  return attempt(kept).catch((error: Error & { cause?: NodeJS.ErrnoException }) =>
    HANG_UPS.includes(error.cause?.code ?? "") ? fresh() : Promise.reject(error),
  );
}

/** The proxy and CA variables of this process, for a runtime that reads them at each request. */
export function variables(proxies = picked(PROXIES)): Variables {
  const absolute = (paths: string): string =>
    paths
      .split(delimiter)
      .map((path) => resolve(path))
      .join(delimiter);
  const set = Object.entries(picked(ROOTS)).filter(([, paths]) => paths);
  const named: Variables = Object.fromEntries(set.map(([name, paths]) => [name, absolute(paths)]));
  // Bun trusts the system's roots, as the gateway does. Node has a list of its own.
  const nodeRoots = process.versions.bun ? undefined : rootsFile();
  return { ...proxies, ...picked(EXCEPTIONS), ...(nodeRoots ? { SSL_CERT_FILE: nodeRoots } : named) };
}

let saved: { roots: string[]; file: string } | undefined;

/** The roots that this runtime trusts, in a file for the gateway. None if it leaves them to OpenSSL's own store. */
function rootsFile(): string | undefined {
  const roots = getCACertificates("default");
  if (roots.length < getCACertificates("bundled").length) return undefined;
  if (saved?.roots.length !== roots.length || roots.some((root, at) => root !== saved?.roots[at])) {
    const file = execFileSync(binary(), ["internal", "roots"], {
      input: roots.join("\n"),
      encoding: "utf8",
      windowsHide: true,
    });
    saved = { roots, file };
  }
  return saved?.file;
}

function picked(names: string[]): Variables {
  // Listing all variables is slow. Windows answers to any spelling, as it does for the host.
  const set = names.map((name) => [name, process.env[name]]).filter(([, value]) => value !== undefined);
  return Object.fromEntries(set);
}

interface AgentOptions {
  connect?: object;
  headersTimeout?: number;
  bodyTimeout?: number;
}

type Connected = (error: Error | null, socket: Socket | null) => void;

/**
 * For Node's `fetch` and `WebSocket`. It sits below every wrapper, so it sees the URL that they end up with. It has
 * the time limits and the proxies of the dispatcher that it stands in for.
 */
export function dispatcher(dial: Dial): Agent {
  return agentWith(globalSettings(), dial);
}

interface Settings extends Omit<AgentOptions, "connect"> {
  agentClass: new (options: object) => Agent;
  egress: Variables;
}

function globalSettings(): Settings {
  const [newer, older] = ["2", "1"].map((version) =>
    Reflect.get(globalThis, Symbol.for(`undici.globalDispatcher.${version}`)),
  );
  const global: object | undefined = newer ?? older;
  const direct = hidden<object>(global, "no proxy agent") ?? global;
  const options = hidden<AgentOptions>(direct, "options");
  const isPlain = (connect: object = {}): boolean =>
    typeof connect === "object" &&
    Object.keys(connect).every((key) => /^(autoSelectFamily|timeout|keepAlive)/.test(key));
  if (process.versions.bun || !direct || !options || !isPlain(options.connect)) throw new Error(UNKNOWN);

  const proxies: Variables = {};
  for (const scheme of ["http", "https"]) {
    const agent = hidden<object>(global, `${scheme} proxy agent`) ?? direct;
    const uri = agent === direct ? "" : hidden<{ uri: string }>(agent, "proxy agent options")?.uri;
    if (uri === undefined) throw new Error(UNKNOWN);
    proxies[`${scheme}_proxy`] = uri;
  }
  const { headersTimeout, bodyTimeout } = options;
  const agentClass = direct.constructor as Settings["agentClass"];
  return { agentClass, egress: variables(proxies), headersTimeout, bodyTimeout };
}

function agentWith({ agentClass, egress, ...limits }: Settings, dial: Dial): Agent {
  const connect = ({ protocol, host }: { protocol: string; host: string }, connected: Connected): void => {
    dial(`${protocol}//${host}`, egress).then(
      (socket) => connected(null, socket),
      (error: Error) => connected(error, null),
    );
  };
  return new agentClass({ connect, ...limits, keepAliveTimeout: IDLE_MS });
}

/** undici keeps its settings under symbols, and has no other way to ask for them. */
function hidden<T>(owner: object | undefined, description: string): T | undefined {
  const key = Object.getOwnPropertySymbols(owner ?? {}).find((symbol) => symbol.description === description);
  return owner && key && Reflect.get(owner, key);
}

const DECODERS: Record<string, () => Transform> = {
  gzip: createGunzip,
  deflate: createInflate,
  br: createBrotliDecompress,
  zstd: createZstdDecompress,
};

/** What Bun's `fetch` does, apart from following a redirect. */
async function overSocket(socket: Socket, url: URL, init: RequestInit): Promise<Response> {
  const { method, signal } = init;
  const defaults = {
    host: url.host,
    "user-agent": navigator.userAgent,
    accept: "*/*",
    "accept-encoding": Object.keys(DECODERS).join(", "),
  };
  const headers = { ...defaults, ...Object.fromEntries(new Headers(init.headers)) };
  const head = { method, path: url.pathname + url.search, headers };
  const reply = await exchange(socket, head, init.body as string | Uint8Array, signal);
  const { statusCode: status, statusMessage: statusText, fields } = reply;
  if (status >= 300 && status < 400) {
    reply.destroy();
    throw new Error("its provider answers with a redirect");
  }
  const decoder = DECODERS[reply.headers["content-encoding"] ?? ""];
  const body = decoder ? pipeline(reply, decoder(), () => {}) : reply;
  const stream = status === 204 ? null : (Readable.toWeb(body) as ReadableStream);
  return new Response(stream, { status, statusText, headers: fields });
}
