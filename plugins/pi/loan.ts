/**
 * Lends the gateway a request that Pi's own client has built, with credentials that Pi has just resolved. No
 * extension hook runs and nothing reaches the provider. The gateway keeps the request for a minute, under a ticket.
 */

import { randomUUID } from "node:crypto";
import type { Api, Context, Model, SimpleStreamOptions } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Loan } from "../shared/loan.ts";
import { redirectedFetch, whyNotRelayed } from "./redirect.ts";

/** Options that keep a request off the session's own socket and message thread. */
export function detached(sessionId: string = randomUUID()): SimpleStreamOptions {
  return { sessionId, transport: "sse", disableContinuation: true };
}

/** Returns the ticket, or throws the reason why the gateway did not get the request. */
export async function lend(
  ctx: ExtensionContext,
  model: Model<Api>,
  context: Context,
  options: SimpleStreamOptions = {},
  sessionId?: string,
): Promise<string> {
  const obstacle = whyNotRelayed(model.api);
  if (obstacle) throw new Error(obstacle);
  const loan = new Loan(ctx.sessionManager.getSessionId(), redirectedFetch);
  const stream = ctx.modelRegistry.streamSimple(model, context, {
    ...options,
    ...detached(sessionId),
    maxRetries: 0,
    headers: { ...options.headers, ...loan.labels },
    // A virtual model may choose another API, and drops the headers if it chooses another provider.
    onPayload(payload, chosen) {
      const failure = whyNotRelayed(chosen.api);
      if (failure) throw new Error(failure);
      return options.onPayload?.(payload, chosen);
    },
    fetch: loan.fetch,
  });
  return loan.ticket((await stream.result()).errorMessage);
}
