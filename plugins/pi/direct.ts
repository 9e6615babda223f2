/** Answers an aside through Pi's client alone, for when the gateway cannot. It reports what the gateway would. */

import { createHash } from "node:crypto";
import type { AssistantMessage, Message } from "@earendil-works/pi-ai";
import type { ModelRegistry } from "@earendil-works/pi-coding-agent";
import type { AsideRequest } from "../shared/api.ts";
import type { Answer } from "../shared/discussion.ts";
import type { Answerer, Emit } from "../shared/host.ts";
import { type Branch, toolCalls, toolResult, userMessage } from "./branch.ts";
import { asCall } from "./calls.ts";
import { detached } from "./host-request.ts";

const ROUNDS = 8;
const UNAVAILABLE = "not available in an aside";
const NOTICE =
  "<aside>\nThis is a side question from the user. The agent that does the work will not see it. Do not continue " +
  "the task. No tool works here, so answer from what you already know.\n</aside>";

export class Direct implements Answerer {
  readonly #registry: ModelRegistry;
  readonly #branch: Branch;
  readonly #reason: string;
  readonly #forked: string;
  /** One session id for the whole aside, so that follow-ups can read its cache. */
  readonly #transport = detached();
  #opening: string[];
  #messages: Message[];

  constructor(registry: ModelRegistry, branch: Branch, reason: string, earlier: string) {
    this.#registry = registry;
    this.#branch = branch;
    this.#reason = reason;
    this.#forked = createHash("sha256").update(JSON.stringify(branch.context)).digest("hex");
    this.#opening = earlier ? [NOTICE, earlier] : [NOTICE];
    this.#messages = branch.context.messages;
  }

  async ask(question: string, signal: AbortSignal, emit: Emit): Promise<void> {
    const messages = [...this.#messages, userMessage([...this.#opening, question].join("\n\n"))];
    const requests: AsideRequest[] = [];
    let cut: string | null = null;
    for (let round = 0; ; round++) {
      const reply = await this.#send(messages, signal, emit);
      if (reply.usage.totalTokens > 0 || reply.content.length > 0) {
        const request = this.#account(reply);
        requests.push(request);
        emit({ type: "request", ...request });
      }
      if (reply.stopReason === "error" && !signal.aborted) throw new Error(reply.errorMessage);
      if (signal.aborted) {
        // Pi would drop an aborted reply from the follow-up.
        const content = reply.content.filter((block) => block.type === "text");
        messages.push({ ...reply, content, stopReason: "stop" });
        break;
      }
      messages.push(reply);
      const calls = toolCalls(reply);
      if (reply.stopReason === "length") cut = "the model reached the agent's output limit";
      if (calls.length === 0 && !reply.content.some((block) => block.type === "text" && block.text.trim()))
        throw new Error(`there is no answer: ${cut ?? "the model's reply was empty"}`);
      if (calls.length === 0) break;
      if (round === ROUNDS) throw new Error(`the model still calls tools after ${ROUNDS} rounds`);
      for (const call of calls) {
        emit({ type: "tool", name: call.name, subject: "", error: UNAVAILABLE });
        messages.push(toolResult(call, { content: [{ type: "text", text: UNAVAILABLE }], isError: true }));
      }
    }
    this.#messages = messages;
    this.#opening = [];
    emit({ type: "done", answer: { ...this.#answer(requests, signal.aborted), cut } });
  }

  async #send(messages: Message[], signal: AbortSignal, emit: Emit): Promise<AssistantMessage> {
    const { model, context, options } = this.#branch;
    const settings = { ...options, ...this.#transport, ...asCall({ labels: undefined }), signal };
    const stream = this.#registry.streamSimple(model, { ...context, messages }, settings);
    for await (const event of stream) {
      if (event.type === "text_delta") emit({ type: "text", text: event.delta });
      if (event.type === "thinking_delta") emit({ type: "thinking", text: event.delta });
    }
    return stream.result();
  }

  #account({ usage, model }: AssistantMessage): AsideRequest {
    const { input, output, cacheRead, cacheWrite, totalTokens, cost } = usage;
    return {
      tier: "rebuilt",
      model,
      predicted_read: null,
      usage: totalTokens > 0 ? { input, output, cache_read: cacheRead, cache_write: cacheWrite } : null,
      // Pi's catalog has zero for a price that it does not know.
      cost_usd: cost.total || null,
      forked: this.#forked,
    };
  }

  #answer(requests: AsideRequest[], stopped: boolean): Answer {
    const cost = requests.reduce((sum, { cost_usd }) => sum + (cost_usd ?? 0), 0);
    const usage = requests[0]?.usage ?? null;
    return { tier: "rebuilt", reason: this.#reason, cacheable: null, usage, cost_usd: cost || null, stopped };
  }
}
