/** The part of OpenCode's interface for server plug-ins that is used here. */

import type { Model } from "./prices.ts";

export interface Message {
  id: string;
  sessionID: string;
  role: string;
  agent?: string;
  model?: unknown;
  finish?: string;
  error?: unknown;
  tokens?: { input: number; cache: { read: number; write: number } };
}

interface Part {
  type: string;
  text?: string;
  synthetic?: boolean;
}

export interface Turn {
  info: Message;
  parts: Part[];
}

export interface Sessions {
  messages(which: { path: { id: string } }): Promise<{ data?: Turn[] }>;
  get(which: { path: { id: string } }): Promise<{ data?: { permission?: unknown[] } }>;
  update(change: { path: { id: string }; body: { permission: unknown[] } }): Promise<unknown>;
  delete(which: { path: { id: string } }): Promise<{ error?: unknown }>;
}

export interface Instance {
  directory: string;
  client: {
    session: Sessions;
    tui: {
      showToast(toast: { body: { message: string; variant: string; duration: number } }): Promise<unknown>;
    };
  };
}

type Hook<Input, Output = unknown> = (input: Input & { sessionID: string }, output: Output) => Promise<void>;

export interface Hooks {
  "chat.headers"?: Hook<{ agent: string; model: Model }>;
  "chat.message"?: Hook<unknown, { message: Message; parts: (Part & { id: string })[] }>;
  "chat.params"?: Hook<unknown, { options: Record<string, unknown> }>;
  "experimental.chat.messages.transform"?(input: unknown, output: { messages: Turn[] }): Promise<void>;
  "experimental.session.compacting"?: Hook<unknown, { context: string[]; prompt?: string }>;
  "experimental.text.complete"?: Hook<{ messageID: string }, { text: string }>;
  "shell.env"?: Hook<unknown, { env: Record<string, string> }>;
  "tool.execute.before"?: Hook<{ tool: string }, { args: unknown }>;
  event?(input: { event: { type: string; properties: EventProperties } }): Promise<void>;
}

interface EventProperties {
  sessionID?: string;
  part?: { sessionID: string; type: string };
  error?: { data?: { statusCode?: number } };
}
