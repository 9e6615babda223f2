/** The search tools that DSH lacks. An agent gets them before its first request, and keeps them as they are. */

import { once } from "node:events";
import type { Host } from "../shared/host.ts";
import { offerSearchTools } from "../shared/search.ts";
import { PLAIN } from "../shared/search-tools.ts";
import { searcher } from "./search.ts";
import type { DshSession, Open } from "./session.ts";
import type { Agent, Context, Target } from "./types.ts";

type Remove = () => void;

export function addSearchTools(ctx: Context, open: Open): void {
  const offers = new WeakMap<Agent, Promise<Remove[]>>();
  ctx.effect(() => async () => {
    for (const agent of ctx.agents.list()) for (const remove of (await offers.get(agent)) ?? []) remove();
  });

  // Outermost, so that it sees the model that the user has picked.
  ctx.on(
    "system-prompt/assemble",
    async (_assembly, context, next) => {
      const { agent, signal } = context;
      if (agent) await offers.get(agent);
      const assembly = await next();
      // An agent's own tools escape a preset's restrictions, so one that may not search gets none.
      if (!agent || offers.has(agent) || !ctx.get("tools")?.get(PLAIN.name, agent)) return assembly;
      const { provider, model } = assembly.variables;
      const offered = offer(open(agent.session), agent, provider && model ? { provider, model } : undefined);
      offers.set(agent, offered);
      const added = await Promise.race([offered, ...(signal ? [once(signal, "abort").then(() => [])] : [])]);
      return (added.length > 0 && ctx.get("systemPrompt")?.assemble(context)) || assembly;
    },
    { prepend: true },
  );
}

/** `first` is the model of the request to come, which the log does not name yet. */
async function offer(session: DshSession, agent: Agent, first: Target | undefined): Promise<Remove[]> {
  const { link } = session;
  const added: Remove[] = [];
  const addTool: Host["addTool"] = ({ name, description, parameters }, run) => {
    // DSH's own is backed by hosted search.
    if (name === PLAIN.name) return;
    const tools = agent.ctx.get("tools");
    if (!tools || tools.get(name, agent)) return link.warn(`another plug-in already has the tool ${name}`);
    added.push(
      tools.register({
        name,
        description,
        parameters,
        output: { schema: { type: "string" }, render: (_input, text) => [{ type: "text", text }] },
        execute: (input, { signal }) => run(input, signal),
      }),
    );
  };
  await offerSearchTools(
    link.with({ addTool, searcher: (settings, signal) => searcher(session, settings, signal, first) }),
  );
  first = undefined;
  return added;
}
