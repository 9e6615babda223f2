/** What is used here of the modules that OpenCode gives its terminal plug-ins. */

declare module "solid-js" {
  export function createSignal<T>(value: T, options?: { equals: false }): [() => T, (value: T) => void];
  export function onCleanup(run: () => void): void;
  export function Show(props: { when: unknown; children?: unknown }): object;
  export function Index<T>(props: { each: T[]; children(item: () => T): object }): object;
}

declare module "@opentui/core" {
  export const SyntaxStyle: { fromStyles(styles: Record<string, object>): object };
}

declare module "@opentui/solid/jsx-runtime" {
  export namespace JSX {
    type Element = object;
    type IntrinsicElements = Record<"b" | "box" | "markdown" | "scrollbox" | "text", Record<string, unknown>>;
    interface ElementChildrenAttribute {
      children: unknown;
    }
  }
}
