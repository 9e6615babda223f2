/** The part of DSH's page that `client.js` uses. */

import type { RpcResult } from "./types.ts";

export interface Page {
  connection: {
    rpc: { call(channel: string, name: string, payload: object, signal?: AbortSignal): Promise<RpcResult> };
  };
  inputTriggers: { registerSource(source: object): () => void };
  slots: {
    /** Runs `fill` whenever the page has this slot. */
    inject(slot: string, fill: () => unknown): void;
    register(seat: object, component: unknown): unknown;
  };
  effect(start: () => () => void): void;
  inject(services: string[], use: (page: Page) => void): void;
}

export interface KeyPress {
  key: string;
  shiftKey: boolean;
  nativeEvent: { isComposing: boolean };
  preventDefault(): void;
}

interface Modules {
  react: {
    createElement(type: unknown, props: object | null, ...children: unknown[]): unknown;
    useEffect(start: () => () => void, uses: unknown[]): void;
    useState<T>(initial: T | (() => T)): [T, (value: T) => void];
  };
  "@deepseek-ai/dsh-client-ui-primitives": Record<"Button" | "MarkdownText", unknown>;
}

type Factory = (load: <K extends keyof Modules>(name: K) => Modules[K]) => { apply(page: Page): void };

declare global {
  interface Window {
    __ModuleLoader__: { load(module: { id: string; factory: Factory }): void };
  }
}
