/** Works out why Pi is about to call the model. Its header hook does not say, but the events before it do. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

type Purpose = "main" | "auxiliary" | "compaction" | "warm";

/** Returns a function to call once for each request. */
export function trackPurpose(pi: ExtensionAPI): () => Purpose {
  let phase: Purpose = "main";
  let warming = false;
  const enter = (next: Purpose) => (): void => {
    phase = next;
    warming = false;
  };

  pi.on("session_before_compact", enter("compaction"));
  pi.on("session_compact", enter("main"));
  pi.on("session_compact_failed", enter("main"));
  // A move in the tree may summarise the branch that is left. If it is cancelled, no event says so.
  pi.on("session_before_tree", enter("auxiliary"));
  pi.on("session_tree", enter("main"));
  pi.on("turn_start", enter("main"));
  pi.on("cache_warming_decision", (event) => {
    warming = event.action === "warm";
  });

  return () => {
    const purpose = warming ? "warm" : phase;
    warming = false;
    return purpose;
  };
}
