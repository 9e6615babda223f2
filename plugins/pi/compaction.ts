/**
 * Pi's compactions. Pi decides when and which span; the gateway makes a checkpoint or a summary of it.
 *
 * On a branch with a checkpoint, Pi's own summary must never run unaided, since it would summarise the marker.
 */

import {
  type CompactionResult,
  compact as compactByPi,
  type ExtensionAPI,
  type SessionBeforeCompactEvent,
  type SessionBeforeCompactResult,
  type SessionManager,
} from "@earendil-works/pi-coding-agent";
import type { HostSettings } from "../shared/api.ts";
import { compact, isEarly, show } from "../shared/compaction.ts";
import { read } from "../shared/control.ts";
import { oneLine } from "../shared/display.ts";
import { PURPOSE, SESSION } from "../shared/redirect.ts";
import type { Host } from "./aside.ts";
import { userMessage } from "./branch.ts";
import { currentCheckpoint, history, type Marked, windowOf } from "./checkpoint.ts";
import { lend } from "./loan.ts";
import { whyNotRelayed } from "./redirect.ts";
import { piUsage } from "./usage.ts";

type Wish = Pick<SessionBeforeCompactEvent, "preparation" | "customInstructions"> & { signal?: AbortSignal };

export class Compactions {
  readonly #host: Host;
  readonly #warn: (message: string) => void;
  readonly #told = new Set<string>();

  constructor(host: Host, warn: (message: string) => void) {
    this.#host = host;
    this.#warn = (message) => warn(`sidewire: ${oneLine(message)}`);
  }

  /** Shows the branch's checkpoint to the gateway, and gives its id. */
  async beforeRequest(): Promise<string | undefined> {
    const { ctx, gateway } = this.#host;
    const marked = currentCheckpoint(ctx);
    if (marked?.stored && gateway.endpoint) {
      await show(gateway.endpoint, marked.stored).catch((error: Error) =>
        this.warnOnce(`sending portable history: ${error.message}`),
      );
    }
    return marked?.id;
  }

  warnOnce(message: string): void {
    if (!this.#told.has(message)) this.#warn(message);
    this.#told.add(message);
  }

  /** Never throws: Pi would go on with its own summary. */
  async handle(event: SessionBeforeCompactEvent): Promise<SessionBeforeCompactResult | undefined> {
    const { ctx } = this.#host;
    const marked = currentCheckpoint(ctx);
    const settings = await this.#settings();
    const early = settings && isEarly(settings, event.preparation.tokensBefore, windowOf(ctx));
    if (event.reason === "threshold" && early) return { cancel: true };
    try {
      const made =
        settings && settings.compaction !== "host" && (await this.#byGateway(event, marked, false));
      const compaction = made || (marked && (await this.#byPi(event, marked)));
      return compaction && { compaction };
    } catch (error) {
      if (!event.signal.aborted) this.#warn(`the history is kept as it is: ${(error as Error).message}`);
      return { cancel: true };
    }
  }

  /** Replaces the branch's checkpoint with an ordinary summary. */
  async eject(): Promise<string> {
    const { ctx, pi } = this.#host;
    const marked = currentCheckpoint(ctx);
    if (!marked) throw new Error("this branch has no checkpoint");
    if (!ctx.isIdle()) throw new Error("wait until the agent is idle");
    const { firstKeptEntryId, tokensBefore } = marked.entry;
    const wish = { preparation: nothingMore(pi, firstKeptEntryId, tokensBefore) };
    const made = (await this.#settings()) && (await this.#byGateway(wish, marked, true));
    const { summary, details, usage } = made ?? (await this.#byPi(wish, marked));
    if (!ctx.isIdle() || currentCheckpoint(ctx)?.id !== marked.id)
      throw new Error("the session has moved on");
    // Pi refuses to compact right after a compaction, and offers extensions no other way to add the entry.
    const log = ctx.sessionManager as SessionManager;
    log.appendCompaction(summary, firstKeptEntryId, tokensBefore, details, true, usage);
    return `Checkpoint ${marked.id} is now an ordinary summary, which needs no sidewire.`;
  }

  /** Nothing while the gateway is out of reach. */
  async #settings(): Promise<HostSettings | undefined> {
    const { gateway } = this.#host;
    await gateway.ready();
    return gateway.endpoint && read<HostSettings>(gateway.endpoint, "/settings").catch(() => undefined);
  }

  /** On failure it says why, and gives nothing. It throws only when it is aborted. */
  async #byGateway(
    wish: Wish,
    marked: Marked | undefined,
    summaryOnly: boolean,
  ): Promise<CompactionResult | undefined> {
    const { pi, ctx, gateway, session, branch } = this.#host;
    const { firstKeptEntryId, tokensBefore } = wish.preparation;
    try {
      const { model: answered, context, options } = branch(ctx, firstKeptEntryId);
      const model = ctx.model && ctx.model.api !== "pi-virtual" ? ctx.model : answered;
      const span = { ...context, messages: [...context.messages, userMessage("(The span ends here.)")] };
      // Only on this API is the session's id, and so its cache key, free of thread and socket state.
      const own = model.api === "openai-responses" ? session : undefined;
      const loan = await lend(ctx, model, span, { ...options, signal: wish.signal }, own);
      if (!gateway.endpoint) throw new Error("the gateway is not running");
      // A checkpoint is never replayed on a socket, and the gateway may not have seen this session's yet.
      const onSocket = model.api === "openai-codex-responses" && pi.getSettings().transport !== "sse";
      const request = {
        session,
        loan,
        window: model.contextWindow || windowOf(ctx),
        instructions: wish.customInstructions,
        summary_only: summaryOnly || onSocket,
        previous: marked?.stored,
      };
      const done = await compact(gateway.endpoint, request, wish.signal);
      const usage = done.usage ? piUsage(model, done) : undefined;
      if (done.summary) {
        const details = done.checkpoint ? { sidewire: done.checkpoint } : undefined;
        return { summary: done.summary, firstKeptEntryId, tokensBefore, usage, details };
      }
      if (usage) pi.appendUsage({ kind: "compaction", provider: model.provider, model: model.id, usage });
      throw new Error(done.error ?? "no result");
    } catch (error) {
      wish.signal?.throwIfAborted();
      this.#warn(`Pi writes this summary itself: ${(error as Error).message}`);
      return undefined;
    }
  }

  /** Pi's own summary, of rebuilt history in place of the marker. */
  async #byPi({ preparation, customInstructions, signal }: Wish, marked: Marked): Promise<CompactionResult> {
    const { pi, ctx, gateway, session } = this.#host;
    const earlier = history(ctx, marked);
    if (!earlier) throw new Error("the log no longer holds what the checkpoint stands for");
    if (!ctx.model) throw new Error("no model is selected");
    await gateway.ready();
    const messagesToSummarize = [userMessage(earlier), ...preparation.messagesToSummarize];
    const labels = whyNotRelayed(ctx.model.api) ? undefined : { [SESSION]: session, [PURPOSE]: "compaction" };
    // As Pi retries its own. The first try may also reach a gateway whose death has not been noticed yet.
    const { enabled = true, maxRetries = 3, baseDelayMs = 2000 } = pi.getSettings().retry ?? {};
    return compactByPi(
      { ...preparation, previousSummary: undefined, messagesToSummarize },
      ctx.model,
      undefined,
      labels,
      customInstructions,
      signal,
      pi.getThinkingLevel(),
      (model, context, options) => ctx.modelRegistry.streamSimple(model, context, options),
      undefined,
      { enabled, maxRetries, baseDelayMs },
    );
  }
}

/** A preparation whose span is the checkpoint alone. */
function nothingMore(pi: ExtensionAPI, firstKeptEntryId: string, tokensBefore: number): Wish["preparation"] {
  const { enabled = true, reserveTokens = 0, keepRecentTokens = 0 } = pi.getSettings().compaction ?? {};
  return {
    firstKeptEntryId,
    tokensBefore,
    messagesToSummarize: [],
    turnPrefixMessages: [],
    isSplitTurn: false,
    fileOps: { read: new Set(), written: new Set(), edited: new Set() },
    settings: { enabled, reserveTokens, keepRecentTokens },
  };
}
