/** An aside's events as the control API sends them, folded into what a person reads. */

export interface Usage {
  input: number;
  cache_read: number;
  cache_write: number;
  output: number;
}

export type Tier = "exact" | "rebuilt";

export interface Step {
  name: string;
  subject: string;
  error: string | null;
}

export interface AsideRequest {
  tier: Tier;
  model: string | null;
  predicted_read: number | null;
  usage: Usage | null;
  cost_usd: number | null;
  forked: string;
}

export interface Answer {
  /** Absent where the host has answered by itself. */
  aside?: string;
  tier: Tier;
  reason: string | null;
  cacheable: number | null;
  usage: Usage | null;
  cost_usd: number | null;
  stopped: boolean;
  quick?: boolean;
}

export type Part = { type: "text"; text: string } | ({ type: "tool" } & Step);

export type AskEvent =
  | Part
  | { type: "question"; aside: string }
  | { type: "waiting" | "retrying" }
  | ({ type: "request" } & AsideRequest)
  | { type: "done"; answer: Answer }
  | { type: "failed"; message: string };

/** A question and what has come of it so far. */
export interface Round {
  question: string;
  parts: Part[];
  state:
    | { is: "waiting" | "retrying" | "replying" }
    | { is: "done"; answer: Answer }
    | { is: "failed"; message: string };
}

export class Discussion {
  readonly rounds: Round[] = [];

  get replying(): boolean {
    const state = this.rounds.at(-1)?.state.is;
    return state !== undefined && state !== "done" && state !== "failed";
  }

  begin(question: string): void {
    this.rounds.push({ question, parts: [], state: { is: "replying" } });
  }

  apply(event: AskEvent): void {
    const round = this.rounds.at(-1);
    if (!round) return;
    switch (event.type) {
      case "waiting":
      case "retrying":
        round.state = { is: event.type };
        break;
      case "text":
      case "tool": {
        const last = round.parts.at(-1);
        if (event.type === "text" && last?.type === "text") last.text += event.text;
        else round.parts.push({ ...event });
        round.state = { is: "replying" };
        break;
      }
      case "done":
        round.state = { is: "done", answer: event.answer };
        break;
      case "failed":
        round.state = { is: "failed", message: event.message };
        break;
    }
  }
}
