import { DEFAULT_WINDOW } from "../shared/compaction.ts";
import type { Link } from "../shared/link.ts";
import type { Context, Session, Target } from "./types.ts";
import type { Wire } from "./wire.ts";

/** One DSH session and its link to the gateway. */
export interface DshSession {
  ctx: Context;
  wire: Wire;
  log: Session;
  link: Link;
}

export type Open = (log: Session) => DshSession;

export async function windowOf(ctx: Context, { provider, model }: Target): Promise<number> {
  const info = await ctx.llm.resolveModelInfo(provider, model).catch(() => undefined);
  return info?.context?.contextWindow ?? DEFAULT_WINDOW;
}
