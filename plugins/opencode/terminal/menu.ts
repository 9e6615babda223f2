/** What `/aside` alone opens, since the sidebar takes no keys. */

import { choices } from "../../shared/display.ts";
import { ACTIONS, type Pane } from "../../shared/pane.ts";
import type { Api, Option } from "./types.ts";

interface Controls {
  read(): void;
  hide(): void;
}

export function openMenu({ ui }: Api, pane: Pane, { read, hide }: Controls): void {
  const option = (title: string, run: () => unknown): Option => ({
    title,
    value: title,
    onSelect() {
      ui.dialog.clear();
      run();
    },
  });
  const prompt = (title: string, options: string[]) => () => {
    const onConfirm = (text: string): void => {
      ui.dialog.clear();
      if (text.trim()) void pane.run(options, text);
    };
    ui.dialog.replace(() => ui.DialogPrompt({ title, value: pane.draft, onConfirm }));
  };
  const asking = (title: string, ...options: string[]) => option(title, prompt(title, options));
  const { aside, replying, permission } = pane.view ?? {};
  if (!aside) {
    prompt("Ask a side question", [])();
    return;
  }

  const answers =
    permission &&
    choices(permission).map(({ label, key }) => option(label, () => pane.run(["--follow"], key)));
  const actions = replying
    ? [...(answers ?? []), option("Stop", () => pane.run(["--stop"]))]
    : [
        asking("Follow up", "--follow"),
        asking("Follow up from the agent's newest turn", "--refork"),
        ...Object.entries(ACTIONS).map(([flag, title]) => option(title, () => pane.run([flag]))),
      ];
  const options = [...actions, asking("New question"), option("Read it all", read), option("Hide", hide)];
  ui.dialog.replace(() => ui.DialogSelect({ title: "Aside", options }));
}
