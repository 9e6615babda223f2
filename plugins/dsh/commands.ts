/** `/sidewire`, `/aside` and `/context`. */

import { CONTEXT_DESCRIPTION, CONTEXT_TOPICS, contextCommand } from "../shared/context.ts";
import { oneLine } from "../shared/display.ts";
import { asideCommand } from "./aside.ts";
import type { DshSession, Open } from "./session.ts";
import type { Command, Invocation, Switch } from "./types.ts";

type Run = (session: DshSession, invocation: Invocation) => Promise<string | undefined>;

export function commands(open: Open, setting: Switch, switchedOn: () => void): Command[] {
  const command = (name: string, hint: string, description: string, run: Run): Command => ({
    name,
    description,
    input: { hint },
    recordInput: run !== asideCommand,
    handler: (invocation) =>
      run(open(invocation.agent.session), invocation).then(
        (text) => ({ kind: "success", text }),
        (error: Error) => ({ kind: "error", text: oneLine(error.message) }),
      ),
  });
  const context: Run = ({ link }, { rawInput, signal }) => contextCommand(link, rawInput, signal);
  const toggle: Run = async (_session, { rawInput }) => {
    const word = rawInput.trim().toLowerCase();
    if (word === "on" || word === "off") await setting.update({ enabled: word === "on" });
    else if (word) throw new Error("use /sidewire on or /sidewire off");
    if (word === "on") switchedOn();
    return setting.get().enabled ? "sidewire is on." : "sidewire is off: DSH goes direct.";
  };
  return [
    command("aside", "question", "Ask a side question that the agent never sees", asideCommand),
    command("context", CONTEXT_TOPICS.join(" | "), CONTEXT_DESCRIPTION, context),
    command("sidewire", "on | off", "Send model requests through the sidewire gateway, or direct", toggle),
  ];
}
