/** For the stand-in: turns rc.8's messages into those of a later log version and back, refusing what that would. */

import assert from "node:assert/strict";
import type { Block, Message, Request } from "../dsh/types.ts";

const PREFIX = "plugin:";

export class Forms {
  readonly #isPrefixed: boolean;

  constructor(version: number) {
    this.#isPrefixed = version >= 4;
  }

  newRequest({ system, ...request }: Request): Request {
    return { ...request, messages: this.newMessages(request.messages, system) };
  }

  oldRequest(request: Request): Request {
    assert.equal(request.system, undefined, "the system prompt is a message");
    const [head] = request.messages[0]?.role === "system" ? request.messages[0].content : [];
    const system = head?.type === "text" ? head.text : undefined;
    const messages = request.messages.slice(head ? 1 : 0).map((message) => this.oldMessage(message));
    return { ...request, system, messages };
  }

  newMessages(messages: Message[], text: string | undefined): Message[] {
    const rest = messages.map((message) => this.newMessage(message));
    if (!text) return rest;
    return [
      { id: "system", role: "system", content: [{ type: "text", text }], source: { kind: "system" } },
      ...rest,
    ];
  }

  newMessage(message: Message): Message {
    if (!this.#isPrefixed) return message;
    const [block] = message.content;
    if (block?.type === "tool-result") {
      const { type: _, ...result } = block;
      return { ...message, role: "tool", ...result };
    }
    const { plugin, ...source } = message.source;
    if (source.kind !== "plugin") return message;
    return {
      ...message,
      source: { ...source, kind: plugin === "compact" ? "compact-checkpoint" : PREFIX + plugin },
    };
  }

  oldMessage(message: Message): Message {
    const { role, toolCallId = "", isError, content, source, id } = message;
    const plugin = source.kind === "compact-checkpoint" ? "compact" : source.kind.split(PREFIX)[1];
    if (!this.#isPrefixed) {
      assert(role !== "tool" && !plugin, "this form came with version 4");
      return message;
    }
    assert(source.kind !== "plugin", "version 4 has no source of the kind `plugin`");
    assert(!content.some(({ type }) => type === "tool-result"), "version 4 has no `tool-result` block");
    const result = { type: "tool-result", toolCallId, content, isError } as const;
    if (role === "tool") return { id, role: "user", content: [result], source };
    return plugin ? { ...message, source: { ...source, kind: "plugin", plugin } } : message;
  }

  /** What migration does to a type that DSH does not know. */
  newBlock(block: Block): Block {
    const isRenamed = this.#isPrefixed && block.type === "sidewire-checkpoint";
    return isRenamed ? { ...block, type: "plugin:sidewire-checkpoint" } : block;
  }

  oldPlacement(placement: { surfaceOp?: string | Record<string, unknown> } = {}): object {
    const { surfaceOp } = placement;
    if (typeof surfaceOp !== "object") return placement;
    assert.deepEqual(Object.keys(surfaceOp).sort(), ["endSeq", "op", "startSeq"]);
    return {
      ...placement,
      surfaceOp: { op: surfaceOp.op, start: surfaceOp.startSeq, end: surfaceOp.endSeq },
    };
  }
}
