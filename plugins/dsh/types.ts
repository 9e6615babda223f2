/**
 * The part of DSH that the plug-in uses, from 0.1.0-rc.8 to 0.1.7. Its own types would need all of its several hundred
 * packages.
 */

import type { ServerResponse } from "node:http";

export type Block =
  | { type: "text" | "reasoning"; text: string }
  | { type: "image" }
  | { type: "tool-call"; id: string; name: string; arguments: string }
  | { type: "tool-result"; toolCallId: string; content: Block[] }
  // DSH keeps a block of a type that it does not know in the log, and never shows or sends it.
  | { type: "sidewire-checkpoint" | "plugin:sidewire-checkpoint"; checkpoint: unknown };

export interface Message {
  id: string;
  role: "system" | "developer" | "user" | "assistant" | "tool";
  content: Block[];
  toolCallId?: string;
  isError?: boolean;
  source: {
    kind: string;
    plugin?: string;
    form?: string;
    callId?: string;
    compactionId?: string;
    provider?: string;
    model?: string;
    replayState?: { response?: { api?: string }; blocks?: unknown[] };
  };
}

export interface Target {
  provider: string;
  model: string;
  reasoningEffort?: string;
  maxTokens?: number;
}

export interface Request extends Target {
  messages: Message[];
  system?: string;
  tools?: unknown[];
  toolHistory?: unknown;
  signal?: AbortSignal;
  sessionId?: string;
  purpose?: "compaction" | "session-title";
}

export interface Tokens {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens?: number;
  cacheWriteTokens?: number;
}

export type Chunk =
  | { type: "block-start"; index: number; blockType: Block["type"] }
  | { type: "block-end"; index: number; block: Block }
  | { type: "usage"; usage: Tokens }
  | { type: "finish"; reason: { kind: string; failure?: { message: string; code: string } } };

export type Stream = AsyncIterable<Chunk>;

export interface LogEvent {
  type: string;
  seq: number;
  data: unknown;
}

/** The data of a `compaction/summary` event. */
export interface Summary {
  summary: Block[];
  rawOutput?: Block[];
  shadowedSeqs: number[];
}

export interface Session {
  id: string;
  header: { version?: number; cwd?: string; origin?: "subagent"; parentSession?: string };
  /** Read these two through `eventsOf`. */
  events?: readonly LogEvent[];
  snapshotEvents?(): readonly LogEvent[];
  /** The events that make up the visible history. */
  surface: { nodes: readonly number[] };
  requestHeader(): { config: Target; system?: string; tools?: unknown[] } | undefined;
  toolHistory?(): unknown;
  deriveMessages(): Message[];
  deriveEventMessage(event: LogEvent): Message | null;
  append(type: string, data: object, placement?: object): LogEvent;
}

export interface Agent {
  session: Session;
  /** What is registered through this is the agent's alone. */
  ctx: Pick<Context, "get">;
  /** Adds a message before the next step, and starts no turn. */
  inject(message: Message): void;
  /** Throws unless the agent is idle, and keeps it so. */
  runMaintenance<T>(task: (signal: AbortSignal) => Promise<T>): Promise<T>;
}

export interface Invocation {
  agent: Agent;
  rawInput: string;
  signal: AbortSignal;
}

export interface Command {
  name: string;
  description: string;
  input: { hint: string };
  recordInput?: boolean;
  /** The result's text goes into the session log. */
  handler(invocation: Invocation): Promise<{ kind: "success" | "error"; text?: string }>;
}

export interface Question {
  id: string;
  header: string;
  question: string;
  detail?: string;
  options: { label: string; description?: string }[];
}

export type Query = { query: string; maxResults?: number };

export interface Found {
  content?: string;
  sources: { url: string; title?: string }[];
  truncated: boolean;
}

export type RpcResult = { ok: true; value: unknown } | { ok: false; error: { message: string } };

interface Assembly {
  variables: Record<string, string | undefined>;
}

interface Assembling {
  agent?: Agent;
  signal?: AbortSignal;
}

/** Services that a profile may lack, or keep inside its presets. */
export interface Services {
  agentPresets: { serviceFor<K extends keyof Services>(agent: Agent, name: K): Services[K] | undefined };
  clientModules: { graph(): { entries: { id: string }[]; batches?: unknown } };
  commands: { register(command: Command): void };
  compaction: { compactIfNeeded(agent: Agent, trigger: string, signal: AbortSignal): Promise<unknown> };
  connection: {
    rpc: {
      handle(
        channel: string,
        answer: (name: string, payload: unknown, signal: AbortSignal) => Promise<RpcResult>,
        options: { authority: string },
      ): void;
    };
    fetch?: {
      register(route: {
        path: string;
        methods: string[];
        requestBody: string;
        fetch(request: globalThis.Request): Promise<Response>;
      }): void;
    };
  };
  sessionQuery: {
    observeSession?(
      id: string,
      options: object,
    ): Promise<{ events: readonly LogEvent[]; [Symbol.dispose](): void }>;
  };
  systemPrompt: { assemble(context: Assembling): Promise<Assembly> };
  tokenMeter: {
    measure(session: Session): { totalTokens: number };
    estimateMessage(message: Message): number;
  };
  toolResultPruner: { pruneSession(session: Session): { pruned: unknown[]; charsRemoved: number } };
  tools: {
    get(name: string, agent?: Agent): { timeoutMs?: number } | undefined;
    register(tool: {
      name: string;
      description: string;
      parameters: object;
      output: { schema: object; render(input: object, text: string): Block[] };
      execute(input: object, execution: { signal: AbortSignal }): Promise<string>;
    }): () => void;
    /** Not public. Why a guard refuses the call, if one does. */
    guardReason?(execution: object): string | undefined;
  };
  userQuestions: {
    ask(request: {
      agent: Agent;
      questions: Question[];
      signal: AbortSignal;
    }): Promise<{ answers: { selected: string[]; custom?: string }[] }>;
  };
  web: { search(request: Query, signal?: AbortSignal): Promise<Found> };
  webServer: {
    register(route: {
      kind: "exact";
      path: string;
      handler(request: unknown, response: ServerResponse): void;
    }): () => void;
    tapIndex(change: (html: string) => string): () => void;
  };
}

interface Events {
  "agent/created"(event: { agent: Agent }): void;
  "agent/pre-step"(step: { agent: Agent }, next: () => Promise<unknown>): Promise<unknown>;
  "llm/stream"(request: Request, next: () => Stream): Stream;
  "session/disposed"(session: Session): void;
  "session/event"(session: Session, event: LogEvent): void;
  "system-prompt/assemble"(
    assembly: Assembly,
    context: Assembling,
    next: () => Promise<Assembly>,
  ): Promise<Assembly>;
  "tools/execute"(call: { name: string; agent?: Agent }, next: () => Promise<unknown>): Promise<unknown>;
}

/** A loaded plug-in. The root is its own parent. */
export interface Fiber {
  entry?: { options: { id: string; name: string } };
  parent: { fiber: Fiber };
}

export interface Switch {
  get(): { enabled: boolean };
  update(patch: { enabled: boolean }): Promise<void>;
}

export interface Schemas {
  object(fields: object): unknown;
  boolean(): { default(value: boolean): unknown };
}

type Gate = { kind: "allow" | "deny" | "ask"; reason?: string };

export interface Context {
  fiber: Fiber;
  /** Not public. The listeners of each event. */
  events: { _hooks?: Record<string, { ctx: { fiber: Fiber } }[]> };
  waterfall(
    scope: object,
    name: "tools/pre-execute",
    execution: object,
    last: () => Promise<Gate>,
  ): Promise<Gate>;
  agents: { get(id: string): Agent | undefined; list(): Agent[] };
  dshHomePath(name: string): string;
  llm: {
    stream(request: Request): Stream;
    resolveModelInfo(provider: string, model: string): Promise<{ context?: { contextWindow: number } }>;
  };
  loader: { await(): Promise<void>; import(name: string): Promise<unknown> };
  sessions: { get(id: string): Session | undefined; flush(session: Session): Promise<unknown> };
  settings: { register?(name: string, schema: unknown): Switch };
  get<K extends keyof Services>(name: K): Services[K] | undefined;
  get(name: keyof Context): unknown;
  inject<K extends keyof Services | keyof Context>(
    names: readonly K[],
    use: (ctx: Context & Pick<Services, K & keyof Services>) => void,
  ): void;
  on<K extends keyof Events>(name: K, listener: Events[K], options?: { prepend: boolean }): void;
  /** What `start` returns runs when the plug-in is unloaded. */
  effect(start: () => () => void): void;
}
