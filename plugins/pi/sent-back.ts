/** A discussion in Pi's history. The model gets it in its frame, and the user sees it without. */

import { type ExtensionAPI, getMarkdownTheme } from "@earendil-works/pi-coding-agent";
import { Box, Markdown, Spacer, Text } from "@earendil-works/pi-tui";
import { inert, unframed } from "../shared/display.ts";

const TYPE = "aside";

export interface SentBack {
  customType: string;
  content: string;
  display: boolean;
}

export function asMessage(content: string): SentBack {
  return { customType: TYPE, content, display: true };
}

export function drawSentBack(pi: ExtensionAPI): void {
  pi.registerMessageRenderer(TYPE, ({ content }, { outputPad }, theme) => {
    const text = typeof content === "string" ? unframed(content) : undefined;
    // Another extension may use the same type.
    if (text === undefined) return undefined;
    const box = new Box(outputPad, 1, (line) => theme.bg("customMessageBg", line));
    box.addChild(new Text(theme.fg("customMessageLabel", theme.bold("Sent back from an aside")), 0, 0));
    box.addChild(new Spacer(1));
    const color = (words: string) => theme.fg("customMessageText", words);
    box.addChild(new Markdown(inert(text), 0, 0, getMarkdownTheme(), { color }));
    return box;
  });
}
