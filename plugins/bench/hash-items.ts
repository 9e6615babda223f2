/**
 * The usual way to check a request in a plug-in: parse it, then write each item with sorted keys and hash it.
 * Prints the median time for the body in the named file, in nanoseconds.
 */

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";

function sorted(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(sorted);
  if (value === null || typeof value !== "object") return value;
  const members = value as Record<string, unknown>;
  const copy: Record<string, unknown> = {};
  for (const key of Object.keys(members).sort()) copy[key] = sorted(members[key]);
  return copy;
}

function digests(body: string): string[] {
  const { input, ...options } = JSON.parse(body) as { input: unknown[] };
  return [options, ...input].map((item) =>
    createHash("sha256")
      .update(JSON.stringify(sorted(item)))
      .digest("hex"),
  );
}

const [file = "", rounds = ""] = process.argv.slice(2);
const body = readFileSync(file, "utf8");
const times = Array.from({ length: Number(rounds) }, () => {
  const start = process.hrtime.bigint();
  digests(body);
  return Number(process.hrtime.bigint() - start);
});
console.log(times.sort((a, b) => a - b)[times.length >> 1]);
