/** An answer for DSH's Markdown, which would fetch an image from any address that the model names. */

import type { Round } from "../shared/discussion.ts";
import { inert, reply } from "../shared/display.ts";

/** One that may hold an image is shown as its source, since an escape would change the code in it. */
export function shownReply(round: Round): string {
  const text = inert(reply(round));
  if (!text.includes("![") || !/\][(:]/.test(text)) return text;
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}markdown\n${text}\n${fence}`;
}
