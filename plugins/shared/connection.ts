/**
 * Sockets to the gateway. Once it has gone, any program can take its port, so a socket carries the token or a key only
 * after its other end has proved to know that token. No proxy is ever asked.
 */

import { createHmac, randomBytes } from "node:crypto";
import { createConnection, type Socket } from "node:net";
import type { Forward } from "./api.ts";

export const PREFIX = "/_sidewire/v1";
/** A gateway that takes longer to prove itself is stuck. */
const PATIENCE_MS = 3000;
const STEPS = 6;
const LONGEST_HEAD = 4096;

export interface Endpoint {
  url: string;
  token: string;
}

/** The gateway has a connection open, and says nothing on it. */
export class Stuck extends Error {
  constructor() {
    super("it does not answer");
  }
}

/** With `forward`, the socket then stands for one to the provider. */
export async function connect({ url, token }: Endpoint, forward?: Forward): Promise<Socket> {
  const { host, hostname, port } = new URL(url);
  const socket = createConnection({
    host: hostname.replace(/^\[|\]$/g, ""),
    port: Number(port),
    noDelay: true,
  });
  // Its later users have listeners of their own.
  socket.on("error", () => {});
  try {
    const challenge = randomBytes(16).toString("hex");
    const proof = createHmac("sha256", token).update(`${url} ${challenge}`).digest("hex");
    const head = await exchange(socket, `GET ${PREFIX}/proof`, [
      `host: ${host}`,
      `x-sidewire-challenge: ${challenge}`,
    ]);
    if (!head.includes(`x-sidewire-proof: ${proof}`))
      throw new Error("what answers at its address is not your gateway");
    if (forward) {
      const headers = [`host: ${host}`, `authorization: Bearer ${token}`, "content-type: application/json"];
      const [status] = await exchange(socket, `POST ${PREFIX}/forward`, headers, JSON.stringify(forward));
      if (!status?.includes(" 204 ")) throw new Error(`it does not take the request (${status})`);
    }
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

/** Shows that the gateway still answers on a socket from {@link connect}. */
export async function ping(socket: Socket, { url, token }: Endpoint): Promise<void> {
  await exchange(socket, `HEAD ${PREFIX}/settings`, [
    `host: ${new URL(url).host}`,
    `authorization: Bearer ${token}`,
  ]);
}

/**
 * Calls `expire` unless the function that it returns is called first. Time runs in steps, so that a host which is too
 * busy to read the answer for seconds loses only one of them.
 */
function countDown(expire: () => void): () => void {
  let steps = STEPS;
  const timer = setInterval(() => {
    if (--steps > 0) return;
    clearInterval(timer);
    expire();
  }, PATIENCE_MS / STEPS).unref();
  return () => clearInterval(timer);
}

/** Waits for `work`, but not on a gateway that is stuck. */
export async function patiently(work: Promise<unknown>): Promise<void> {
  const { promise: expired, resolve } = Promise.withResolvers<void>();
  await Promise.race([work, expired]).finally(countDown(resolve));
}

/** A call whose answer has no body. Gives the lines of its head. */
async function exchange(socket: Socket, call: string, headers: string[], body = ""): Promise<string[]> {
  const { promise: answered, resolve, reject } = Promise.withResolvers<string[]>();
  let head = "";
  const read = (): void => {
    for (let chunk: Buffer | null = socket.read(); chunk; chunk = socket.read())
      head += chunk.toString("latin1");
    if (head.includes("\r\n\r\n") || head.length >= LONGEST_HEAD) resolve(head.split("\r\n"));
  };
  const closed = (): void => reject(socket.errored ?? new Error("it closed the connection"));
  const stopCounting = countDown(() => reject(new Stuck()));
  socket.on("readable", read).on("close", closed);
  socket.write(
    [`${call} HTTP/1.1`, ...headers, `content-length: ${Buffer.byteLength(body)}`, "", body].join("\r\n"),
    (error) => error && closed(),
  );
  try {
    return await answered;
  } finally {
    stopCounting();
    socket.off("readable", read).off("close", closed);
  }
}
