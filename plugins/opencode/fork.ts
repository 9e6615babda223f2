/** OpenCode as a fork that answers an aside. Its fork is a new session, which has to pass for its parent at the cache. */

import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fork, refusal } from "../shared/fork.ts";
import { isSigned } from "../shared/redirect.ts";
import type { Hooks, Sessions, Turn } from "./types.ts";

let own: string | undefined;

/** Deletes the fork's session when the question is over. Should this process end before, a file tells sidewire which it is. */
export function noteFork(sessions: Sessions, id: string | undefined): void {
  if (!fork?.folder || !id || own || id === fork.parent) return;
  const file = join(fork.folder, "session");
  own = id;
  writeFileSync(file, id);
  process.once("SIGTERM", async () => {
    const { error } = await sessions.delete({ path: { id } }).catch((error: unknown) => ({ error }));
    if (!error) rmSync(file, { force: true });
    process.exit(0);
  });
}

/** With the parent's id in every header that has the fork's, unless they are signed. */
export function asParent(init: RequestInit | undefined): RequestInit | undefined {
  if (!fork || isSigned(init?.headers)) return init;
  const headers = Object.fromEntries(new Headers(init?.headers));
  return { ...init, headers: replaced(headers, fork.parent) };
}

function replaced<T>(values: Record<string, T>, parent: string): Record<string, T | string> {
  return Object.fromEntries(
    Object.entries(values).map(([key, value]) => [key, value === own ? parent : value]),
  );
}

/** Kilo gives every prompt a note of its time and place, which stays with it. */
function isReminder({ synthetic, text = "" }: Turn["parts"][number]): boolean {
  return Boolean(synthetic) && !text.trimStart().startsWith("<environment_details>");
}

export function forkHooks(sessions: Sessions): Hooks {
  if (!fork) return {};
  const { parent } = fork;
  return {
    // It would take its default agent, and lack the session's own rules. Both decide its tools.
    async "chat.message"({ sessionID }, { message }) {
      noteFork(sessions, sessionID);
      const permission = (await sessions.get({ path: { id: parent } })).data?.permission;
      if (permission) await sessions.update({ path: { id: sessionID }, body: { permission } });
      const { data } = await sessions.messages({ path: { id: parent } });
      const last = data?.findLast(({ info }) => info.role === "user")?.info;
      if (last) Object.assign(message, { agent: last.agent, model: last.model });
    },
    async "chat.params"(_input, { options }) {
      Object.assign(options, replaced(options, parent));
    },
    // It adds its reminders, as of plan mode, to the newest prompt alone. The cache has them on the one before.
    async "experimental.chat.messages.transform"(_input, { messages }) {
      const [question, prompt] = messages.filter(({ info }) => info.role === "user").toReversed();
      if (!question || !prompt) return;
      prompt.parts.push(...question.parts.filter(isReminder));
      question.parts = question.parts.filter((part) => !isReminder(part));
    },
    async "tool.execute.before"({ tool }, { args }) {
      const reason = refusal(tool, args);
      if (reason) throw new Error(reason);
    },
  };
}
