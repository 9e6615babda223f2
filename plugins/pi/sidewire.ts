/** The Pi extension: attaches each session to the gateway, and labels its model requests so that they go there. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Gateway } from "../shared/gateway.ts";
import { trackPurpose } from "./purpose.ts";
import { PURPOSE, redirectTo, SESSION } from "./redirect.ts";

/** Other adapters may use a transport that is not wrapped, and would carry the labels to the provider. */
const RELAYED = new Set<string>([
  "anthropic-messages",
  "azure-openai-responses",
  "openai-codex-responses",
  "openai-completions",
  "openai-responses",
  // Stands for one of the other models, chosen for each request.
  "pi-virtual",
]);

export default function sidewire(pi: ExtensionAPI): void {
  const nextPurpose = trackPurpose(pi);
  let gateway: Gateway | undefined;

  pi.on("session_start", (_event, ctx) => {
    gateway?.close();
    gateway = new Gateway("pi", ctx.cwd, (message) => notify(ctx, message));
    redirectTo(gateway);
  });

  pi.on("session_shutdown", () => gateway?.close());

  pi.on("before_provider_headers", async (event, { model, sessionManager }) => {
    const purpose = nextPurpose();
    if (!gateway || !model) return;
    if (!RELAYED.has(model.api)) return gateway.goDirect(`the ${model.api} API cannot be relayed`);
    await gateway.ready();
    // A socket is opened without waiting, so its route has to be known by then.
    if (model.api === "openai-codex-responses") await gateway.register(model.baseUrl);
    event.headers[SESSION] = sessionManager.getSessionId();
    event.headers[PURPOSE] = purpose;
  });
}

function notify(ctx: ExtensionContext, message: string): void {
  if (ctx.hasUI) ctx.ui.notify(message, "warning");
  else console.error(message);
}
