/** What OpenCode loads. It takes every export for a plug-in. */

import { pluginFor } from "./server.ts";

export const sidewire = pluginFor("OpenCode");
