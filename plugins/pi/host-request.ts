/**
 * Has Pi's own client build a host request, with credentials that Pi has just resolved. No extension hook runs and
 * nothing reaches the provider.
 */

import { randomUUID } from "node:crypto";
import type { Api, Context, Model, SimpleStreamOptions } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { HostRequest } from "../shared/host-request.ts";
import { redirectedFetch, whyNotRelayed } from "./redirect.ts";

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
  const obstacle = whyNotRelayed(model.api);
  if (obstacle) throw new Error(obstacle);
  const request = new HostRequest(ctx.sessionManager.getSessionId(), redirectedFetch);
  const stream = ctx.modelRegistry.streamSimple(model, context, {
    ...options,
    ...detached(sessionId),
    maxRetries: 0,
    headers: { ...options.headers, ...request.labels },
    // A virtual model may choose another API, and drops the headers if it chooses another provider.
    onPayload(payload, chosen) {
      const failure = whyNotRelayed(chosen.api);
      if (failure) throw new Error(failure);
      return options.onPayload?.(payload, chosen);
    },
    fetch: request.fetch,
  });
  return request.ticket((await stream.result()).errorMessage);
}
