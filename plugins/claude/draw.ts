/** An aside in Claude Code's pane. */

import { ACTIONS, type Block, type Pane } from "../shared/pane.ts";
import type { Element, Elements } from "./types.ts";

export const INPUT = "question";

export interface Controls {
  /** The next follow-up forks again. */
  reforks: boolean;
  submit(text: string): void;
  toggleRefork(): void;
}

export function draw(elements: Elements, pane: Pane, controls: Controls): Element {
  const { Box, Button, Input, Text } = elements;
  const { aside, status = "", replying, permission, blocks = [] } = pane.view ?? {};
  const act = ([option, label]: [string, string]) =>
    Button({ key: option, label, dimColor: true, onPress: () => void pane.run([option]) });
  const refork = Button({
    key: "refork",
    label: "Fork again",
    dimColor: true,
    onPress: controls.toggleRefork,
  });
  const buttons = replying ? [act(["--stop", "Stop"])] : [...Object.entries(ACTIONS).map(act), refork];
  const next = controls.reforks ? "Follow up, from the agent's newest turn" : "Follow up";
  const placeholder = permission ? "Type one letter" : aside ? next : "Ask a side question";
  // The pane scrolls as a whole, so what must stay in view comes last. Older versions have no box that scrolls.
  return Box({
    flexDirection: "column",
    children: [
      ...blocks.map((it) => block(elements, it)),
      Box({
        marginTop: 1,
        children: Text({ dimColor: true, children: status || "A question that the agent never sees" }),
      }),
      ...(pane.notice ? [Text({ color: "warning", children: pane.notice })] : []),
      Input({ key: INPUT, autoFocus: true, placeholder, value: pane.draft, onSubmit: controls.submit }),
      Box({ columnGap: 1, flexWrap: "wrap", children: aside ? buttons : [] }),
    ],
  });
}

function block({ Box, Markdown, Text }: Elements, { kind, text }: Block): Element {
  if (kind === "markdown") return Markdown({ text });
  if (kind === "question")
    return Box({ marginTop: 1, children: Text({ bold: true, children: `› ${text}` }) });
  return Text({ ...(kind === "note" ? { dimColor: true } : { color: "warning" }), children: text });
}
