/**
 * `/aside`. DSH logs the text that a command returns, so the answer is shown as one of its questions to the user,
 * which it does not log. What the user types there is a follow-up.
 */

import type { AskEvent, Permission, Verdict } from "../shared/api.ts";
import { subscribe } from "../shared/control.ts";
import { Discussion, decide, framed, type Round } from "../shared/discussion.ts";
import { choices, header, inert, oneLine, reply } from "../shared/display.ts";
import type { Invocation, Question } from "./host.ts";
import type { Link } from "./link.ts";
import { nextRequest } from "./messages.ts";
import { prepare } from "./requests.ts";

const SEND_BACK = "Send back";
const CHOICES = [
  { label: "Close", description: "The agent never sees this. Or type a follow-up below." },
  { label: SEND_BACK, description: "The agent gets this discussion before its next step." },
];

export async function aside(link: Link, invocation: Invocation): Promise<string | undefined> {
  const { agent, rawInput, signal } = invocation;
  const dialog = link.ctx.get("userQuestions");
  if (!dialog) throw new Error("this profile cannot show an answer; use `sidewire ask`");
  let question: string | undefined = rawInput.trim();
  if (!question) throw new Error("use /aside QUESTION");
  let id: string | undefined;
  while (question) {
    const round = await ask(link, invocation, question, id);
    if (round.state.is === "done") id = round.state.answer.aside;
    const shown: Question = {
      id: "aside",
      header: `Aside · ${header(round)}`,
      question: oneLine(question),
      detail: inert(reply(round)),
      options: id ? CHOICES : CHOICES.slice(0, 1),
    };
    // Dismissing the question rejects.
    const chosen = await dialog.ask({ agent, questions: [shown], signal }).catch(() => undefined);
    const [answer] = chosen?.answers ?? [];
    if (id && answer?.selected.includes(SEND_BACK)) {
      const { endpoint } = await link.require(agent.session);
      link.deliver(agent.session.id, await framed(endpoint, id));
      return "Sent back.";
    }
    question = answer?.custom?.trim();
  }
  return undefined;
}

async function ask(
  link: Link,
  invocation: Invocation,
  question: string,
  aside: string | undefined,
): Promise<Round> {
  const { signal } = invocation;
  const { session } = invocation.agent;
  const { gateway, endpoint } = await link.require(session);
  // Of a follow-up's loan, only the credentials count.
  const next = nextRequest(session, aside ? [] : session.deriveMessages(), question);
  const { request } = await prepare(link, session, { ...next, signal });
  const loan = await link.wire.lend(gateway, session, request);
  const wish = {
    question,
    loan,
    aside,
    session: session.id,
    directory: session.header.cwd,
    interactive: true,
  };
  const events = await subscribe<AskEvent>(endpoint, "/asides", wish);
  const discussion = new Discussion();
  const round = discussion.begin(question);
  signal.addEventListener("abort", events.close);
  try {
    while (discussion.replying) {
      signal.throwIfAborted();
      discussion.apply((await events.next()) ?? { type: "failed", message: "lost contact with the gateway" });
      if (round.state.is !== "asking") continue;
      const { permission } = round.state;
      await decide(endpoint, { id: permission.id, verdict: await permit(link, invocation, permission) });
    }
    return round;
  } finally {
    signal.removeEventListener("abort", events.close);
    events.close();
  }
}

async function permit(link: Link, { agent, signal }: Invocation, permission: Permission): Promise<Verdict> {
  const offered = choices(permission);
  const shown: Question = {
    id: "aside-permission",
    header: "Aside · permission",
    question: oneLine(permission.text),
    options: offered.map(({ label }) => ({ label })),
  };
  const asking = link.ctx.get("userQuestions")?.ask({ agent, questions: [shown], signal });
  const [answer] = (await asking?.catch(() => undefined))?.answers ?? [];
  return offered.find(({ label }) => answer?.selected.includes(label))?.verdict ?? "deny";
}
