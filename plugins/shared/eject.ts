/**
 * The plug-ins' side of `sidewire eject`. The folder in `SIDEWIRE_EJECT` has copies of session logs, and each gets a
 * file with its answer beside it.
 */

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** New lines by their number, or why the log must stay as it is. */
type Answer = { lines: Record<number, string> } | { refusal: string };

/**
 * `convert` gets a log's records after its header, and returns replacements for some. A line that is not JSON is left
 * out, and stays as it is.
 */
export function answerJob<T extends object>(convert: (records: T[]) => Map<T, object>): void {
  const folder = process.env.SIDEWIRE_EJECT;
  if (!folder) throw new Error("only `sidewire eject` runs this");
  for (const name of readdirSync(folder)) {
    const file = join(folder, name);
    writeFileSync(`${file}.answer`, JSON.stringify(answer(readFileSync(file, "utf8"), convert)));
  }
}

function answer<T extends object>(log: string, convert: (records: T[]) => Map<T, object>): Answer {
  const records = log.split("\n").map((line, at) => (at > 0 ? parsed<T>(line) : undefined));
  try {
    const changed = [...convert(records.filter((record) => record !== undefined))];
    const lines = changed.map(([old, record]) => [records.indexOf(old), JSON.stringify(record)]);
    return { lines: Object.fromEntries(lines) };
  } catch (error) {
    return { refusal: `it is damaged: ${(error as Error).message}` };
  }
}

function parsed<T>(line: string): T | undefined {
  try {
    return JSON.parse(line) ?? undefined;
  } catch {
    return undefined;
  }
}
