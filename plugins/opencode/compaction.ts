/**
 * OpenCode's summaries, through its hooks. None of them can take the place of its own request. So the gateway
 * summarises all that the session's last request held, from the cache, and OpenCode's is left with what came after.
 */

import { compact, DEFAULT_WINDOW, gatewayCompacts, orByHost } from "../shared/compaction.ts";
import type { Link } from "../shared/link.ts";
import type { Sessions, Turn } from "./types.ts";

const REST =
  "Say in a few lines what is asked or found below, keeping names, numbers and errors exact. If there is nothing, reply with a full stop.";

interface Wish {
  context: string[];
  prompt?: string;
}

/** One summary of OpenCode's, from its first hook until the session's next turn. */
export class Summary {
  readonly #wish: Wish;
  #isPrepared = false;
  #made: { text: string; hasRest: boolean } | undefined;

  /** Other plug-ins may still change `wish`. */
  constructor(wish: Wish) {
    this.#wish = wish;
  }

  /** OpenCode's request has been built. A later list of messages is a turn's. */
  close(): void {
    this.#isPrepared = true;
  }

  /** Empties the messages of `span` that the gateway has summarised. If it cannot, they stay as they are. */
  async prepare(link: Link, sessions: Sessions, span: Turn[], window: number | undefined, canEdit: boolean) {
    if (this.#isPrepared) return;
    this.close();
    if (!gatewayCompacts(await link.reach())) return;
    const { data: all = [] } = await sessions.messages({ path: { id: link.host.session } });
    const last = all.findLastIndex(({ info }) => info.finish && !info.error);
    const { tokens } = all[last]?.info ?? {};
    const request = {
      last_prompt: tokens && tokens.input + tokens.cache.read + tokens.cache.write,
      window: window || DEFAULT_WINDOW,
      instructions: [this.#wish.prompt ?? [], this.#wish.context].flat().join("\n\n"),
    };
    const made = await orByHost(link, compact(link, request));
    if (!made) return;

    const seen = new Set(all.slice(0, last + 1).map(({ info }) => info.id));
    for (const turn of span.filter(({ info }) => seen.has(info.id))) {
      const isLast = turn.info.id === all[last]?.info.id;
      turn.parts = turn.parts.filter(({ type }) => isLast && type === "tool");
    }
    if (canEdit) {
      this.#wish.prompt = REST;
      this.#made = { text: made.summary, hasRest: span.some(({ parts }) => parts.some(isHistory)) };
    } else {
      const earlier = `A summary of the conversation before this:\n\n${made.summary}`;
      if (this.#wish.prompt) this.#wish.prompt += `\n\n${earlier}`;
      else this.#wish.context.push(earlier);
    }
  }

  /** The whole summary, given what OpenCode's own request has brought. */
  complete(own: string): string {
    if (!this.#made) return own;
    return this.#made.hasRest ? `${this.#made.text}\n\n${own}` : this.#made.text;
  }
}

function isHistory({ type }: Turn["parts"][number]): boolean {
  return type === "text" || type === "tool" || type === "file";
}
