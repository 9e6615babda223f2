/**
 * Portable history: what a checkpoint stands for, as text that any model can read. It is rebuilt from the host's log
 * for each request and never stored. The same messages and window always give the same text, so it caches.
 */

const LIMIT = 80_000;
const CHARS_PER_TOKEN = 4;
const EACH_MESSAGE = 12_000;
const EACH_INPUT = 500;
const EACH_RESULT = 2000;
/** A shorter piece of a message says nothing. */
const SHORTEST_CUT = 200;
const GAP = "\n[…]\n";
const INTRODUCTION =
  "This is the earlier part of the conversation, restored from its log. Long messages are shortened, and […] stands for what was left out.";

type Speech = { kind: "user" | "assistant" | "summary"; text: string };

/** A piece of a host's log. */
export type Logged =
  | Speech
  | { kind: "call"; id: string; name: string; input: string }
  | { kind: "result"; id: string; text: string };

/** A call is kept or left out together with its result. */
type Step = Speech | { kind: "tool"; name: string; input: string; result: string };

const SPEAKERS = { user: "User", assistant: "Assistant", summary: "Summary of what came before" };

export function words(content: string | { type: string; text?: string }[]): string {
  if (typeof content === "string") return content;
  return content.map(({ type, text }) => (type === "text" ? text : `(${type})`)).join("\n");
}

/** The newest steps that fit a quarter of the window, if there are any. What was said goes before tool traffic. */
export function portable(log: Logged[], window: number): string | undefined {
  const steps = stepsOf(log);
  if (steps.length === 0) return undefined;
  const total = Math.min(LIMIT, Math.floor(window / 4) * CHARS_PER_TOKEN);
  const kept = new Map<Step, string>();
  let left = total;
  const take = (wanted: (step: Step) => boolean, share: number): void => {
    const floor = Math.max(0, left - Math.floor(total * share));
    for (const step of steps.filter((step) => wanted(step) && !kept.has(step)).reverse()) {
      const room = left - floor - GAP.length - 2;
      const text = render(step);
      if (text.length > room && (room < SHORTEST_CUT || step.kind === "tool")) return;
      const piece = shortened(text, room);
      kept.set(step, piece);
      left -= piece.length + GAP.length + 2;
    }
  };
  const task = steps.find(({ kind }) => kind === "user");
  take(({ kind }) => kind === "summary", 0.3);
  take((step) => step === task, 0.1);
  take(({ kind }) => kind === "assistant", 0.35);
  take(({ kind }) => kind === "user", 0.35);
  take(({ kind }) => kind === "tool", 0.2);
  take(({ kind }) => kind !== "tool", 1);
  take(() => true, 1);
  const pieces = steps.map((step) => kept.get(step) ?? GAP.trim());
  const shown = pieces.filter((piece, at) => piece !== GAP.trim() || pieces[at - 1] !== piece);
  return [INTRODUCTION, ...shown].join("\n\n");
}

function stepsOf(log: Logged[]): Step[] {
  const results = new Map(log.filter((piece) => piece.kind === "result").map(({ id, text }) => [id, text]));
  return log.flatMap((piece): Step[] => {
    if (piece.kind === "result" || (piece.kind === "assistant" && !piece.text.trim())) return [];
    if (piece.kind !== "call") return [piece];
    const result = results.get(piece.id);
    return result === undefined ? [] : [{ ...piece, kind: "tool", result }];
  });
}

function render(step: Step): string {
  if (step.kind !== "tool") {
    return `[${SPEAKERS[step.kind]}] ${shortened(step.text, step.kind === "summary" ? LIMIT : EACH_MESSAGE)}`;
  }
  const call = `[Tool call] ${step.name} ${shortened(step.input, EACH_INPUT)}`;
  return `${call}\n[Result] ${shortened(step.result, EACH_RESULT)}`;
}

function shortened(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const half = Math.floor((limit - GAP.length) / 2);
  // Providers refuse half of a surrogate pair.
  return (text.slice(0, half) + GAP + text.slice(-half)).toWellFormed();
}
