/** The plug-in for the terminal interface of OpenCode and Kilo: `/aside`. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createSignal } from "solid-js";
import { binary } from "../../shared/control.ts";
import { COMMAND, DESCRIPTION, Pane, type Task } from "../../shared/pane.ts";
import { speakForWorker } from "../last-words.ts";
import { liftNpmLimits } from "../npm.ts";
import { typedAside } from "../typed.ts";
import { registerSlots, whole } from "./draw.tsx";
import { openMenu } from "./menu.ts";
import { type Api, type Sessions, STRICT } from "./types.ts";

async function tui(api: Api): Promise<void> {
  liftNpmLimits();
  api.lifecycle.onDispose(speakForWorker());
  const panes = new Map<string, Pane>();
  const [visible, setVisible] = createSignal(new Set<string>(), { equals: false });
  const changed = () => setVisible(visible());
  const shown = () => {
    const session = api.route.current.params?.sessionID ?? "";
    return visible().has(session) ? panes.get(session) : undefined;
  };

  const aside = async (session: string | undefined, words: string): Promise<void> => {
    if (!session) return api.ui.toast({ message: "Open a session first.", variant: "warning" });
    const perform = (task: Task) => carryOut(api, session, task);
    const pane = panes.get(session) ?? new Pane({ session, appends: false, run, perform, changed });
    panes.set(session, pane);
    visible().add(session);
    if (words.trim()) return pane.command(words);
    // A resumed session may have one from before.
    if (pane.view || pane.draft) changed();
    else await Promise.race([pane.run([]), new Promise((resolve) => setTimeout(resolve, 500))]);
    openMenu(api, pane, {
      read() {
        api.ui.dialog.replace(() => whole(api, shown));
        api.ui.dialog.setSize("xlarge");
      },
      hide() {
        visible().delete(session);
        changed();
      },
    });
  };

  const open = () => aside(api.route.current.params?.sessionID, "");
  const command = { name: "sidewire.aside", title: DESCRIPTION, namespace: "palette", slashName: "aside" };
  api.keymap.registerLayer({ commands: [{ ...command, run: open }] });
  api.lifecycle.onDispose(intercept(api.client.session, aside));
  registerSlots(api, shown);
}

/** A plug-in's command takes no words, and with any it is a prompt. Every way to submit one ends in these two calls. */
function intercept(sessions: Sessions, aside: (session: string, words: string) => Promise<void>): () => void {
  const { prompt, command } = sessions;
  sessions.prompt = (...args) => {
    const words = typedAside(args[0].parts ?? []);
    return words === undefined ? prompt.apply(sessions, args) : aside(args[0].sessionID, words);
  };
  sessions.command = (...args) =>
    args[0].command === "aside" ? aside(args[0].sessionID, args[0].arguments) : command.apply(sessions, args);
  return () => Object.assign(sessions, { prompt, command });
}

async function* run(input: string): AsyncIterable<string> {
  const child = spawn(binary(), COMMAND, { stdio: ["pipe", "pipe", "ignore"], windowsHide: true });
  await once(child, "spawn");
  child.stdin.on("error", () => {}).end(input);
  yield* child.stdout.setEncoding("utf8");
}

async function carryOut(
  { client, renderer, route, state }: Api,
  parent: string,
  task: Task,
): Promise<string> {
  if (task.type !== "promote")
    return renderer.copyToClipboardOSC52(task.text) ? "Copied." : "This terminal takes no copied text.";
  const { id: sessionID } = (await client.session.fork({ sessionID: parent }, STRICT)).data;
  // A fork has neither the rules nor the agent of its session.
  const { agent, model } = state.session.messages(parent).findLast(({ role }) => role === "user") ?? {};
  const { permission } = state.session.get(parent) ?? {};
  await client.session.update({ sessionID, title: task.name, permission }, STRICT);
  const parts = [
    { type: "text", text: task.name },
    { type: "text", text: task.text, synthetic: true },
  ];
  await client.session.prompt({ sessionID, noReply: true, agent, model, parts }, STRICT);
  route.navigate("session", { sessionID });
  return "It is now a session.";
}

export default { id: "sidewire", tui };
