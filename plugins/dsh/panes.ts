/** Each session's pane, and the way to it from the page: DSH's own channel, behind DSH's checks of the caller. */

import { readFileSync } from "node:fs";
import { type Order, Pane } from "./pane.ts";
import type { Context, RpcResult } from "./types.ts";

/** The package's name, under which `client.js` registers. */
const MODULE = "sidewire-plugins";
const SCRIPT = "/sidewire-client.js";

export class Panes {
  readonly #panes = new Map<string, Pane>();

  constructor(ctx: Context) {
    ctx.effect(() => () => this.#panes.forEach((pane) => void pane.close()));
    ctx.on("session/disposed", ({ id }) => {
      this.#panes.get(id)?.close();
      this.#panes.delete(id);
    });
    serve(ctx, async (payload, signal) => {
      const { session, ...order } = payload as Order & { session: string };
      return { ok: true, value: await this.of(session).take(order, signal) };
    });
    addClient(ctx);
  }

  of(session: string): Pane {
    const pane = this.#panes.get(session) ?? new Pane();
    this.#panes.set(session, pane);
    return pane;
  }
}

function serve(ctx: Context, answer: (payload: unknown, signal: AbortSignal) => Promise<RpcResult>): void {
  ctx.inject(["connection"], ({ connection }) => {
    try {
      const authority = "trusted-host";
      connection.rpc.handle("/sidewire", (_name, payload, signal) => answer(payload, signal), { authority });
    } catch {
      // From 0.1.5 on that throws, and a plug-in gets a route under `/api` instead.
      connection.fetch?.register({
        path: "/api/sidewire/aside",
        methods: ["POST"],
        requestBody: "buffered",
        async fetch(request) {
          const { rpcId, payload } = (await request.json()) as { rpcId: string; payload: unknown };
          return Response.json({
            type: "server-response",
            rpcId,
            result: await answer(payload, request.signal),
          });
        },
      });
    }
  });
}

/** DSH 0.1.0 finds the browser module only of a package that is installed, and `sidewire run` installs none. */
function addClient(ctx: Context): void {
  ctx.inject(["clientModules", "webServer"], (scope) => {
    const { clientModules, webServer } = scope;
    const source = readFileSync(new URL("client.js", import.meta.url));
    const headers = { "content-type": "text/javascript; charset=utf-8", "cache-control": "no-cache" };
    const entry = JSON.stringify({ id: MODULE, url: SCRIPT, rev: "0" });
    scope.effect(() =>
      webServer.register({
        kind: "exact",
        path: SCRIPT,
        handler: (_request, response) => void response.writeHead(200, headers).end(source),
      }),
    );
    scope.effect(() =>
      webServer.tapIndex((html) => {
        // A later DSH loads modules in batches, and would refuse an entry that is in none.
        const { entries, batches } = clientModules.graph();
        if (batches || entries.some(({ id }) => id === MODULE)) return html;
        return html.replace("</head>", `<script>window.__DSH_BOOT__?.entries.push(${entry})</script></head>`);
      }),
    );
  });
}
