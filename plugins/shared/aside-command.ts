/** What the words after `/aside` ask for, in a host that keeps an aside between commands. */

const USAGE = "/aside [--follow] [--quick] QUESTION, /aside --stop or /aside --send-back";
const FLAGS = ["--stop", "--send-back", "--follow", "--quick"] as const;

/** The options that `words` start with, and the rest. */
export function splitOptions(words: string): [string[], string] {
  const [, options = "", rest = ""] = /^((?:--\S+\s*)*)(.*)$/s.exec(words.trim()) ?? [];
  return [options.split(/\s+/).filter(Boolean), rest];
}

export function parseAside(words: string) {
  const [given, question] = splitOptions(words);
  const unknown = given.find((word) => !FLAGS.some((flag) => flag === word));
  if (unknown) throw new Error(`${unknown} is not an option; use ${USAGE}`);
  const [stop, sendBack, follow, quick = false] = FLAGS.map((flag) => given.includes(flag));
  if (given.length > 0 && (stop || sendBack) === Boolean(question)) throw new Error(`use ${USAGE}`);
  return { question, stop, sendBack, follow, quick };
}
