/** @jsxImportSource @opentui/solid */
/** An aside in OpenCode's sidebar, or below the session where the sidebar is hidden. */

import { SyntaxStyle } from "@opentui/core";
import { createSignal, Index, onCleanup, Show } from "solid-js";
import type { Block, Pane } from "../../shared/pane.ts";
import type { Api } from "./types.ts";

/** Its share of the terminal's rows below the session, and in a dialog. */
const BELOW = 0.35;
const WHOLE = 0.6;

/** The aside on show, read anew whenever it changes. */
export type Shown = () => Pane | undefined;

export function registerSlots(api: Api, shown: Shown): void {
  const [hasSidebar, setHasSidebar] = createSignal(false);
  const slots = {
    sidebar_content() {
      setHasSidebar(true);
      onCleanup(() => setHasSidebar(false));
      return (
        <Show when={shown()}>
          <Aside api={api} shown={shown} />
        </Show>
      );
    },
    app_bottom: () => (
      <box>
        <Show when={shown() && !hasSidebar()}>
          <box paddingLeft={2} paddingRight={2} backgroundColor={api.theme.current.backgroundPanel}>
            <Aside api={api} shown={shown} share={BELOW} />
          </box>
        </Show>
      </box>
    ),
  };
  api.slots.register({ order: 1, slots });
}

/** For reading a long aside with the arrow keys. */
export function whole(api: Api, shown: Shown): object {
  return (
    <box paddingLeft={2} paddingRight={2} paddingBottom={1}>
      <Aside api={api} shown={shown} share={WHOLE} />
    </box>
  );
}

function Aside({ api, shown, share }: { api: Api; shown: Shown; share?: number }): object {
  const { current: theme } = api.theme;
  const isWhole = share === WHOLE;
  // The sidebar does not follow its end, so it has only the newest question.
  const part = (all: Block[]) => (share ? all : all.slice(Math.max(0, all.findLastIndex(isQuestion))));
  const blocks = (
    <Index each={part(shown()?.view?.blocks ?? [])}>{(block) => <Part api={api} block={block} />}</Index>
  );
  const height = () => Math.floor(api.renderer.height * (share ?? 0));
  const hint = () => {
    if (isWhole) return "↑↓ scroll · esc close";
    return shown()?.view?.permission ? "/aside to answer" : "/aside for more";
  };
  return (
    <box>
      <text fg={theme.text}>
        <b>Aside</b>
      </text>
      <text fg={theme.textMuted}>{shown()?.view?.status ?? ""}</text>
      <Show when={shown()?.notice}>
        <text fg={theme.warning}>{shown()?.notice}</text>
      </Show>
      {share ? (
        <scrollbox maxHeight={height()} focused={isWhole} stickyScroll={!isWhole} stickyStart="bottom">
          {blocks}
        </scrollbox>
      ) : (
        blocks
      )}
      <text fg={theme.textMuted} marginTop={1}>
        {hint()}
      </text>
    </box>
  );
}

function isQuestion({ kind }: Block): boolean {
  return kind === "question";
}

let style: object | undefined;

function Part({ api, block }: { api: Api; block: () => Block }): object {
  const { current: theme } = api.theme;
  style ??= SyntaxStyle.fromStyles({
    "markup.heading": { bold: true },
    "markup.strong": { bold: true },
    "markup.italic": { italic: true },
    "markup.raw": { fg: theme.markdownCode },
  });
  const colours = {
    question: theme.primary,
    markdown: theme.text,
    note: theme.textMuted,
    warning: theme.warning,
  };
  return (
    <box marginTop={isQuestion(block()) ? 1 : 0}>
      {block().kind === "markdown" ? (
        <markdown content={block().text} syntaxStyle={style} fg={theme.text} streaming />
      ) : (
        <text fg={colours[block().kind]}>{block().text}</text>
      )}
    </box>
  );
}
