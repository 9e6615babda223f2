/**
 * Puts an aside's reads to DSH's permission hooks and guards. DSH's own pipeline would also run the tool, and note
 * in the session that the agent has seen the file, so only its first two stages are run here.
 */

import { type Call, HookOffer, type Judgement } from "../shared/discussion.ts";
import type { Gateway } from "../shared/gateway.ts";
import type { Agent, Context, Fiber, Session } from "./host.ts";

/** Listeners of these can withhold or change a result. Those of DSH's own packages keep nothing secret. */
const LATER_STAGES = ["tools/execute", "tools/post-execute"];
const STOCK = "@deepseek-ai/";

interface Scopes {
  scopeTarget(base: object, agent: Agent): object;
}

export class Permissions {
  readonly #ctx: Context;
  readonly #offers = new Map<string, { offer: HookOffer; gateway: Gateway }>();

  constructor(ctx: Context) {
    this.#ctx = ctx;
    ctx.on("session/disposed", ({ id }) => {
      this.#offers.get(id)?.offer.close();
      this.#offers.delete(id);
    });
  }

  /** Lets the gateway consult DSH about this session, whoever asks the aside. */
  async offer({ id }: Session, gateway: Gateway): Promise<void> {
    const offer =
      this.#offers.get(id)?.offer ?? new HookOffer(id, (call, signal) => this.#judge(id, call, signal));
    this.#offers.set(id, { offer, gateway });
    await offer.renew(gateway.endpoint);
  }

  /** Repeats the offers that were made through an attachment. */
  async renew(gateway: Gateway): Promise<void> {
    const own = [...this.#offers.values()].filter((it) => it.gateway === gateway);
    await Promise.all(own.map(({ offer }) => offer.renew(gateway.endpoint)));
  }

  close(): void {
    for (const { offer } of this.#offers.values()) offer.close();
    this.#offers.clear();
  }

  async #judge(session: string, call: Call, signal: AbortSignal): Promise<Judgement> {
    const ctx = this.#ctx;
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
    const filters = this.#filters();
    return filters ? { verdict: "ask", reason: `${filters} could change the result` } : { verdict: "allow" };
  }

  /** Names the plug-ins of third parties that take part in a call after it has been allowed. */
  #filters(): string {
    const hooks = this.#ctx.events._hooks;
    if (!hooks) return "another plug-in";
    const rows = LATER_STAGES.flatMap((stage) => hooks[stage] ?? []).map(({ ctx }) => rowOf(ctx.fiber));
    const own = rowOf(this.#ctx.fiber);
    const others = rows.filter((row) => !row || (row !== own && !row.name.startsWith(STOCK)));
    return [...new Set(others.map((row) => row?.id ?? "another plug-in"))].join(", ");
  }
}

/** The row of the configuration that loaded a plug-in, or the one that it is part of. */
function rowOf(fiber: Fiber): { id: string; name: string } | undefined {
  const parent = fiber.parent.fiber;
  return fiber.entry?.options ?? (parent === fiber ? undefined : rowOf(parent));
}
