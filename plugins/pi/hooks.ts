/**
 * What Pi's other extensions would do to an aside's text and reads, had they been the agent's.
 *
 * Only `tool_call` handlers are run, since they are Pi's permission system. The hooks that rewrite text may keep
 * state, so all that is learned of them is that they exist.
 */

import { basename } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { type ToolCall, validateToolArguments } from "@earendil-works/pi-ai";
import type {
  Extension,
  ExtensionAPI,
  ExtensionContext,
  ExtensionRunner,
  ExtensionUIContext,
  ToolCallEvent,
} from "@earendil-works/pi-coding-agent";
import { oneLine } from "../shared/display.ts";
import type { Judgement } from "../shared/host.ts";
import { runnerOf } from "./internals.ts";

const PROMPT_HOOK = "before_agent_start";
/** The hooks that a request passes on its way out. */
export const REQUEST_HOOKS = ["context", "context_with_system", "before_provider_request"];
/** Those that a request built from the branch skips. The branch has the system prompt as it was before any hook. */
export const REBUILD_HOOKS = [PROMPT_HOOK, ...REQUEST_HOOKS];
/** Those that a typed steer passes. */
export const STEER_HOOKS = ["input", "message_end", ...REQUEST_HOOKS];

/** A handler that takes longer is waiting for something, probably the user. */
const QUICK_MS = 200;

/** Tells our own extension from the others. Pi keeps this very function as the handler of the command. */
const SIDEWIRE_HANDLERS = new WeakSet<object>();

export function markAsSidewire(handler: object): void {
  SIDEWIRE_HANDLERS.add(handler);
}

/** Names the other extensions that listen to one of `events`, if any do or if that cannot be known. */
export function listeners(ctx: ExtensionContext, events: string[]): string | undefined {
  const extensions = (runnerOf(ctx) as { extensions?: Extension[] } | undefined)?.extensions;
  if (!Array.isArray(extensions)) return "Pi's other extensions";
  const isSidewire = ({ commands }: Extension) =>
    [...commands.values()].some(({ handler }) => SIDEWIRE_HANDLERS.has(handler));
  // Pi's built-in extensions only add to the system prompt, and every session has them.
  const counts = (path: string, event: string) => !(event === PROMPT_HOOK && path.startsWith("builtin:"));
  const listens = ({ path, handlers }: Extension) =>
    events.some((event) => handlers.get(event)?.length && counts(path, event));
  const names = extensions.filter((it) => listens(it) && !isSidewire(it)).map(({ path }) => nameOf(path));
  return names.join(", ") || undefined;
}

/** Whether the agent could make this call, and its result would reach the provider as it is. */
export async function judge(pi: ExtensionAPI, ctx: ExtensionContext, call: ToolCall): Promise<Judgement> {
  const tool = pi.getAllTools().find(({ name }) => name === call.name);
  if (!tool || !pi.getActiveTools().includes(call.name)) {
    return { verdict: "deny", reason: "the tool is not active" };
  }
  const runner = runnerOf(ctx);
  if (!runner) return { verdict: "ask", reason: "the extensions of this Pi cannot be consulted" };
  const input: unknown = validateToolArguments(tool, call);
  const event = {
    type: "tool_call",
    toolName: call.name,
    toolCallId: call.id,
    input: structuredClone(input),
  };
  const result = await emitForAside(runner, ctx, event as ToolCallEvent);
  if (result?.block) return { verdict: "deny", reason: result.reason ?? "an extension blocks it" };

  const filters = listeners(ctx, ["tool_result", ...REQUEST_HOOKS]);
  const reason =
    (!isDeepStrictEqual(event.input, input) && "an extension would change this call") ||
    // As a sandbox or a remote workspace does.
    (tool.sourceInfo.source !== "builtin" && `${nameOf(tool.sourceInfo.path)} provides this tool`) ||
    (filters && `${filters} could change the result`);
  return reason ? { verdict: "ask", reason } : { verdict: "allow" };
}

/** Runs the `tool_call` handlers so that a dialog of theirs does not pass for one about the agent's own call. */
async function emitForAside(
  runner: ExtensionRunner,
  { ui, hasUI, mode }: ExtensionContext,
  event: ToolCallEvent,
) {
  if (!hasUI) return runner.emitToolCall(event);
  const marked = (title: string) => `For an aside, not the agent: ${title}`;
  const uiContext: ExtensionUIContext = {
    ...ui,
    select: (title, ...rest) => ui.select(marked(title), ...rest),
    confirm: (title, ...rest) => ui.confirm(marked(title), ...rest),
    input: (title, ...rest) => ui.input(marked(title), ...rest),
    editor: (title, ...rest) => ui.editor(marked(title), ...rest),
  };
  // For a dialog that has no title, or that is opened through a context kept from earlier.
  const key = `aside-${event.toolCallId}`;
  const line = `An aside's ${event.toolName} call waits for an extension: ${JSON.stringify(event.input)}`;
  const show = () => ui.setWidget(key, [ui.theme.fg("accent", oneLine(line))]);
  const timer = mode === "tui" ? setTimeout(show, QUICK_MS) : undefined;
  try {
    // A view of the runner, because the agent's own calls may be passing the real one meanwhile.
    const view: ExtensionRunner = Object.create(runner, { uiContext: { value: uiContext } });
    return await view.emitToolCall(event);
  } finally {
    clearTimeout(timer);
    if (timer) ui.setWidget(key, undefined);
  }
}

/** The file's name, or for an `index.ts` that of its package. */
function nameOf(path: string): string {
  return basename(path.replace(/(\/(src|dist|extensions?))*\/index\.[cm]?[jt]s$/, ""));
}
