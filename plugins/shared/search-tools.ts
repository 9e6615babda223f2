/** The search tools as a model sees them. Each schema is part of the cached prefix, down to the order of its keys. */

import type { Tool } from "./host.ts";

type Fields = Record<string, object>;

const text = (description: string) => ({ type: "string", description });
const integer = (description: string) => ({ type: "integer", description });
const domains = (description: string) => ({ type: "array", items: { type: "string" }, description });
const commands = (required: Fields, optional?: Fields) => ({
  type: "array",
  items: object(required, optional),
});

function object(required: Fields, optional?: Fields): object {
  return { type: "object", required: Object.keys(required), properties: { ...required, ...optional } };
}

const query = text("What to find out, as a question or as keywords");
const ref_id = text("A reference from an earlier result, or a URL");

export const PLAIN: Tool = {
  name: "web_search",
  label: "Web search",
  description: "Search the web. Returns an answer and its sources.",
  parameters: object({ query }),
};

const FILTERS = {
  allowed_domains: domains("Search only these, such as example.com"),
  blocked_domains: domains("Leave these out"),
  country: text("Two letters, such as GB"),
  region: text("The user's region"),
  city: text("The user's city"),
  timezone: text("Such as Europe/London"),
  context_size: text("How much of the results to read: low, medium or high"),
  images: { type: "boolean", description: "Find images too" },
};

export const ADVANCED: Tool = {
  name: "web_search_advanced",
  label: "Advanced web search",
  description: "Search the web with domain filters, a location or images. Otherwise use web_search.",
  parameters: object({ query }, FILTERS),
};

export const BROWSE: Tool = {
  name: "web_browse",
  label: "Browse the web",
  description: "Search, then open, search within, follow links of, or capture pages by their references.",
  parameters: {
    type: "object",
    properties: {
      search_query: commands({ q: query }),
      open: commands({ ref_id }, { lineno: integer("The line to start at") }),
      find: commands({ ref_id, pattern: text("The text to find") }),
      click: commands({ ref_id, id: integer("The link's number") }),
      screenshot: commands({ ref_id, pageno: integer("A PDF's page, from 0") }),
    },
  },
};
