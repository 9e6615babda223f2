//! What agents put into their prompts that bears on a cache miss.

use crate::request::Item;

const INSTRUCTION_FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "CLAUDE.local.md"];
/// What follows the name in a heading. Prompts also speak of these files in their prose.
const AFTER_NAME: [&str; 5] = ["\n", ":", "\">", " (", " instructions for "];
/// What follows the content of an instruction file in the prompts of the known agents.
const AFTER_INSTRUCTIONS: [&str; 6] =
    ["</project_instructions>", "</INSTRUCTIONS>", "</system-reminder>", "# currentDate", "<env>", "<cwd>"];

/// Starts Claude Code's line for Anthropic's billing, which has a new value in each request.
const ATTRIBUTION: &str = "x-anthropic-billing-header";

pub fn is_attribution(item: &Item) -> bool {
    item.mentions(ATTRIBUTION)
}

pub fn ends_in_attribution(text: &str) -> bool {
    text.lines().last().is_some_and(|line| line.contains(ATTRIBUTION))
}

/// The instruction file that the end of `text` is inside of.
pub fn open_instruction_file(text: &str) -> Option<&'static str> {
    let is_heading =
        |&(at, name): &(usize, &str)| AFTER_NAME.iter().any(|next| text[at + name.len()..].starts_with(next));
    let headings = INSTRUCTION_FILES.map(|name| Some((text.rmatch_indices(name).find(is_heading)?.0, name)));
    let (at, name) = headings.into_iter().flatten().max()?;
    (!AFTER_INSTRUCTIONS.iter().any(|end| text[at..].contains(end))).then_some(name)
}
