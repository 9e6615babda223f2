/**
 * The OpenCode plug-in: sends each session's model requests through the gateway by wrapping `fetch`, which sees a URL
 * wherever it came from.
 *
 * It adds no header. OpenCode names the session in its own, so a request that escapes the wrapper carries nothing of
 * ours, and is noticed by its absence.
 */

import { isMainThread } from "node:worker_threads";
import { Attachments } from "../shared/attachments.ts";
import { oneLine } from "../shared/display.ts";
import { Link } from "../shared/link.ts";
import { isModelCall, redirect } from "../shared/redirect.ts";
import { asParent, type ForkHooks, forkHooks, noteFork, type Sessions } from "./fork.ts";
import { type Model, pricedFor } from "./prices.ts";

/** The part of OpenCode's plug-in interface that is used here. */
interface Instance {
  directory: string;
  client: {
    session: Sessions;
    tui: { showToast(toast: { body: { message: string; variant: string } }): Promise<unknown> };
  };
}

interface Hooks extends Partial<ForkHooks> {
  "chat.headers"(request: { sessionID: string; model: Model }): Promise<void>;
  "shell.env"(input: unknown, output: { env: Record<string, string> }): Promise<void>;
  event(input: { event: { type: string; properties: { sessionID?: string } } }): Promise<void>;
}

interface Session {
  link: Link;
  provider: string;
  /** The last few that OpenCode has announced, the newest first: a title's may come between a turn's and its request. */
  models: Model[];
  /** How many requests OpenCode has announced that the wrapper has not seen. */
  awaited: number;
}

/** One OpenCode serves many directories, and calls the plug-in more than once for each. */
const attachments = new Attachments();
const sessions = new Map<string, Session>();

// Now, before another plug-in's function saves it.
const original = globalThis.fetch;
const wrapper = async (...[input, init]: Parameters<typeof fetch>): Promise<Response> => {
  const values = isModelCall(input) ? [...new Headers(init?.headers).values()] : [];
  const session = values.map((value) => sessions.get(value)).find(Boolean);
  if (!session) return original(input, init);
  session.awaited = Math.max(0, session.awaited - 1);
  const [gateway, priced] = [
    await session.link.ready(),
    pricedFor(session.models, String(input), init?.body),
  ];
  if (priced) await gateway?.offerPrice(priced);
  return redirect(session.link.gateway, original, input, asParent(init));
};
globalThis.fetch = Object.assign(wrapper, { preconnect: Reflect.get(original, "preconnect") });

// `opencode run` ends before it tells plug-ins that its session is idle.
process.on("exit", () => sessions.forEach(report));

/** Only a session at rest can be judged: a title is announced while a turn's reply begins. */
function report(session: Session | undefined): void {
  if (session?.awaited)
    session.link.gateway.goDirect(`its requests to ${session.provider} do not pass the plug-in`);
}

export async function sidewire({ directory, client }: Instance): Promise<Hooks> {
  // The terminal interface runs the server in a worker, and owns the screen.
  const notify = (message: string): void => {
    if (isMainThread) console.error(oneLine(message));
    else
      void client.tui.showToast({ body: { message: oneLine(message), variant: "warning" } }).catch(() => {});
  };
  const launch = { batch: isMainThread && process.argv.includes("run") };
  const instance = { name: "OpenCode", directory, launch, notify };
  attachments.attach(instance);
  return {
    ...forkHooks(client.session),
    async "chat.headers"({ sessionID, model }) {
      sessions.set(sessionID, {
        link: new Link(attachments, { ...instance, session: sessionID }),
        provider: model.providerID,
        models: [model, ...(sessions.get(sessionID)?.models.slice(0, 2) ?? [])],
        awaited: (sessions.get(sessionID)?.awaited ?? 0) + 1,
      });
    },
    async "shell.env"(_input, { env }) {
      env.OPENCODE_CONFIG_CONTENT ??= process.env.SIDEWIRE_OPENCODE_CONFIG_CONTENT ?? "";
    },
    async event({ event: { type, properties } }) {
      if (type === "session.created") noteFork(client.session, properties.sessionID);
      if (type === "session.idle") report(sessions.get(properties.sessionID ?? ""));
    },
  };
}
