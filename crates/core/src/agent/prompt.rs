//! What agents put into their prompts that bears on a cache miss, or must not be repeated.

use crate::dialect::request::Item;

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

/// Values in that line that hold for one request. Only Claude Code can make them, so they are never made here.
const SINGLE_USE: [&str; 2] = ["cch=", "cc_prev_req="];

/// The escaped text of a system block without those values. `None` unless it opens with the line.
pub fn without_single_use(escaped: &[u8]) -> Option<Vec<u8>> {
    let rest = escaped.strip_prefix(ATTRIBUTION.as_bytes())?.strip_prefix(b":")?;
    let (line, after) = rest.split_at(memchr::memmem::find(rest, br"\n").unwrap_or(rest.len()));
    let lasts = |pair: &&[u8]| !SINGLE_USE.iter().any(|name| pair.trim_ascii().starts_with(name.as_bytes()));
    let kept = line.split_inclusive(|&byte| byte == b';').filter(lasts);
    Some([ATTRIBUTION.as_bytes(), b":"].into_iter().chain(kept).chain([after]).collect::<Vec<_>>().concat())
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
