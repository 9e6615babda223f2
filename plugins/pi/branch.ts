/** Pi's current branch as a request, at any moment of a turn and without running a hook. */

import type {
  Api,
  AssistantMessage,
  Context,
  Message,
  Model,
  SimpleStreamOptions,
  ToolCall,
  ToolResultMessage,
  UserMessage,
} from "@earendil-works/pi-ai";
import { convertToLlm, type ExtensionAPI, type ExtensionContext } from "@earendil-works/pi-coding-agent";
import { restored } from "./checkpoint.ts";
import { listeners } from "./hooks.ts";

const NOT_SEEN = "The result of this call has not been seen yet.";

export interface Branch {
  /** The physical model that answered last. Before any answer, the selected one. */
  model: Model<Api>;
  context: Context;
  options: SimpleStreamOptions;
}

type Outcome = Pick<ToolResultMessage, "content" | "isError">;

/** Returns a function that gives the branch as it is now, or the part of it before an entry. */
export function trackBranch(pi: ExtensionAPI): (ctx: ExtensionContext, before?: string) => Branch {
  // Pi records a reply when it ends, and the results of parallel calls when all of them have ended.
  let streaming: AssistantMessage | undefined;
  const finished = new Map<string, Outcome>();
  pi.on("message_start", ({ message }) => {
    if (message.role === "assistant") streaming = message;
  });
  pi.on("tool_execution_end", ({ toolCallId, result, isError }) => {
    finished.set(toolCallId, { content: result.content ?? [], isError });
  });
  pi.on("turn_end", () => {
    streaming = undefined;
    finished.clear();
  });
  const steers = trackSteers(pi);

  return (ctx, before) => {
    const settings = pi.getSettings();
    const { entries } = ctx.sessionManager.buildSessionProjection();
    const end = entries.findIndex(({ sourceEntry }) => sourceEntry.id === before);
    const logged = entries.slice(0, end < 0 ? undefined : end).flatMap(({ messages }) => messages);
    const recorded = convertToLlm(restored(ctx, logged));
    // What is not recorded yet may still be changed by another extension, and is left out if one could.
    const results = missingResults(recorded, listeners(ctx, ["message_end"]) ? new Map() : finished);
    const waiting = before || listeners(ctx, ["input", "message_end"]) ? [] : steers(ctx);
    const complete = [...recorded, ...results, ...waiting];
    const messages = settings.images?.blockImages ? complete.map(withoutImages) : complete;
    const last = streaming ?? messages.findLast(isAnswer);
    const model = (last && ctx.modelRegistry.find(last.provider, last.model)) ?? ctx.model;
    if (!model) throw new Error("no model is selected");
    const level = pi.getThinkingLevel();
    return {
      model,
      // The system prompt and the tools enter the branch with the first prompt.
      context: messages.some(({ role }) => role === "system")
        ? { messages }
        : { systemPrompt: ctx.getSystemPrompt(), tools: activeTools(pi), messages },
      options: { reasoning: level === "off" ? undefined : level, thinkingBudgets: settings.thinkingBudgets },
    };
  };
}

/** Pi keeps a steer out of the branch until the agent's next step, and shows extensions only whether any waits. */
function trackSteers(pi: ExtensionAPI): (ctx: ExtensionContext) => UserMessage[] {
  const queue: UserMessage[] = [];
  const waiting = (ctx: ExtensionContext): UserMessage[] => {
    // The user can take the queue back into the editor.
    if (!ctx.hasPendingMessages()) queue.length = 0;
    return queue;
  };
  pi.on("input", ({ text, images = [], streamingBehavior }, ctx) => {
    const earlier = waiting(ctx);
    const content = [{ type: "text", text } as const, ...images];
    if (streamingBehavior === "steer") earlier.push({ role: "user", content, timestamp: Date.now() });
  });
  pi.on("message_end", ({ message }) => {
    if (message.role === "user") queue.shift();
  });
  return waiting;
}

export function userMessage(text: string): UserMessage {
  return { role: "user", content: [{ type: "text", text }], timestamp: Date.now() };
}

export function toolCalls(message: AssistantMessage): ToolCall[] {
  return message.content.filter((block) => block.type === "toolCall");
}

export function toolResult(call: ToolCall, outcome: Outcome): ToolResultMessage {
  return { role: "toolResult", toolCallId: call.id, toolName: call.name, timestamp: Date.now(), ...outcome };
}

/** Pi leaves failed and aborted replies out of its requests. */
function isAnswer(message: Message): message is AssistantMessage {
  return message.role === "assistant" && message.stopReason !== "error" && message.stopReason !== "aborted";
}

function missingResults(messages: Message[], finished: Map<string, Outcome>): ToolResultMessage[] {
  const reply = messages.findLast(({ role }) => role !== "toolResult");
  if (!reply || !isAnswer(reply)) return [];
  const results = messages.slice(messages.lastIndexOf(reply) + 1) as ToolResultMessage[];
  const unseen: Outcome = { content: [{ type: "text", text: NOT_SEEN }], isError: false };
  return toolCalls(reply)
    .filter(({ id }) => !results.some(({ toolCallId }) => toolCallId === id))
    .map((call) => toolResult(call, finished.get(call.id) ?? unseen));
}

function withoutImages(message: Message): Message {
  if (message.role !== "user" && message.role !== "toolResult") return message;
  if (typeof message.content === "string") return message;
  const blocked = { type: "text", text: "Image reading is disabled." } as const;
  return { ...message, content: message.content.map((block) => (block.type === "image" ? blocked : block)) };
}

function activeTools(pi: ExtensionAPI): Context["tools"] {
  const active = pi.getActiveTools();
  return pi
    .getAllTools()
    .filter(({ name }) => active.includes(name))
    .map(({ name, description, parameters }) => ({ name, description, parameters }));
}
