/**
 * Has Pi's own client build a host request, with credentials that Pi has just resolved. No extension hook runs and
 * nothing reaches the provider.
 */

import { randomUUID } from "node:crypto";
import type { Api, Context, Model, SimpleStreamOptions } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { HostRequest } from "../shared/host-request.ts";
import { whyNotKept } from "./bedrock.ts";
import { asCall, BEDROCK, whyNotRelayed } from "./calls.ts";
import { redirectedFetch } from "./redirect.ts";

/** Options that keep a request off the session's own socket and message thread. */
export function detached(sessionId: string = randomUUID()): SimpleStreamOptions {
  return { sessionId, transport: "sse", disableContinuation: true };
}

/** Returns the ticket, or throws the reason why the gateway did not get the request. */
export async function hostRequest(
  ctx: ExtensionContext,
  model: Model<Api>,
  context: Context,
  options: SimpleStreamOptions = {},
  sessionId?: string,
): Promise<string> {
  requireRelayed(model.api);
  const request = new HostRequest(ctx.sessionManager.getSessionId(), redirectedFetch);
  const stream = ctx.modelRegistry.streamSimple(model, context, {
    ...options,
    ...detached(sessionId),
    maxRetries: 0,
    ...asCall({ labels: request.labels, hostRequest: request }),
    // A virtual model may choose another API.
    onPayload(payload, chosen) {
      requireRelayed(chosen.api);
      return options.onPayload?.(payload, chosen);
    },
    // That adapter refuses one.
    fetch: model.api === BEDROCK ? undefined : request.fetch,
  });
  return request.ticket((await stream.result()).errorMessage);
}

function requireRelayed(api: string): void {
  const obstacle = whyNotRelayed(api) ?? whyNotKept(api);
  if (obstacle) throw new Error(obstacle);
}
