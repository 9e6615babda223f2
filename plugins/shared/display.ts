/** How a discussion is put into words. It matches the terminal panel, whose source is `crates/api/src/display.rs`. */

import type { Permission, Step, Verdict } from "./api.ts";
import type { Answer, Round } from "./discussion.ts";

/** `text` without anything that a terminal would act on, or that reorders what it shows. Lines and tabs stay. */
export function inert(text: string): string {
  return text.replace(/(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, "");
}

export function oneLine(text: string): string {
  return inert(text).replace(/[\n\t]/g, " ");
}

/** `exact · read 151,040 of 151,040 cacheable · $0.04`, or what the question is waiting for. */
export function header({ state }: Round): string {
  if (state.is === "done") return oneLine(summary(state.answer));
  return {
    waiting: "waiting for the agent's reply…",
    retrying: "the provider is busy; retrying…",
    consulting: "waiting for the agent's permission hooks…",
    asking: "waiting for your permission",
    replying: "replying…",
    failed: "failed",
  }[state.is];
}

export function stepSummary({ name, subject, error }: Step): string {
  return oneLine(`${name} ${subject}`.trimEnd() + (error ? `: ${error}` : ""));
}

/** Why a reply ends early, if it does. */
export function ending({ state }: Round): string | undefined {
  if (state.is === "failed") return `failed: ${oneLine(state.message)}`;
  if (state.is !== "done") return undefined;
  if (state.answer.cut) return `cut short: ${oneLine(state.answer.cut)}`;
  return state.answer.stopped ? "stopped" : undefined;
}

/** One answer as Markdown, with its tool steps and without its thinking. */
export function reply(round: Round): string {
  const blocks = round.parts.flatMap((part) => {
    if (part.type === "thinking") return [];
    return part.type === "text" ? part.text.trim() : `*(${stepSummary(part)})*`;
  });
  const end = ending(round);
  return (end ? [...blocks, `*(${end})*`] : blocks).join("\n\n");
}

export function markdown(rounds: Round[]): string {
  const quoted = (question: string) => question.replace(/^/gm, "> ");
  const blocks = rounds.flatMap((round) => [
    "## Question",
    quoted(round.question),
    "## Answer",
    reply(round),
  ]);
  return `${blocks.join("\n\n")}\n`;
}

/** The discussion as the agent gets it from a host that has no gateway. It matches `aside/send_back.rs` there. */
export function frame(rounds: Round[]): string {
  const notice =
    "The user discussed this in a side conversation and brings it back as context. It is no new task by itself.";
  const isTag = (piece: string) => /^sideconversation/i.test(piece.replace(/[^a-z0-9]/gi, ""));
  const text = inert(markdown(rounds)).replace(/<([^<]*)/g, (all, piece) =>
    isTag(piece) ? `&lt;${piece}` : all,
  );
  return `<side-conversation>\n${notice}\n\n${text}</side-conversation>`;
}

/** What the frames in `text` hold, for the user. Nothing if it has none. */
export function unframed(text: string): string | undefined {
  const frames = text.matchAll(/<side-conversation>\n.*\n\n([\s\S]*?)<\/side-conversation>/g);
  return Array.from(frames, ([, held = ""]) => held.trim()).join("\n\n") || undefined;
}

interface Choice {
  verdict: Verdict;
  /** What the user types where there is no list to pick from. */
  key: string;
  label: string;
}

export function choices({ repeats }: Permission): Choice[] {
  const no: Choice = { verdict: "deny", key: "n", label: "No" };
  if (!repeats) return [no, { verdict: "allow", key: "y", label: "Yes" }];
  const always: Choice = { verdict: "always", key: "a", label: "All reads of this aside" };
  return [no, { verdict: "allow", key: "y", label: "Once" }, always];
}

function summary(answer: Answer): string {
  const { tier, reason, usage, cacheable = null, cost_usd = null, quick, subscription } = answer;
  const way = tier === "agent" ? "through the agent's own process" : tier;
  const kind = tier === "exact" ? tier : `${way} (${reason ?? "no reason given"})`;
  const label = quick ? `${kind} · quick` : kind;
  if (!usage) return `${label} · usage not reported`;
  const of = cacheable === null ? "" : ` of ${count(cacheable)} cacheable`;
  const wrote = usage.cache_write > 0 ? [`wrote ${count(usage.cache_write)}`] : [];
  const price = dollars(cost_usd) + (subscription && cost_usd !== null ? " at API prices" : "");
  return [label, `read ${count(usage.cache_read)}${of}`, ...wrote, price].join(" · ");
}

function count(number: number): string {
  return number.toLocaleString("en-US");
}

function dollars(cost: number | null): string {
  if (cost === null) return "unpriced";
  if (cost >= 0.01 || cost === 0) return `$${cost.toFixed(2)}`;
  return cost >= 0.0001 ? `$${cost.toFixed(4)}` : "<$0.0001";
}
