/**
 * Puts an aside's reads to DSH's permission hooks and guards. DSH's own pipeline would also run the tool, and note
 * in the session that the agent has seen the file, so only its first two stages are run here.
 */

import type { Call, Judgement } from "../shared/host.ts";
import type { Agent, Context, Fiber } from "./types.ts";

/** Listeners of these can withhold or change a result. Those of DSH's own packages keep nothing secret. */
const LATER_STAGES = ["tools/execute", "tools/post-execute"];
const STOCK = "@deepseek-ai/";

interface Scopes {
  scopeTarget(base: object, agent: Agent): object;
}

export async function judge(
  ctx: Context,
  session: string,
  call: Call,
  signal: AbortSignal,
): Promise<Judgement> {
  const [agent, tools] = [ctx.agents.get(session), ctx.get("tools")];
  if (!agent || !tools?.guardReason) return { verdict: "ask", reason: "DSH's hooks cannot be consulted" };
  if (!tools.get(call.name, agent)) return { verdict: "deny", reason: "the agent has no such tool" };
  const { scopeTarget } = (await ctx.loader.import("@deepseek-ai/dsh-scope")) as Scopes;
  const { id: callId, name } = call;
  const token = Symbol("aside");
  const execution = { token, callId, rootCallId: callId, name, arguments: call.arguments, agent, signal };
  const allow = async () => ({ kind: "allow" }) as const;
  const gate = await ctx.waterfall(scopeTarget(tools, agent), "tools/pre-execute", execution, allow);
  const refusal = gate.kind === "deny" ? gate.reason : tools.guardReason(execution);
  if (gate.kind === "deny" || refusal !== undefined) return { verdict: "deny", reason: refusal };
  // DSH's own approval would enter the session log, and works only during a turn.
  if (gate.kind !== "allow") return { verdict: "ask", reason: gate.reason ?? "DSH would ask you" };
  const filters = filtersIn(ctx);
  return filters ? { verdict: "ask", reason: `${filters} could change the result` } : { verdict: "allow" };
}

/** Names the plug-ins of third parties that take part in a call after it has been allowed. */
function filtersIn(ctx: Context): string {
  const hooks = ctx.events._hooks;
  if (!hooks) return "another plug-in";
  const rows = LATER_STAGES.flatMap((stage) => hooks[stage] ?? []).map((hook) => rowOf(hook.ctx.fiber));
  const sidewire = rowOf(ctx.fiber);
  const others = rows.filter((row) => !row || (row !== sidewire && !row.name.startsWith(STOCK)));
  return [...new Set(others.map((row) => row?.id ?? "another plug-in"))].join(", ");
}

/** The row of the configuration that loaded a plug-in, or the one that it is part of. */
function rowOf(fiber: Fiber): { id: string; name: string } | undefined {
  const parent = fiber.parent.fiber;
  return fiber.entry?.options ?? (parent === fiber ? undefined : rowOf(parent));
}
