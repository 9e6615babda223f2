// Runs in an aside's fork, whose home is a temporary folder. It gives the fork the session's own system prompt.

import { readFileSync } from "node:fs";
import { joinSession } from "@github/copilot-sdk/extension";

const { home, usualHome, preamble, prompt } = JSON.parse(readFileSync(new URL("job.json", import.meta.url), "utf8"));

// No other section is named: some come back with other line breaks, even if their text is left alone.
const sections = {
  // These changes take the place of the CLI's own, which give it its name here.
  preamble: { action: () => preamble },
  runtime_instructions: { action: (text) => text.replaceAll(home, () => usualHome) },
};
const session = await joinSession({ systemMessage: { mode: "customize", sections } });
if (prompt) await session.send({ prompt });
