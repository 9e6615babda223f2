/** An aside's events as the control API sends them, folded into what a person reads. */

import type * as api from "./api.ts";

/** A host that answers by itself has no id for the aside or the conversation. */
export type Answer = Pick<api.Answer, "tier" | "reason" | "cacheable" | "usage" | "cost_usd" | "stopped"> &
  Partial<Pick<api.Answer, "aside" | "cut" | "quick" | "subscription">>;

export type AskEvent = Exclude<api.AskEvent, { type: "done" }> | { type: "done"; answer: Answer };

export type Part = Extract<AskEvent, { type: "text" | "thinking" | "tool" }>;

/** A question and what has come of it so far. */
export interface Round {
  question: string;
  /** It was asked of the agent's newest turn, and not of the fork that the round before it had. */
  reforked: boolean;
  parts: Part[];
  notices: string[];
  state:
    | { is: "waiting" | "retrying" | "consulting" | "replying" }
    | { is: "asking"; permission: api.Permission }
    | { is: "done"; answer: Answer }
    | { is: "failed"; message: string };
}

export class Discussion {
  readonly rounds: Round[] = [];

  get replying(): boolean {
    const state = this.rounds.at(-1)?.state.is;
    return state !== undefined && state !== "done" && state !== "failed";
  }

  begin(question: string, reforked = false): Round {
    const round: Round = { question, reforked, parts: [], notices: [], state: { is: "replying" } };
    this.rounds.push(round);
    return round;
  }

  apply(event: AskEvent): void {
    const round = this.rounds.at(-1);
    if (!round) return;
    switch (event.type) {
      case "waiting":
      case "retrying":
      case "consulting":
        round.state = { is: event.type };
        break;
      case "notice":
        round.notices.push(event.text);
        break;
      case "text":
      case "thinking":
      case "tool": {
        const last = round.parts.at(-1);
        if (event.type !== "tool" && last?.type === event.type) last.text += event.text;
        else round.parts.push({ ...event });
        round.state = { is: "replying" };
        break;
      }
      case "permission":
        round.state = { is: "asking", permission: event };
        break;
      case "decided":
        round.state = { is: "replying" };
        break;
      case "done":
        round.state = { is: "done", answer: event.answer };
        break;
      case "failed":
        round.state = { is: "failed", message: event.message };
        break;
    }
  }
}
