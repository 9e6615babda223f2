/** What Kilo loads. */

import { pluginFor } from "./server.ts";

export const sidewire = pluginFor("Kilo");
