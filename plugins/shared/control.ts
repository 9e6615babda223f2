/** Calls to the gateway's control API. They do not use `fetch`, so that no idle timeout cuts an event stream. */

import { execFile } from "node:child_process";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";
import { connect, type Endpoint, PREFIX } from "./connection.ts";
import { exchange, type Reply } from "./http.ts";

const PATIENCE_MS = 15_000;
export const LOST_CONTACT = "lost contact with the gateway";

export function binary(): string {
  return process.env.SIDEWIRE_BIN || "sidewire";
}

/** Runs a sidewire command and returns what it printed. A failure carries the command's own message. */
export async function sidewire<T>(...args: string[]): Promise<T> {
  try {
    const { stdout } = await promisify(execFile)(binary(), [...args, "--json"], {
      timeout: PATIENCE_MS,
      windowsHide: true,
    });
    return JSON.parse(stdout);
  } catch (error) {
    const { stderr, message, code } = error as NodeJS.ErrnoException & { stderr?: string };
    if (code === "ENOENT") throw new Error(`${binary()} was not found; put it on PATH, or set SIDEWIRE_BIN`);
    throw new Error(stderr?.trim().replace(/^sidewire: /, "") || message);
  }
}

async function send(
  endpoint: Endpoint,
  method: string,
  path: string,
  body?: unknown,
): Promise<Reply & { socket: Socket }> {
  const headers = {
    host: new URL(endpoint.url).host,
    authorization: `Bearer ${endpoint.token}`,
    "content-type": "application/json",
  };
  const socket = await connect(endpoint);
  socket
    .setTimeout(PATIENCE_MS)
    .on("timeout", () => socket.destroy(new Error("the gateway does not answer")));
  const response = await exchange(socket, { method, path: PREFIX + path, headers }, JSON.stringify(body));
  if (response.statusCode >= 300) {
    throw new Error(((await json(response)) as { message: string }).message);
  }
  return Object.assign(response, { socket });
}

export async function call<T>(endpoint: Endpoint, path: string, body?: unknown): Promise<T> {
  return (await json(await send(endpoint, "POST", path, body))) as T;
}

export async function read<T>(endpoint: Endpoint, path: string): Promise<T> {
  return (await json(await send(endpoint, "GET", path))) as T;
}

export interface Events<T> {
  /** The next event, or nothing once the stream has ended or broken. */
  next(): Promise<T | undefined>;
  /** Lets the host exit while the stream is open. */
  unref(): void;
  close(): void;
}

export async function subscribe<T>(endpoint: Endpoint, path: string, body: unknown): Promise<Events<T>> {
  const response = await send(endpoint, "POST", path, body);
  const socket = response.socket.setTimeout(0);
  const reader = createInterface({ input: response });
  const lines = reader[Symbol.asyncIterator]();
  reader.on("error", () => reader.close());
  response.on("close", () => setImmediate(() => reader.close()));
  return {
    async next() {
      try {
        const line = await lines.next();
        return line.done ? undefined : (JSON.parse(line.value) as T);
      } catch {
        return undefined;
      }
    },
    unref: () => socket.unref(),
    close: () => socket.destroy(),
  };
}

/** A call whose one event may take minutes. Aborting it cancels the work. */
export async function once<T>(
  endpoint: Endpoint,
  path: string,
  body: unknown,
  signal?: AbortSignal,
): Promise<T> {
  const events = await subscribe<T>(endpoint, path, body);
  signal?.addEventListener("abort", events.close);
  try {
    const event = signal?.aborted ? undefined : await events.next();
    signal?.throwIfAborted();
    if (!event) throw new Error(LOST_CONTACT);
    return event;
  } finally {
    signal?.removeEventListener("abort", events.close);
    events.close();
  }
}
