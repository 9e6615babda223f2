/**
 * A DSH plug-in for tests, in place of the headless runner, which takes one task and cannot resume. It reads orders
 * from standard input and answers each with one line, both as JSON.
 */

import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import type { Agent, Context, Message, Question, Target } from "../dsh/types.ts";

type Driven = Agent & { followup(message: Message): void; whenIdle(): Promise<void> };

interface Host extends Pick<Context, "sessions"> {
  agents: Record<"create" | "resume", (options: object) => Promise<{ agent: Driven }>>;
  appExit(code: number): void;
  commands: {
    execute(agent: Agent, line: string, images: [], signal: AbortSignal): Promise<{ result: object }>;
  };
  loader: {
    await(): Promise<void>;
    entries(): Iterable<{ options: { id: string }; fiber?: { dispose(): Promise<void> } }>;
  };
  userQuestions: {
    registerProvider(provider: { ask(request: { questions: Question[] }): Promise<object> }): void;
  };
  on(name: "agent/request", listener: () => Promise<Target>): void;
}

interface Order {
  /** `provider/model`, from now on. */
  model?: string;
  /** `new`, `fork`, or the id of a session to resume. */
  open?: string;
  prompt?: string;
  /** Answers at once, while the agent works. */
  start?: string;
  command?: string;
  /** The id of a plug-in. */
  unload?: string;
  /** What the user does with each question that the command shows. */
  choices?: object[];
}

export const inject = ["agents", "appExit", "commands", "loader", "sessions", "userQuestions"];

export function apply(ctx: Host): void {
  drive(ctx).then(
    () => ctx.appExit(0),
    (error) => {
      console.error(error);
      ctx.appExit(1);
    },
  );
}

async function drive(ctx: Host): Promise<void> {
  await ctx.loader.await();
  let target: Target = { provider: "", model: "" };
  let agent: Driven | undefined;
  let order: Order = {};
  const shown: Question[] = [];
  ctx.on("agent/request", async () => target);
  ctx.userQuestions.registerProvider({
    async ask({ questions }) {
      shown.push(...questions);
      return { answers: [{ selected: [], ...order.choices?.shift() }] };
    },
  });

  for await (const line of createInterface({ input: process.stdin })) {
    order = JSON.parse(line) as Order;
    const [provider, model] = order.model?.split("/") ?? [];
    if (provider && model) target = { provider, model };
    if (order.open) agent = await open(ctx, order.open, target, agent);
    for (const { options, fiber } of ctx.loader.entries()) {
      if (order.unload && options.id === order.unload) await fiber?.dispose();
    }
    if (!agent) throw new Error("no session is open");
    const text = order.prompt ?? order.start;
    if (text)
      agent.followup({
        id: randomUUID(),
        role: "user",
        content: [{ type: "text", text }],
        source: { kind: "user" },
      });
    const done =
      order.command && (await ctx.commands.execute(agent, order.command, [], new AbortController().signal));
    if (!order.start && !order.command) await agent.whenIdle();
    const { session } = agent;
    await ctx.sessions.flush(session);
    const state = { session: session.id, log: session.events, visible: session.deriveMessages() };
    const loaded = [...ctx.loader.entries()].flatMap(({ options, fiber }) => (fiber ? options.id : []));
    console.log(JSON.stringify({ ...state, ...done, loaded, shown: shown.splice(0) }));
  }
}

async function open(
  ctx: Host,
  which: string,
  agentOptions: Target,
  parent: Agent | undefined,
): Promise<Driven> {
  const seed = which === "fork" ? parent?.session.events : undefined;
  const meta = {
    cwd: process.cwd(),
    ...(seed && { parentSession: parent?.session.id, seedLength: seed.length }),
  };
  const opening = ["new", "fork"].includes(which)
    ? ctx.agents.create({ sessionId: `session-${randomUUID()}`, meta, seed, agentOptions })
    : ctx.agents.resume({ resumeSessionId: which, agentOptions });
  return (await opening).agent;
}
