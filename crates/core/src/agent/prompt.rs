//! What agents put into their prompts that bears on a cache miss.

use crate::request::Item;

const INSTRUCTION_FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "CLAUDE.local.md"];
/// What follows the content of an instruction file in the prompts of the known agents.
const AFTER_INSTRUCTIONS: [&str; 6] =
    ["</project_instructions>", "</INSTRUCTIONS>", "</system-reminder>", "# currentDate", "<env>", "<cwd>"];

/// Claude Code's line for Anthropic's billing, which has a new value in each request.
pub fn is_attribution(item: &Item) -> bool {
    item.mentions("x-anthropic-billing-header")
}

/// The instruction file that the end of `text` is inside of.
pub fn open_instruction_file(text: &str) -> Option<&'static str> {
    let (at, name) = INSTRUCTION_FILES.iter().filter_map(|name| Some((text.rfind(name)?, *name))).max()?;
    (!AFTER_INSTRUCTIONS.iter().any(|end| text[at..].contains(end))).then_some(name)
}
