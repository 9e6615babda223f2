/**
 * A stand-in for the releases of DSH after 0.1.0-rc.8, none of which could be installed. It is no such release: it
 * loads the plug-in into rc.8, shows it the later interfaces as their source describes them, and refuses the old ones.
 * The pruner's and the compaction engine's methods still get rc.8's own objects.
 */

import assert from "node:assert/strict";
import type { IncomingMessage, ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { apply as applyPlugin } from "../dsh/sidewire.ts";
import type { Agent, Context, LogEvent, Request, Services, Session, Summary } from "../dsh/types.ts";
import { Forms } from "./dsh-forms.ts";

interface Config {
  /** Of the log: 3 in 0.1.5, and 4 in 0.1.7. */
  version: number;
  /** What is left to read the log with. */
  reader: "snapshotEvents" | "sessionQuery" | "none";
}

type Listener = (...args: unknown[]) => unknown;
type Route = Parameters<NonNullable<Services["connection"]["fetch"]>["register"]>[0];

export function apply(ctx: Context, config: Config): Promise<void> {
  return applyPlugin(new StandIn(config).context(ctx));
}

/** `real`, but for these members. */
function overlay<T extends object>(real: T, members: object): T {
  return new Proxy({} as T, {
    get(_nothing, name) {
      if (Object.hasOwn(members, name)) return Reflect.get(members, name);
      const value = Reflect.get(real, name);
      return typeof value === "function" ? value.bind(real) : value;
    },
  });
}

class StandIn {
  readonly #config: Config;
  readonly #forms: Forms;
  /** Each of rc.8's sessions, agents and requests and its later form, in both directions. */
  readonly #twins = new WeakMap<object, object>();

  constructor(config: Config) {
    this.#config = config;
    this.#forms = new Forms(config.version);
  }

  context(ctx: Context): Context {
    const self = this;
    return overlay(ctx, {
      inject: (names: [], use: (scope: Context) => void) =>
        ctx.inject(names, (scope) => use(this.context(scope))),
      on: (name: string, listener: Listener, options?: { prepend: boolean }) =>
        (ctx.on as Listener)(name, (...args: unknown[]) => listener(...this.#arguments(name, args)), options),
      get: (name: keyof Services) => this.#service(ctx, name),
      agents: {
        get: (id: string) => this.#agent(ctx.agents.get(id)),
        list: () => ctx.agents.list().map((agent) => this.#agent(agent)),
      },
      sessions: {
        get: (id: string) => this.#session(ctx.sessions.get(id)),
        flush: (session: Session) => ctx.sessions.flush(this.#real(session)),
      },
      llm: {
        stream: (request: Request) => ctx.llm.stream(this.#pair(request, this.#forms.oldRequest(request))),
        resolveModelInfo: (provider: string, model: string) => ctx.llm.resolveModelInfo(provider, model),
      },
      get settings() {
        const update = () => assert.fail("a write that --patch would override is refused");
        return self.#config.version < 4 ? ctx.settings : { update };
      },
      get commands() {
        return self.#service(ctx, "commands");
      },
      get connection() {
        const handle = () => assert.fail('cannot get property "webServer" without inject');
        return { rpc: { handle }, fetch: { register: (route: Route) => mount(ctx, route) } };
      },
    });
  }

  #service(ctx: Context, name: keyof Services): unknown {
    const [commands, tools] = [ctx.get("commands"), ctx.get("tools")];
    if (name === "sessionQuery") {
      const observeSession = async (id: string) => {
        const events = ctx.sessions.get(id)?.events?.map((event) => this.#event(event));
        return { events, [Symbol.dispose]() {} };
      };
      return this.#config.reader === name ? { observeSession } : undefined;
    }
    if (name === "commands" && commands) {
      const register: typeof commands.register = (command) =>
        commands.register({ ...command, handler: (invocation) => command.handler(this.#about(invocation)) });
      return { register };
    }
    if (name === "userQuestions") {
      const ask: Services[typeof name]["ask"] = async (request) =>
        (ctx.get(name) ?? assert.fail()).ask({ ...request, agent: this.#real(request.agent) });
      return { ask };
    }
    if (name === "tools" && tools)
      return overlay(tools, { get: (name: string, agent: Agent) => tools.get(name, this.#real(agent)) });
    return ctx.get(name);
  }

  #arguments(name: string, args: unknown[]): unknown[] {
    const [first, second, ...rest] = args;
    if (name === "llm/stream")
      return [this.#twins.get(first as Request) ?? this.#forms.newRequest(first as Request), second];
    if (name.startsWith("session/"))
      return [this.#session(first as Session), second && this.#event(second as LogEvent)];
    if (name === "agent/pre-step" || name === "system-prompt/assemble") return args;
    return [this.#about(first as { agent: Agent }), second, ...rest];
  }

  #about<T extends { agent: Agent }>(subject: T): T {
    return { ...subject, agent: this.#agent(subject.agent) };
  }

  #agent(agent: Agent | undefined) {
    if (!agent) return undefined;
    const inject: Agent["inject"] = (message) => agent.inject(this.#forms.oldMessage(message));
    return (
      this.#twins.get(agent) ??
      this.#pair(agent, overlay(agent, { session: this.#session(agent.session), inject }))
    );
  }

  #session(session: Session | undefined): object | undefined {
    if (!session) return undefined;
    const [forms, { version, reader }] = [this.#forms, this.#config];
    const events = () => (session.events ?? []).map((event) => this.#event(event));
    const { create } = session.constructor as unknown as { create(id: string): Session };
    const members = {
      header: { ...session.header, version },
      events: undefined,
      snapshotEvents: reader === "snapshotEvents" ? events : undefined,
      constructor: { create: (id: string) => this.#session(create(id)) },
      requestHeader: () => session.requestHeader() && { ...session.requestHeader(), system: undefined },
      deriveMessages: () => forms.newMessages(session.deriveMessages(), session.requestHeader()?.system),
      deriveEventMessage(event: LogEvent) {
        const message = session.deriveEventMessage(event);
        return message && forms.newMessage(message);
      },
      append: (type: string, data: never, placement?: object) =>
        type === "user/message"
          ? session.append(type, forms.oldMessage(data), forms.oldPlacement(placement))
          : session.append(type, data),
    };
    return this.#twins.get(session) ?? this.#pair(session, overlay(session, members));
  }

  #event(event: LogEvent): LogEvent {
    if (event.type !== "compaction/summary") return event;
    const summary = event.data as Summary;
    return {
      ...event,
      data: { ...summary, rawOutput: summary.rawOutput?.map((it) => this.#forms.newBlock(it)) },
    };
  }

  #pair<T extends object>(one: object, other: T): T {
    this.#twins.set(one, other).set(other, one);
    return other;
  }

  #real<T extends object>(twin: T): T {
    const isReal = "id" in twin && Object.hasOwn(twin, "id");
    return isReal ? twin : (this.#twins.get(twin) as T);
  }
}

function mount(ctx: Context, { path, fetch }: Route): void {
  async function handler(incoming: unknown, response: ServerResponse) {
    const left = new AbortController();
    response.on("close", () => left.abort());
    const init = { method: "POST", body: await text(incoming as IncomingMessage), signal: left.signal };
    response.end(await (await fetch(new globalThis.Request("http://dsh.internal", init))).text());
  }
  ctx.get("webServer")?.register({ kind: "exact", path, handler });
}
