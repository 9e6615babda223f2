/**
 * An aside where no page has its pane. DSH logs the text that a command returns, so the answer is shown as one of its
 * questions to the user, which it does not log. What the user types there is a follow-up.
 */

import { Aside } from "../shared/aside.ts";
import { parseAside } from "../shared/aside-command.ts";
import { header, oneLine } from "../shared/display.ts";
import { askUser } from "../shared/permissions.ts";
import { sendBack } from "./features.ts";
import { shownReply } from "./markdown.ts";
import type { DshSession } from "./session.ts";
import type { Invocation, Question } from "./types.ts";

const SEND_BACK = "Send back";
const CHOICES = [
  { label: "Close", description: "The agent never sees this. Or type a follow-up below." },
  { label: SEND_BACK, description: "The agent gets this discussion before its next step." },
];

export async function askInCard(session: DshSession, invocation: Invocation): Promise<string | undefined> {
  const { ctx, link } = session;
  const { agent, rawInput, signal } = invocation;
  const dialog = ctx.get("userQuestions");
  if (!dialog) throw new Error("this profile cannot show an answer; use `sidewire ask`");
  const { question: first, follow, quick } = parseAside(rawInput);
  let question: string | undefined = first;
  if (!question || follow) throw new Error("use /aside QUESTION");
  // Dismissing a question rejects.
  const show = async (shown: Question) =>
    (await dialog.ask({ agent, questions: [shown], signal }).catch(() => undefined))?.answers[0];
  const pick = async (question: string, labels: string[]) => {
    const options = labels.map((label) => ({ label }));
    const answer = await show({ id: "aside-permission", header: "Aside · permission", question, options });
    return answer?.selected ?? [];
  };
  const aside: Aside = new Aside(link, {
    asks: async (permission) => aside.decide(await askUser(permission, pick)),
    dismissed: signal,
  });
  let isAnswered = false;
  while (question) {
    const round = await aside.ask(question, quick);
    isAnswered ||= round.state.is === "done";
    const answer = await show({
      id: "aside",
      header: `Aside · ${header(round)}`,
      question: oneLine(question),
      detail: shownReply(round),
      options: isAnswered ? CHOICES : CHOICES.slice(0, 1),
    });
    if (isAnswered && answer?.selected.includes(SEND_BACK))
      return sendBack(session, aside).then(() => "Sent back.");
    question = answer?.custom?.trim();
  }
  return undefined;
}
