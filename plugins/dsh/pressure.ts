/**
 * Keeps DSH from rewriting history early. Left alone it prunes old tool results from 80% of the window on, which loses
 * the cache each time and keeps compaction from ever running.
 */

import { isEarly } from "../shared/compaction.ts";
import type { Agent, Services, Session } from "./host.ts";
import type { Link } from "./link.ts";
import { patch } from "./patch.ts";

/** From this share of the window on, the pruner may run. */
const EMERGENCY = 0.95;

export function coordinatePressure(link: Link): void {
  const { ctx } = link;
  // Sessions share a preset's pruner, so it is held for one session at a time.
  const held = new WeakSet<Session>();
  const service = <K extends keyof Services>(agent: Agent, name: K) =>
    ctx.get("agentPresets")?.serviceFor(agent, name) ?? ctx.get(name);

  const reach = (agent: Agent): void => {
    const [engine, pruner] = [service(agent, "compaction"), service(agent, "toolResultPruner")];
    if (pruner) {
      patch(
        ctx,
        pruner,
        "pruneSession",
        (prune) =>
          function (this: unknown, session) {
            return held.has(session) ? { pruned: [], charsRemoved: 0 } : prune.call(this, session);
          },
      );
    }
    if (engine) {
      patch(
        ctx,
        engine,
        "compactIfNeeded",
        (compact) =>
          async function (this: unknown, agent, trigger, signal) {
            const allowed = trigger === "pressure" ? await allowance(link, agent.session) : "anything";
            if (allowed === "nothing") return null;
            if (allowed === "compaction") held.add(agent.session);
            return compact.call(this, agent, trigger, signal).finally(() => held.delete(agent.session));
          },
      );
    }
  };

  // Before the engine's own listener, and on each step, since an agent can change its preset.
  ctx.on(
    "agent/pre-step",
    ({ agent }, next) => {
      reach(agent);
      return next();
    },
    { prepend: true },
  );
}

async function allowance(link: Link, session: Session): Promise<"nothing" | "compaction" | "anything"> {
  const target = session.requestHeader()?.config;
  const meter = link.ctx.get("tokenMeter");
  if (!target || !meter || !link.wire.isRelayed(session, target)) return "anything";
  const settings = (await link.reach(session))?.settings;
  if (settings?.compaction !== "native") return "anything";
  const [tokens, window] = [meter.measure(session).totalTokens, await link.window(target)];
  if (isEarly(settings, tokens, window)) return "nothing";
  return tokens < EMERGENCY * window ? "compaction" : "anything";
}
