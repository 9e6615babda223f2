/**
 * Lends the gateway a request that Pi's own client has built, with credentials that Pi has just resolved. No
 * extension hook runs and nothing reaches the provider. The gateway keeps the request for a minute, under a ticket.
 */

import { randomBytes, randomUUID } from "node:crypto";
import type { Api, Context, Model, SimpleStreamOptions } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { LOAN, redirectedFetch, SESSION, whyNotRelayed } from "./redirect.ts";

const KEPT = 202;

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
  const ticket = randomBytes(16).toString("hex");
  const labels = { [SESSION]: ctx.sessionManager.getSessionId(), [LOAN]: ticket };
  let kept = false;
  // Pi's clients report every failure of `fetch` as a connection error.
  let failure: string | undefined;

  const stream = ctx.modelRegistry.streamSimple(model, context, {
    ...options,
    ...detached(sessionId),
    maxRetries: 0,
    headers: { ...options.headers, ...labels },
    // A virtual model may choose another API, and drops the headers if it chooses another provider.
    onPayload(payload, chosen) {
      failure = whyNotRelayed(chosen.api);
      if (failure) throw new Error(failure);
      return options.onPayload?.(payload, chosen);
    },
    async fetch(input, init) {
      const headers = { ...Object.fromEntries(new Headers(init?.headers)), ...labels };
      const response = await redirectedFetch(input, { ...init, headers }).catch((error: Error) => {
        failure = error.message;
        throw error;
      });
      kept = response.status === KEPT;
      return response;
    },
  });
  const { errorMessage } = await stream.result();
  if (!kept) throw new Error(failure ?? errorMessage ?? "the provider's adapter went round the gateway");
  return ticket;
}
