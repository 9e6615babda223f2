/**
 * One HTTP/1.1 exchange with the gateway, on a socket where it has proved itself. `node:http` cannot be used: in Kilo's
 * version of Bun it ignores the socket that it is given, and opens its own, perhaps to a proxy.
 */

import { validateHeaderName, validateHeaderValue } from "node:http";
import type { Socket } from "node:net";
import { Readable } from "node:stream";

export interface Head {
  method?: string;
  path: string;
  headers: Record<string, string>;
}

/** The part of an `IncomingMessage` that clients read. Destroying it closes the socket. */
export type Reply = Readable & {
  statusCode: number;
  statusMessage: string;
  headers: Record<string, string>;
  /** As they came, with repeats. */
  fields: [string, string][];
};

export async function exchange(
  socket: Socket,
  head: Head,
  body: string | Uint8Array = "",
  signal?: AbortSignal | null,
): Promise<Reply> {
  const incoming = new Incoming(socket);
  let reply: Readable | undefined;
  const abort = (): void => void (reply ?? socket).destroy(signal?.reason);
  signal?.addEventListener("abort", abort);
  socket.on("close", () => signal?.removeEventListener("abort", abort));
  try {
    signal?.throwIfAborted();
    socket.write(written(head, Buffer.byteLength(body)), "latin1");
    if (body.length > 0) socket.write(body);
    const answer = await incoming.head();
    reply = readable(socket, incoming.body(answer.statusCode, answer.headers));
    return Object.assign(reply, answer);
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

function written({ method = "GET", path, headers }: Head, length: number): string {
  const given = Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]);
  const all = { ...Object.fromEntries(given), "content-length": String(length), connection: "close" };
  const lines = Object.entries<string>(all).map(([name, value]) => {
    validateHeaderName(name);
    validateHeaderValue(name, value);
    return `${name}: ${value}\r\n`;
  });
  return `${method} ${path} HTTP/1.1\r\n${lines.join("")}\r\n`;
}

function readable(socket: Socket, chunks: AsyncGenerator<Buffer>): Readable {
  const stream: Readable = new Readable({
    read: () =>
      void chunks.next().then(
        ({ done, value }) => stream.push(done ? null : value),
        (error) => stream.destroy(error),
      ),
    destroy(error, done) {
      socket.destroy();
      done(error);
    },
  });
  // Its reader may have left.
  return stream.on("error", () => {});
}

class Incoming {
  readonly #chunks: AsyncIterator<Buffer>;
  #rest: Buffer = Buffer.alloc(0);

  constructor(socket: Socket) {
    this.#chunks = socket[Symbol.asyncIterator]();
  }

  /** That of the final response, since an `expect` header brings an interim one. */
  async head(): Promise<Omit<Reply, keyof Readable>> {
    const [, status, statusMessage = ""] = /^\S+ (\d+) ?(.*)/.exec(await this.#line()) ?? [];
    const fields: Reply["fields"] = [];
    for (let line = await this.#line(); line; line = await this.#line()) {
      const colon = line.indexOf(":");
      fields.push([line.slice(0, colon).toLowerCase(), line.slice(colon + 1).trim()]);
    }
    const [statusCode, headers] = [Number(status), Object.fromEntries(fields)];
    return statusCode < 200 ? this.head() : { statusCode, statusMessage, headers, fields };
  }

  async #line(): Promise<string> {
    while (!this.#rest.includes("\r\n")) this.#rest = Buffer.concat([this.#rest, await this.#more()]);
    return this.#cut(this.#rest.indexOf("\r\n") + 2)
      .toString("latin1")
      .slice(0, -2);
  }

  /** The gateway frames every body, so that a reply that breaks off is told from one that ends. */
  async *body(status: number, headers: Reply["headers"]): AsyncGenerator<Buffer> {
    if (status === 204) return;
    if (!headers["transfer-encoding"]) return yield* this.#take(Number(headers["content-length"] ?? 0));
    for (let size = await this.#size(); size > 0; size = await this.#size()) {
      yield* this.#take(size);
      await this.#line();
    }
  }

  async #size(): Promise<number> {
    return Number.parseInt(await this.#line(), 16);
  }

  async *#take(length: number): AsyncGenerator<Buffer> {
    for (let left = length; left > 0; ) {
      if (this.#rest.length === 0) this.#rest = await this.#more();
      const part = this.#cut(left);
      left -= part.length;
      yield part;
    }
  }

  #cut(length: number): Buffer {
    const part = this.#rest.subarray(0, length);
    this.#rest = this.#rest.subarray(length);
    return part;
  }

  async #more(): Promise<Buffer> {
    const { done, value } = await this.#chunks.next();
    if (done) throw Object.assign(new Error("socket hang up"), { code: "ECONNRESET" });
    return value;
  }
}
