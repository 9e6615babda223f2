/**
 * Commands whose words never become a prompt. Pi sends the agent whatever it does not take for a command: a name that
 * two extensions have registered, or one that is followed by a line break or a colon, or typed in another case.
 */

import type {
  ExtensionAPI,
  ExtensionContext,
  InputEventResult,
  RegisteredCommand,
  ResolvedCommand,
} from "@earendil-works/pi-coding-agent";
import { markAsSidewire } from "./hooks.ts";
import { runnerOf } from "./internals.ts";

type Command = Pick<RegisteredCommand, "description" | "getArgumentCompletions"> & {
  handler(words: string, ctx: ExtensionContext): Promise<void>;
};

interface Resolver {
  resolveRegisteredCommands?(): ResolvedCommand[];
}

export function registerCommands(pi: ExtensionAPI, commands: Record<string, Command>): void {
  const named = new Map(Object.entries(commands));
  for (const [name, command] of named) {
    markAsSidewire(command.handler);
    pi.registerCommand(name, command);
  }
  const isOurs = ({ name, handler }: ResolvedCommand) => named.get(name)?.handler === handler;
  const take = async (text: string, ctx: ExtensionContext): Promise<InputEventResult | undefined> => {
    const [, name = "", words = ""] = /^\s*\/(\w+)(?![\w/.-])(?::\d+\b|[:,])?\s*(.*)$/s.exec(text) ?? [];
    const command = named.get(name.toLowerCase());
    await command?.handler(words, ctx);
    return command && { action: "handled" };
  };

  // For a Pi whose runner is out of reach. An extension that was loaded earlier gets the text before this does.
  pi.on("input", ({ text }, ctx) => take(text, ctx));
  pi.on("session_start", (_event, ctx) => {
    const runner = runnerOf(ctx);
    const emit = runner?.emitInput?.bind(runner);
    if (runner && emit)
      runner.emitInput = async (text, ...rest) => (await take(text, ctx)) ?? emit(text, ...rest);
  });

  // Pi numbers every command of a shared name, as in `/aside:2`. With its plain name back, ours is completed, and runs
  // during a compaction.
  pi.on("session_start", (_event, ctx) => {
    const runner = runnerOf(ctx) as Resolver | undefined;
    const resolve = runner?.resolveRegisteredCommands?.bind(runner);
    if (!runner || !resolve) return;
    runner.resolveRegisteredCommands = () =>
      resolve().map((it) => (isOurs(it) ? { ...it, invocationName: it.name } : it));
    const others = resolve().filter((it) => named.has(it.name) && !isOurs(it));
    const notes = others.map((it) => `another extension's /${it.name} is now /${it.invocationName}`);
    if (notes.length > 0) ctx.ui.notify(`sidewire: ${notes.join("; ")}`, "info");
  });
}
