/** The part of OpenCode's interface for terminal plug-ins that is used here. */

type Result<T> = Promise<{ data: T }>;
export const STRICT = { throwOnError: true } as const;

export interface Prompt {
  sessionID: string;
  parts?: { type: string; text?: string; synthetic?: boolean }[];
  noReply?: boolean;
  agent?: string;
  model?: { providerID: string; modelID: string };
}

export interface Sessions {
  prompt(prompt: Prompt, options?: typeof STRICT): Promise<unknown>;
  command(call: { sessionID: string; command: string; arguments: string }): Promise<unknown>;
  fork(which: { sessionID: string }, options: typeof STRICT): Result<{ id: string }>;
  update(
    change: { sessionID: string; title: string; permission?: unknown },
    options: typeof STRICT,
  ): Promise<unknown>;
}

export interface Option {
  title: string;
  value: string;
  onSelect(): void;
}

export interface Api {
  client: { session: Sessions };
  keymap: { registerLayer(layer: { commands: object[] }): unknown };
  lifecycle: { onDispose(run: () => void): unknown };
  renderer: { height: number; copyToClipboardOSC52(text: string): boolean };
  route: {
    current: { params?: { sessionID?: string } };
    navigate(name: "session", params: { sessionID: string }): void;
  };
  slots: { register(plugin: { order: number; slots: Record<string, () => object> }): unknown };
  state: {
    session: {
      get(id: string): { permission?: unknown } | undefined;
      messages(id: string): ({ role: string } & Pick<Prompt, "agent" | "model">)[];
    };
  };
  theme: { current: Record<string, unknown> };
  ui: {
    DialogPrompt(props: { title: string; value: string; onConfirm(text: string): void }): object;
    DialogSelect(props: { title: string; options: Option[] }): object;
    dialog: { replace(draw: () => object): void; clear(): void; setSize(size: "xlarge"): void };
    toast(toast: { message: string; variant: string }): void;
  };
}
