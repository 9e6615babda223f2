/**
 * Draws a session's aside above the composer. DSH serves this file as it is, so its types are in comments, which
 * `tsconfig.client.json` checks.
 *
 * @typedef {import("./pane.ts").View} View
 * @typedef {import("./pane.ts").Order} Order
 * @typedef {import("./client-types.ts").Page} Page
 * @typedef {(order: Order, signal?: AbortSignal) => Promise<View>} Send
 */

window.__ModuleLoader__.load({
  id: "sidewire-plugins",
  factory(load) {
    const SLOT = "conversation.input.dock";
    /** One for each way in which `panes.ts` may be served. */
    const ROUTES = [
      { channel: "/sidewire", name: "aside" },
      { channel: "/api", name: "sidewire/aside" },
    ];
    const FRAME_MS = 50;
    const IDLE_MS = 1000;
    const code = { copyLabel: "Copy", copiedLabel: "Copied" };
    /** As DSH 0.1.0 takes them, and as later releases do. */
    const LABELS = { codeLabels: code, labels: { code, footnotes: "Footnotes" } };
    const STYLE = `
      .sidewire-aside { box-sizing: border-box; display: flex; flex-direction: column; gap: 8px; margin: 0 auto;
        width: calc(100% - 2 * var(--dsh-composer-side-clearance, 16px)); padding: 10px 16px; font-size: 13px;
        max-width: var(--dsh-composer-card-max-width, 780px); color: var(--dsw-alias-label-primary);
        border: 1px solid var(--dsw-alias-border-l2); border-radius: 12px; background: var(--dsw-specific-tip); }
      .sidewire-aside .row { display: flex; align-items: center; gap: 8px; }
      .sidewire-aside .row > button { flex: none; }
      .sidewire-aside .wide { flex: 1; min-width: 0; overflow-wrap: anywhere; }
      .sidewire-aside .dim { color: var(--dsw-alias-label-tertiary); }
      /* Reversed, it stays at its end while text arrives, unless the user has scrolled. */
      .sidewire-aside .rounds { display: flex; flex-direction: column-reverse; max-height: 36vh; overflow: auto; }
      .sidewire-aside .question { margin: 8px 0 4px; font-weight: 600; white-space: pre-wrap; overflow-wrap: anywhere; }
      .sidewire-aside textarea { padding: 6px 10px; font: inherit; color: inherit; resize: none; max-height: 6lh;
        field-sizing: content; background: var(--dsw-alias-bg-base); border-radius: 8px;
        border: 1px solid var(--dsw-alias-border-l2); }`;

    /** @type {(page: Page, session: string) => Send} */
    function sender({ connection }, session) {
      let at = 0;
      return async (order, signal) => {
        // The next route is tried with no pause, since an aside that is asked before one answers gets no pane.
        for (let tried = 1; ; tried++) {
          const { channel = "", name = "" } = ROUTES[at % ROUTES.length] ?? {};
          try {
            const result = await connection.rpc.call(channel, name, { ...order, session }, signal);
            if (result.ok) return /** @type {View} */ (result.value);
            throw new Error(result.error.message);
          } catch (error) {
            if (order.type !== "watch" || signal?.aborted || tried === ROUTES.length) throw error;
            at++;
          }
        }
      };
    }

    /**
     * A browser has six connections to DSH for all of its tabs, so only the one with the focus keeps a request open.
     * @type {(send: Send, show: (view: View) => void, ended: AbortSignal) => Promise<void>}
     */
    async function watch(send, show, ended) {
      let blurred = new AbortController();
      window.addEventListener("blur", () => blurred.abort(), { signal: ended });
      /** @type {string | undefined} */
      let seen;
      while (!ended.aborted) {
        blurred = new AbortController();
        /** @type {Order} */
        const order = { type: "watch", seen: document.hasFocus() ? seen : undefined };
        const signal = AbortSignal.any([ended, blurred.signal]);
        /** @type {View | undefined} */
        const view = document.hidden ? undefined : await send(order, signal).catch(() => undefined);
        if (view && view.revision !== seen) show(view);
        seen = view?.revision;
        const isLive = view && (view.replying || document.hasFocus());
        await new Promise((resolve) => setTimeout(resolve, isLive ? FRAME_MS : IDLE_MS));
      }
    }

    /** @param {Page} page */
    function fillSlot(page) {
      const { createElement: h, useEffect, useState } = load("react");
      const { Button, MarkdownText } = load("@deepseek-ai/dsh-client-ui-primitives");

      /** @type {(label: string, onClick: () => void, disabled?: boolean) => unknown} */
      const button = (label, onClick, disabled) =>
        h(Button, { key: label, variant: "outline", size: "sm", onClick, disabled }, label);

      /** @param {{ view: View }} props */
      function Rounds({ view: { rounds, replying } }) {
        const drawn = rounds.map(({ question, reply, header }, at) => {
          const isLast = at === rounds.length - 1;
          return h(
            "div",
            { key: at },
            h("div", { className: "question" }, question),
            h(MarkdownText, { text: reply, streaming: isLast && replying, ...LABELS }),
            !isLast && h("div", { className: "dim" }, header),
          );
        });
        return h("div", { className: "rounds" }, h("div", null, drawn));
      }

      /** @param {{ view: View, send: Send }} props */
      function Aside({ view, send }) {
        const [draft, setDraft] = useState("");
        const [failure, setFailure] = useState("");
        const { rounds, replying, canSendBack, permission } = view;
        const notice = failure || view.notice;
        /** @param {Order} order */
        const act = (order) => {
          setFailure("");
          return send(order).catch(({ message }) => setFailure(`DSH did not take that: ${message}`));
        };
        /** @param {import("./client-types.ts").KeyPress} event */
        const onKeyDown = (event) => {
          if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
          event.preventDefault();
          if (replying || !draft.trim()) return;
          setDraft("");
          void act({ type: "ask", question: draft }).then((taken) => taken ?? setDraft(draft));
        };
        /** @param {{ target: HTMLTextAreaElement }} event */
        const onChange = ({ target }) => setDraft(target.value);
        const followUp = { value: draft, rows: 1, placeholder: "Follow up aside", onChange, onKeyDown };
        return h(
          "section",
          { className: "sidewire-aside", "aria-label": "Aside" },
          h("style", null, STYLE),
          h(
            "div",
            { className: "row" },
            h("span", { className: "wide dim", role: "status" }, `Aside · ${rounds.at(-1)?.header}`),
            replying
              ? button("Stop", () => act({ type: "stop" }))
              : button("Send back", () => act({ type: "send-back" }), !canSendBack),
            button("Close", () => act({ type: "close" })),
          ),
          h(Rounds, { view }),
          permission &&
            h(
              "div",
              { className: "row" },
              h("span", { className: "wide" }, permission.text),
              permission.choices.map(({ label, verdict }) =>
                button(label, () => act({ type: "decide", id: permission.id, verdict })),
              ),
            ),
          notice && h("div", { className: "dim", role: "status" }, notice),
          h("textarea", followUp),
        );
      }

      /** @param {{ id: string }} props */
      function Session({ id }) {
        const [send] = useState(() => sender(page, id));
        const [view, setView] = useState(/** @type {View | undefined} */ (undefined));
        useEffect(() => {
          const ended = new AbortController();
          void watch(send, setView, ended.signal);
          return () => ended.abort();
        }, [send]);
        return view?.rounds.length ? h(Aside, { view, send }) : null;
      }

      const seat = { name: SLOT, id: "sidewire-aside", order: -10 };
      const inject = (/** @type {string} */ id) => ({ asideOf: id });
      const Dock = (/** @type {{ asideOf: string }} */ { asideOf: id }) => h(Session, { key: id, id });
      page.slots.inject(SLOT, () => page.slots.register({ ...seat, inject }, Dock));
    }

    /**
     * DSH sends the agent whatever is not exactly a command. A refusal leaves the text in the composer.
     * @param {Page} page
     */
    function refuseMisspelt(page) {
      const source = {
        trigger: "/",
        name: "sidewire",
        candidates: async () => [],
        onPick() {},
        /** @type {(session: unknown, line: string) => Promise<void>} */
        async matchEnter(_session, line) {
          if (/^\/aside(?![\w/.-])/i.test(line) && !/^\/aside(\s|$)/.test(line))
            throw new Error("Not sent. Type /aside in lower case, then a space and the question.");
        },
      };
      page.effect(() => page.inputTriggers.registerSource(source));
    }

    // A module that itself waited for a missing service, or failed, would keep the page from starting.
    return {
      apply(page) {
        page.inject(["connection", "slots"], fillSlot);
        page.inject(["inputTriggers"], refuseMisspelt);
      },
    };
  },
});
