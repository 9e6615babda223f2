/** `/sidewire`, `/aside` and `/context`. */

import { read } from "../shared/control.ts";
import { oneLine } from "../shared/display.ts";
import { aside } from "./aside.ts";
import { checkpointIn } from "./checkpoint.ts";
import { eject } from "./compaction.ts";
import type { Command, Invocation } from "./host.ts";
import type { Link } from "./link.ts";

const TOPICS = ["status", "continuation", "manifest", "health", "eject"];

export function commands(link: Link): Command[] {
  const command = (
    name: string,
    hint: string,
    description: string,
    run: (link: Link, invocation: Invocation) => Promise<string | undefined>,
  ): Command => ({
    name,
    description,
    input: { hint },
    recordInput: run !== aside,
    handler: (invocation) =>
      run(link, invocation).then(
        (text) => ({ kind: "success", text }),
        (error: Error) => ({ kind: "error", text: oneLine(error.message) }),
      ),
  });
  return [
    command("aside", "question", "Ask a side question that the agent never sees", aside),
    command("context", TOPICS.join(" | "), "Show what sidewire does with this session's context", context),
    command("sidewire", "on | off", "Send model requests through the sidewire gateway, or direct", toggle),
  ];
}

async function toggle(link: Link, { rawInput }: Invocation): Promise<string> {
  const word = rawInput.trim().toLowerCase();
  if (word === "on" || word === "off") await link.switch.update({ enabled: word === "on" });
  else if (word) throw new Error("use /sidewire on or /sidewire off");
  if (word === "on") link.offerHooks();
  return link.switch.get().enabled ? "sidewire is on." : "sidewire is off: DSH goes direct.";
}

async function context(link: Link, { agent, rawInput, signal }: Invocation): Promise<string> {
  const topic = rawInput.trim().toLowerCase() || "status";
  if (!TOPICS.includes(topic)) throw new Error(`use ${TOPICS.map((name) => `/context ${name}`).join(", ")}`);
  if (topic === "eject") return eject(link, agent, signal);
  const { session } = agent;
  const { endpoint } = await link.require(session);
  const query = new URLSearchParams({ session: session.id });
  const lines = (await read<Record<string, string[]>>(endpoint, `/context?${query}`))[topic] ?? [];
  const marked = checkpointIn(session, session.deriveMessages());
  const origin = marked?.stored
    ? `made by ${marked.stored.model} on route ${marked.stored.route}`
    : "whose details are lost";
  if (topic === "status") lines.push(oneLine(`Checkpoint: ${marked ? `${marked.id}, ${origin}` : "none"}`));
  return lines.join("\n");
}
