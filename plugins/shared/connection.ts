/**
 * Sockets to the gateway. Once it has gone, any program can take its port, so a socket carries the token or a key only
 * after its other end has proved to know that token. No proxy is ever asked.
 */

import { createHmac, randomBytes } from "node:crypto";
import { once } from "node:events";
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

/** Time runs in steps, so that a host which is too busy to read the answer for seconds loses only one of them. */
export function patience(): AbortSignal {
  const timeout = new AbortController();
  const wait = (steps: number): unknown =>
    steps === 0 ? timeout.abort() : setTimeout(wait, PATIENCE_MS / STEPS, steps - 1).unref();
  wait(STEPS);
  return timeout.signal;
}

/** A call whose answer has no body. Gives the lines of its head. */
async function exchange(socket: Socket, call: string, headers: string[], body = ""): Promise<string[]> {
  socket.write(
    [`${call} HTTP/1.1`, ...headers, `content-length: ${Buffer.byteLength(body)}`, "", body].join("\r\n"),
  );
  const signal = patience();
  let head = "";
  while (!head.includes("\r\n\r\n") && head.length < LONGEST_HEAD) {
    await once(socket, "readable", { signal }).catch((error: Error) => {
      throw signal.aborted ? new Error("it does not answer") : error;
    });
    const chunk: Buffer | null = socket.read();
    if (!chunk) throw new Error("it closed the connection");
    head += chunk.toString("latin1");
  }
  return head.split("\r\n");
}
