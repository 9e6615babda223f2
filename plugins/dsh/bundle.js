/** The plug-in as a package that DSH has installed. Under `node_modules`, Node does not strip types by itself. */

import { readFileSync } from "node:fs";
import { registerHooks, stripTypeScriptTypes } from "node:module";

const root = new URL("..", import.meta.url).href;

/** @type {import("node:module").LoadHookSync} */
function load(url, context, next) {
  if (!url.startsWith(root) || !url.endsWith(".ts")) return next(url, context);
  const source = stripTypeScriptTypes(readFileSync(new URL(url), "utf8"));
  return { format: "module", source, shortCircuit: true };
}

const hooks = root.includes("/node_modules/") ? registerHooks({ load }) : undefined;

export const { name, apply } = await import("./sidewire.ts").finally(() => hooks?.deregister());
