/**
 * Keeps DSH from rewriting history early. Left alone it prunes old tool results from 80% of the window on, which loses
 * the cache each time and keeps compaction from ever running.
 */

import { type Allowance, allowance } from "../shared/compaction.ts";
import { whyOff } from "./features.ts";
import { patch } from "./patch.ts";
import { type DshSession, type Open, windowOf } from "./session.ts";
import type { Agent, Context, Services, Session } from "./types.ts";

export function coordinatePressure(ctx: Context, open: Open): void {
  // Sessions share a preset's pruner, so it is held for one session at a time.
  const held = new WeakSet<Session>();
  const service = <K extends keyof Services>(agent: Agent, name: K) =>
    ctx.get("agentPresets")?.serviceFor(agent, name) ?? ctx.get(name);

  const wrapServices = (agent: Agent, next: () => Promise<unknown>): Promise<unknown> => {
    patch(ctx, service(agent, "toolResultPruner"), "pruneSession", (prune, session) =>
      held.has(session) ? { pruned: [], charsRemoved: 0 } : prune(session),
    );
    patch(ctx, service(agent, "compaction"), "compactIfNeeded", async (compact, agent, trigger, signal) => {
      const allowed = trigger === "pressure" ? await allowanceOf(open(agent.session)) : "anything";
      if (allowed === "nothing") return null;
      if (allowed === "compaction") held.add(agent.session);
      return compact(agent, trigger, signal).finally(() => held.delete(agent.session));
    });
    return next();
  };

  // Before the engine's own listener, and on each step, since an agent can change its preset.
  ctx.on("agent/pre-step", ({ agent }, next) => wrapServices(agent, next), { prepend: true });
}

async function allowanceOf(session: DshSession): Promise<Allowance> {
  if (whyOff(session, "compaction")) return "anything";
  const { ctx, link, wire, log } = session;
  const target = log.requestHeader()?.config;
  const meter = ctx.get("tokenMeter");
  if (!target || !meter || !wire.isRelayed(log, target)) return "anything";
  const settings = await link.reach();
  return allowance(settings, meter.measure(log).totalTokens, await windowOf(ctx, target));
}
