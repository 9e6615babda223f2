/**
 * The plug-in for OpenCode and Kilo: sends each session's model requests through the gateway by wrapping `fetch`, which sees a URL
 * wherever it came from. Its hooks deliver what was sent back, and have the gateway write summaries. `terminal/` has `/aside`.
 *
 * It adds no header. OpenCode names the session in its own, so nothing of ours is signed, and a request that escapes the
 * wrapper carries nothing of ours. It is noticed by its absence.
 */

import { isMainThread } from "node:worker_threads";
import { Attachments } from "../shared/attachments.ts";
import { oneLine } from "../shared/display.ts";
import { fork } from "../shared/fork.ts";
import type { Gateway } from "../shared/gateway.ts";
import { Link } from "../shared/link.ts";
import { isModelCall, isModelRequest, labelled, PURPOSE, redirect, SESSION } from "../shared/redirect.ts";
import { Summary } from "./compaction.ts";
import { asParent, forkHooks, noteFork } from "./fork.ts";
import { passToMainThread } from "./last-words.ts";
import { liftNpmLimits } from "./npm.ts";
import { type Model, pricedFor } from "./prices.ts";
import { typedAside } from "./typed.ts";
import type { Hooks, Instance } from "./types.ts";

const TOAST_MS = 10_000;
/** A toast takes the place of the one before, so ours waits for OpenCode's about a failed prompt. */
const AFTER_FAILURE_MS = 500;
const NO_ASIDE = "sidewire: /aside is not available here, so the prompt was not sent; use `sidewire ask`";
/** The variables that `sidewire run` has changed. It keeps each one's own value under this prefix. */
const CHANGED = ["CONFIG_CONTENT", "TUI_CONFIG"];
const ORIGINAL = "SIDEWIRE_";
/** Kilo puts this before the session's id in a request for a title. */
const TITLE = /^title-/;
/** It asks for one after a turn, and may end before the request is sent. So that is judged only after this long. */
const TITLE_MS = 30_000;
const AUXILIARY = { [PURPOSE]: "auxiliary" };

interface Session {
  link: Link;
  provider: string;
  /** Of the model of its last turn. */
  window: number | undefined;
  /** The last few that OpenCode has announced, the newest first: a title's may come between a turn's and its request. */
  models: Model[];
  /** How many requests OpenCode has announced that the wrapper has not seen. */
  awaited: number;
  /** How many it has announced since the last reply. */
  unanswered: number;
}

/** One OpenCode serves many directories, and calls the plug-in more than once for each. */
const attachments = new Attachments();
const sessions = new Map<string, Session>();
const summaries = new Map<string, Summary>();
/** A summary is left to the hook that edits a reply only once OpenCode has been seen to call it. */
let editsReplies = false;
/** For the requests that no session has announced, such as another plug-in's. */
let sessionless: (() => Promise<Gateway>) | undefined;

liftNpmLimits();

// Now, before another plug-in's function saves it.
const original = globalThis.fetch;
const wrapper = async (...[input, init]: Parameters<typeof fetch>): Promise<Response> => {
  if (!isModelCall(input)) return original(input, init);
  const [url, headers] = [String(input), new Headers(init?.headers)];
  const id = [...headers.values()].find((value) => sessions.has(value)) ?? "";
  const session = sessions.get(id);
  if (!session) {
    if (!sessionless || !isModelRequest(input, init)) return original(input, init);
    const isTurn = headers.has("x-session-id");
    return redirect(await sessionless(), original, input, labelled(init, isTurn ? {} : AUXILIARY));
  }
  session.awaited = Math.max(0, session.awaited - 1);
  const [{ link }, priced] = [session, pricedFor(session.models, url, init?.body)];
  const gateway = await link.ready();
  if (priced) await gateway?.offerPrice(priced);
  // Kilo's headers can be OpenCode's, and the label makes the gateway go by the launch.
  const labels = { [SESSION]: fork?.parent ?? link.host.session, ...(TITLE.test(id) && AUXILIARY) };
  return redirect(
    link.gateway,
    original,
    input,
    labelled(asParent(init), link.host.name === "Kilo" ? labels : {}),
  );
};
globalThis.fetch = Object.assign(wrapper, { preconnect: Reflect.get(original, "preconnect") });

// `opencode run` ends before it tells plug-ins that its session is idle.
process.on("exit", () => sessions.forEach((session, id) => void (TITLE.test(id) || report(session))));

/** Only a session at rest can be judged: a title is announced while a turn's reply begins. */
function report(session: Session | undefined): void {
  if (session?.awaited)
    session.link.gateway.goDirect(`its requests to ${session.provider} do not pass the plug-in`);
}

export function pluginFor(name: "OpenCode" | "Kilo"): (instance: Instance) => Promise<Hooks> {
  return async (instance) => hooks(name, instance);
}

function hooks(name: string, { directory, client }: Instance): Hooks {
  // The terminal interface runs the server in a worker, and owns the screen.
  const toast = (message: string, variant = "warning"): void =>
    void client.tui
      .showToast({ body: { message: oneLine(message), variant, duration: TOAST_MS } })
      .catch(() => {});
  const notify = (message: string): void => (isMainThread ? console.error(oneLine(message)) : toast(message));
  const launch = { batch: isMainThread && process.argv.includes("run") };
  const instance = {
    name,
    directory,
    launch,
    notify,
    sayAtExit: isMainThread ? undefined : passToMainThread,
    showMiss: launch.batch ? undefined : toast,
  };
  const linkOf = (session: string) => new Link(attachments, { ...instance, session });
  const gateway = attachments.attach(instance);
  sessionless = () => gateway.ready().then(() => gateway);
  return {
    async "chat.message"({ sessionID }, { message, parts }) {
      if (typedAside(parts) !== undefined) {
        // OpenCode shows whatever is thrown as an "unexpected server error".
        if (launch.batch) notify(NO_ASIDE);
        else setTimeout(() => toast(NO_ASIDE), AFTER_FAILURE_MS);
        throw new Error(NO_ASIDE);
      }
      // Added as a message of its own while the agent is busy, it would be answered.
      const last = parts.at(-1)?.id;
      const texts = last ? await linkOf(sessionID).collect() : [];
      if (texts.length === 0) return;
      const part = { id: `${last}0`, sessionID, messageID: message.id, type: "text", synthetic: true };
      parts.push({ ...part, text: texts.join("\n\n") });
      toast("sidewire: the aside that you sent back went with this prompt", "info");
    },
    async "chat.headers"({ sessionID, agent, model }) {
      if (TITLE.test(sessionID)) setTimeout(() => report(sessions.get(sessionID)), TITLE_MS).unref();
      const isTurn = agent !== "compaction" && agent !== "title";
      if (isTurn) summaries.delete(sessionID);
      else if (agent === "compaction") summaries.get(sessionID)?.close();
      sessions.set(sessionID, {
        window: isTurn ? model.limit?.context : sessions.get(sessionID)?.window,
        link: linkOf(sessionID.replace(TITLE, "")),
        provider: model.providerID,
        models: [model, ...(sessions.get(sessionID)?.models.slice(0, 2) ?? [])],
        awaited: (sessions.get(sessionID)?.awaited ?? 0) + 1,
        unanswered: (sessions.get(sessionID)?.unanswered ?? 0) + 1,
      });
    },
    async "experimental.session.compacting"({ sessionID }, wish) {
      if (!fork) summaries.set(sessionID, new Summary(wish));
    },
    // It follows that hook with the span, and also comes before each turn.
    async "experimental.chat.messages.transform"(_input, { messages }) {
      const id = messages[0]?.info.sessionID ?? "";
      const window = sessions.get(id)?.window;
      await summaries.get(id)?.prepare(linkOf(id), client.session, messages, window, editsReplies);
    },
    async "experimental.text.complete"({ sessionID }, reply) {
      editsReplies = true;
      reply.text = summaries.get(sessionID)?.complete(reply.text) ?? reply.text;
    },
    async "shell.env"(_input, { env }) {
      for (const variable of CHANGED.map((end) => `${name.toUpperCase()}_${end}`)) {
        const original = process.env[ORIGINAL + variable];
        if (original !== undefined) env[variable] ??= original;
      }
    },
    ...forkHooks(client.session),
    async event({ event: { type, properties } }) {
      if (type === "session.created") noteFork(client.session, properties.sessionID);
      const session = sessions.get(properties.part?.sessionID ?? properties.sessionID ?? "");
      if (!session) return;
      if (properties.part?.type === "step-finish") session.unanswered = 0;
      // Without the provider's own error they may never have been sent, as when a login has expired or the user stops.
      if (type === "session.error" && !properties.error?.data?.statusCode)
        session.awaited = Math.max(0, session.awaited - session.unanswered);
      if (type === "session.idle") report(session);
    },
  };
}
