/** The user's switch, which holds for all of DSH's profiles and sessions. */

import { existsSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import type { Context, Schemas, Switch } from "./types.ts";

/**
 * A DSH without `register` keeps settings in a profile's rows, and refuses to for a row that `--patch` has added, as
 * `sidewire run` does. There the switch is off while a file exists.
 */
export function openSwitch(ctx: Context, schemas: Schemas | undefined): Switch {
  const schema = schemas?.object({ enabled: schemas.boolean().default(true) });
  if (schema && ctx.settings.register) return ctx.settings.register("sidewire", schema);
  const off = ctx.dshHomePath("sidewire-off");
  return {
    get: () => ({ enabled: !existsSync(off) }),
    update: ({ enabled }) => (enabled ? rm(off, { force: true }) : writeFile(off, "")),
  };
}
