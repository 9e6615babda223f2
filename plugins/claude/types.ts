/** The part of Claude Code's plug-in interface that is used here. */

export type Element = object;
export type Elements = Record<"Box" | "Button" | "Input" | "Markdown" | "Text", (props: object) => Element>;

export interface Engine {
  clock: { every(ms: number, run: () => void): { cancel(): void } };
  command: { register(command: object): Promise<unknown> };
  env: { get(name: string): Promise<string | undefined>; set(name: string, value: string): Promise<unknown> };
  process: {
    run(argv: string[], options: { stdin: string }): Promise<{ stdout: string }>;
    spawn(child: { argv: string[]; input: string }): AsyncIterable<{ stream: string; text: string }>;
  };
  session: {
    id(): Promise<string>;
    append(row: { message: object }): Promise<{ deny?: string }>;
  };
  ui: {
    copy(wish: { text: string }): Promise<{ isCopied: boolean; reason?: string }>;
    focus(wish: { requestId: string; key: string }): Promise<unknown>;
    invalidate(event: "ui.render"): void;
    log(text: string): void;
    open(pane: object): Promise<unknown>;
    resolve(event: object): Elements;
    scroll(wish: { in: string; to: "end" }): Promise<unknown>;
    status(text: string | undefined): void;
  };
}

interface Events {
  "command.run": { args: string };
  "session.start": { isInteractive: boolean };
  "turn.complete": { agentId?: string };
  "turn.start": { agentId?: string };
  "ui.close": object;
  "ui.render": object;
  "ui.scroll": { origin: { kind: string }; offset: number; bodyRows: number; contentRows: number };
}

type Hook<E extends keyof Events> = (
  $: Engine,
  event: Events[E],
  next: (event: Events[E]) => Promise<unknown>,
) => unknown;

export interface On {
  <E extends keyof Events>(event: E, hook: Hook<E>): void;
  <E extends keyof Events>(event: E, matcher: object, hook: Hook<E>): void;
}
