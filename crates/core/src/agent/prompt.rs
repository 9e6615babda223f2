//! What agents put into their prompts that bears on a cache miss, or must not be repeated.

use super::profile::{Attribution, Instructions};
use super::profiles;
use crate::dialect::request::Item;

/// What holds for several agents. Prompts also speak of these files in their prose, so a name counts only in a heading.
const COMMON: Instructions =
    Instructions { files: &["AGENTS.md"], after_name: &["\n", ":"], after_content: &[] };

pub(super) fn attributions() -> impl Iterator<Item = &'static Attribution> {
    profiles().filter_map(|profile| profile.attribution.as_ref())
}

pub fn is_attribution(item: &Item) -> bool {
    attributions().any(|attribution| item.mentions(attribution.name))
}

pub fn ends_in_attribution(text: &str) -> bool {
    text.lines().last().is_some_and(|line| attributions().any(|attribution| line.contains(attribution.name)))
}

/// The escaped text of a system block without the values that hold for one request. `None` unless it opens with an
/// attribution line.
pub(super) fn without_single_use(escaped: &[u8]) -> Option<Vec<u8>> {
    attributions().find_map(|Attribution { name, single_use, .. }| {
        let rest = escaped.strip_prefix(name.as_bytes())?.strip_prefix(b":")?;
        let (line, after) = rest.split_at(memchr::memmem::find(rest, br"\n").unwrap_or(rest.len()));
        let lasts =
            |pair: &&[u8]| !single_use.iter().any(|key| pair.trim_ascii().starts_with(key.as_bytes()));
        let kept = line.split_inclusive(|&byte| byte == b';').filter(lasts);
        Some([name.as_bytes(), b":"].into_iter().chain(kept).chain([after]).collect::<Vec<_>>().concat())
    })
}

fn all(list: fn(&Instructions) -> &'static [&'static str]) -> impl Iterator<Item = &'static str> {
    profiles().map(|profile| &profile.instructions).chain([&COMMON]).flat_map(list).copied()
}

/// Whether the end of `escaped`, a part of a JSON string, is inside an instruction file. Every request asks this, so
/// what precedes the first name of such a file is not decoded.
pub(super) fn ends_in_instruction_file(escaped: &[u8]) -> bool {
    let names = all(|of| of.files).filter_map(|name| memchr::memmem::find(escaped, name.as_bytes()));
    names.min().is_some_and(|at| {
        let text = String::from_utf8_lossy(&escaped[at..]).replace("\\n", "\n").replace("\\\"", "\"");
        open_instruction_file(&text).is_some()
    })
}

/// The instruction file that the end of `text` is inside of.
pub fn open_instruction_file(text: &str) -> Option<&'static str> {
    let is_heading = |&(at, name): &(usize, &str)| {
        all(|of| of.after_name).any(|next| text[at + name.len()..].starts_with(next))
    };
    let headings =
        all(|of| of.files).filter_map(|name| Some((text.rmatch_indices(name).find(is_heading)?.0, name)));
    let (at, name) = headings.max()?;
    (!all(|of| of.after_content).any(|end| text[at..].contains(end))).then_some(name)
}
