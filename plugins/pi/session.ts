import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Link } from "../shared/link.ts";
import type { Branch } from "./branch.ts";

/** One Pi session and its link to the gateway. */
export interface PiSession {
  pi: ExtensionAPI;
  ctx: ExtensionContext;
  link: Link;
  branch(ctx: ExtensionContext, before?: string): Branch;
}
