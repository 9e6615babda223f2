/** `/sidewire`, `/aside` and `/context`. */

import { CONTEXT_DESCRIPTION, CONTEXT_TOPICS, contextCommand } from "../shared/context.ts";
import { oneLine } from "../shared/display.ts";
import { askInCard } from "./card.ts";
import { gapsOf } from "./features.ts";
import { loadEvents } from "./log.ts";
import type { Panes } from "./panes.ts";
import { type DshSession, type Open, windowOf } from "./session.ts";
import type { Command, Invocation, Services, Switch } from "./types.ts";

type Run = (session: DshSession, invocation: Invocation) => Promise<string | undefined>;

export function commands(open: Open, panes: Panes, setting: Switch, switchedOn: () => void): Command[] {
  const command = (name: string, hint: string, description: string, run: Run): Command => ({
    name,
    description,
    input: { hint },
    recordInput: run !== aside,
    handler: (invocation) =>
      run(open(invocation.agent.session), invocation).then(
        (text) => ({ kind: "success", text }),
        (error: Error) => ({ kind: "error", text: oneLine(error.message) }),
      ),
  });
  const aside: Run = async (session, invocation) => {
    const pane = panes.of(session.log.id);
    if (!pane.isWatched) return askInCard(session, invocation);
    await pane.command(session, invocation.rawInput);
    return undefined;
  };
  const context: Run = async ({ ctx, link, log }, { rawInput, signal }) => {
    await loadEvents(ctx, log);
    const model = log.requestHeader()?.config;
    return contextCommand(link, rawInput, signal, model && (await windowOf(ctx, model)));
  };
  const toggle: Run = async (session, { rawInput }) => {
    const word = rawInput.trim().toLowerCase();
    if (word === "on" || word === "off") await setting.update({ enabled: word === "on" });
    else if (word) throw new Error("use /sidewire on or /sidewire off");
    if (word === "on") switchedOn();
    if (!setting.get().enabled) return "sidewire is off: DSH goes direct.";
    return ["sidewire is on.", ...(await gapsOf(session))].join("\n");
  };
  return [
    command("aside", "question", "Ask a side question that the agent never sees", aside),
    command("context", CONTEXT_TOPICS.join(" | "), CONTEXT_DESCRIPTION, context),
    command("sidewire", "on | off", "Send model requests through the sidewire gateway, or direct", toggle),
  ];
}

/** DSH refuses a name that another plug-in has. Its menu then lists ours beside that one, under a longer name. */
export function register(registry: Services["commands"], command: Command): void {
  try {
    registry.register(command);
  } catch {
    const name = `sidewire-${command.name}`;
    const description = `/${command.name} is another plug-in's. ${command.description}`;
    registry.register({ ...command, name, description });
    console.error(`sidewire: /${command.name} is another plug-in's; use /${name}`);
  }
}
