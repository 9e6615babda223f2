/**
 * The stand-in for an agent in Node that `benches/speed/agent.rs` describes. With `SIDEWIRE_BIN`, which `sidewire run`
 * sets, its requests pass the plug-ins' `fetch` wrapper.
 */

import { setTimeout as sleep } from "node:timers/promises";
import { Gateway } from "../shared/gateway.ts";
import { labelled, labelsOf, redirect } from "../shared/redirect.ts";

interface Order {
  path: string;
  headers: [string, string][];
  session: string;
  length: number;
  pause_ms: number;
}

function fail(notice: string): never {
  throw new Error(notice);
}

async function* orders(): AsyncGenerator<[Order, string]> {
  let [order, chunks, size]: [Order | undefined, Buffer[], number] = [undefined, [], 0];
  for await (let chunk of process.stdin as AsyncIterable<Buffer>) {
    if (!order) {
      order = JSON.parse(chunk.toString("utf8", 0, chunk.indexOf("\n"))) as Order;
      chunk = chunk.subarray(chunk.indexOf("\n") + 1);
    }
    chunks.push(chunk);
    size += chunk.length;
    if (size < order.length) continue;
    yield [order, Buffer.concat(chunks).toString()];
    [order, chunks, size] = [undefined, [], 0];
  }
}

const gateway = process.env.SIDEWIRE_BIN
  ? new Gateway({ agent: "pi", directory: process.cwd() }, { notify: fail })
  : undefined;
await gateway?.attached();
console.log(process.pid);

for await (const [{ path, headers, session, pause_ms }, body] of orders()) {
  await sleep(pause_ms);
  const [url, init] = [process.env.ANTHROPIC_BASE_URL + path, { method: "POST", headers, body }];
  const start = performance.now();
  const response = await (gateway
    ? redirect(gateway, fetch, url, labelled(init, labelsOf(session, "main")))
    : fetch(url, init));
  if (!response.ok || !response.body) fail(`status ${response.status}`);
  let first: number | undefined;
  for await (const _ of response.body) first ??= performance.now();
  console.log((first ?? fail("an empty reply")) - start);
}
gateway?.close();
