/** Writes `shared/api.ts` from the control API's OpenAPI document. With `--check`, fails if that would change it. */

import { readFileSync, writeFileSync } from "node:fs";
import { compile } from "json-schema-to-typescript";

const target = new URL("shared/api.ts", import.meta.url);
const { components } = JSON.parse(
  readFileSync(new URL("../docs/openapi.json", import.meta.url), "utf8"),
  (key, value) => (key === "description" || key === "default" ? undefined : value),
);
const names = Object.keys(components.schemas);
// A union is only named if it has a title.
for (const name of names) components.schemas[name].title = name;
const schema = { anyOf: names.map((name) => ({ $ref: `#/components/schemas/${name}` })), components };
const types = await compile(schema, "Message", {
  additionalProperties: false,
  bannerComment:
    "/** The control API's types. Made by `npm run generate` from docs/openapi.json, which describes them. */",
  style: { printWidth: 110 },
});

if (!process.argv.includes("--check")) writeFileSync(target, types);
else if (readFileSync(target, "utf8") !== types)
  throw new Error("shared/api.ts is out of date; run `npm run generate`");
