//! The first thing that differs between two requests, in the order in which a cache sees them.

use std::collections::HashSet;

use strum::IntoStaticStr;

use super::excerpt::Excerpt;
use crate::agent::prompt::{ends_in_attribution, is_attribution, open_instruction_file};
use crate::cause::Cause;
use crate::dialect::caching::{self, Changed};
use crate::dialect::markers;
use crate::dialect::request::{Item, Kind, Request};
use crate::model::Family;
use crate::wire::json::Json;

/// How deep an item is written out without white space and escapes.
const DEPTH: u8 = 32;
const LONGEST_NAME: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Section {
    /// The prefix is intact.
    None,
    Model,
    Tools,
    System,
    Options,
    Routing,
    History,
}

impl Section {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Debug, Clone)]
pub struct Finding {
    pub cause: Cause,
    pub section: Section,
    /// The position in the list of tools, system blocks or history entries.
    pub index: Option<usize>,
    /// In words. Of the prompt it holds at most the name of a tool or an instruction file.
    pub place: Option<String>,
    pub excerpt: Option<Excerpt>,
    pub is_guess: bool,
}

impl Finding {
    pub(super) fn circumstance(cause: Cause) -> Self {
        Self { cause, section: Section::None, index: None, place: None, excerpt: None, is_guess: false }
    }

    pub(super) fn field(section: Section, cause: Cause, place: &str, [old, new]: [&str; 2]) -> Self {
        let excerpt = Excerpt::of(old, new).map(|(excerpt, _)| excerpt);
        Self { section, place: Some(place.to_owned()), excerpt, ..Self::circumstance(cause) }
    }

    fn changed(section: Section, cause: Cause, Changed { path, values: [old, new] }: Changed) -> Self {
        Self::field(section, cause, path, [&old, &new])
    }
}

/// For two requests with nothing else known. With [`Section::None`], the prefix is kept and would still be missed.
pub fn compare(before: &Request, after: &Request) -> Option<Finding> {
    let certain = first(before, after);
    let affinity = affinity(before, after)
        .filter(|_| certain.as_ref().is_none_or(|found| found.section == Section::History));
    affinity
        .or(certain)
        .or_else(|| markers::is_out_of_reach(before, after).then(|| Finding::circumstance(Cause::Lookback)))
}

/// The first difference that is sure to cost the rest of the prefix.
pub(super) fn first(before: &Request, after: &Request) -> Option<Finding> {
    let models = [before, after].map(|request| request.model().unwrap_or_default());
    if models[0] != models[1] || before.api != after.api {
        return Some(Finding::field(Section::Model, Cause::Model, "model", [&models[0], &models[1]]));
    }
    let (pair, dialect) = ([before, after], after.api.dialect());
    tools(pair)
        .or_else(|| system(pair, dialect.drops_attribution(after)))
        .or_else(|| {
            caching::changed_option(pair)
                .map(|field| Finding::changed(Section::Options, Cause::Options, field))
        })
        .or_else(|| {
            caching::changed_cache_key(pair)
                .map(|field| Finding::changed(Section::Routing, Cause::Routing, field))
        })
        .or_else(|| {
            history(before, after, |a, b| {
                a.digest == b.digest || (a.kind == b.kind && dialect.are_copies(a, b))
            })
        })
}

/// A difference that costs the prefix only at some providers. `model` has answered `after`, and `is_partial` says that
/// it read some of the prefix.
pub(super) fn doubtful(before: &Request, after: &Request, model: &str, is_partial: bool) -> Option<Finding> {
    let images = [before, after].map(|request| request.history.iter().any(Item::has_image));
    let has_first_image = after.api.dialect().keys_on_images() && images[0] != images[1];
    history(before, after, |a, b| a.digest == b.digest)
        .filter(|_| is_partial)
        .or_else(|| {
            has_first_image
                .then(|| Finding::field(Section::Options, Cause::Options, "the first image", ["", ""]))
        })
        .or_else(|| dropped_reasoning(after, before.history.len(), model).filter(|_| is_partial))
        .or_else(|| affinity(before, after))
}

/// For a request whose first `cached` history entries were cached, if the user has spoken after them.
pub(super) fn dropped_reasoning(request: &Request, cached: usize, model: &str) -> Option<Finding> {
    let (old, new) = request.history.split_at_checked(cached)?;
    let mut last_turn = old.iter().rev().take_while(|item| item.kind != Kind::User);
    let forgets = Family::of(model).forgets_reasoning || request.api.dialect().forgets_reasoning(request);
    (forgets && new.iter().any(|item| item.kind == Kind::User) && last_turn.any(Item::has_reasoning))
        .then(|| Finding::circumstance(Cause::ReasoningDropped))
}

fn affinity(before: &Request, after: &Request) -> Option<Finding> {
    caching::changed_affinity([before, after])
        .map(|field| Finding::changed(Section::Routing, Cause::Routing, field))
}

/// Entries with their positions in the list that holds them.
type Listed<'a> = Vec<(usize, &'a Item)>;

/// The first entries that differ, of which one may be missing, and their position.
fn mismatch<'a>([old, new]: &[Listed<'a>; 2]) -> Option<(usize, [Option<&'a Item>; 2])> {
    let at = old.iter().zip(new).take_while(|((_, a), (_, b))| a.digest == b.digest).count();
    let (index, _) = new.get(at).or(old.get(at))?;
    Some((*index, [old, new].map(|list| list.get(at).map(|(_, item)| *item))))
}

/// Those of its field, and of an opening history entry.
pub(super) fn declared_tools(request: &Request) -> Vec<Item> {
    let mut leading = request.history.iter().take_while(|item| !item.kind.is_dialogue());
    let first = leading.find(|item| item.kind == Kind::Tools);
    request.tools.iter().cloned().chain(first.into_iter().flat_map(Item::declarations)).collect()
}

/// Those that reach the model.
pub(super) fn system_blocks(request: &Request, skips_attribution: bool) -> Listed<'_> {
    let is_in_history = request.api.dialect().layout().system.is_none();
    let leading = request.history.iter().take_while(|item| is_in_history && item.kind == Kind::System);
    let blocks = request.system.iter().chain(leading).enumerate();
    blocks.filter(|(index, block)| !(skips_attribution && *index == 0 && is_attribution(block))).collect()
}

/// `tool 3 (grep)`
pub(super) fn tool_place(index: usize, tool: Option<&Item>) -> String {
    let name: String =
        tool.and_then(Item::tool_name).unwrap_or_default().chars().take(LONGEST_NAME).collect();
    format!("tool {index} ({name})")
}

fn tools(pair: [&Request; 2]) -> Option<Finding> {
    let all = pair.map(declared_tools);
    let lists =
        all.each_ref().map(|list| list.iter().enumerate().filter(|(_, tool)| !tool.is_deferred()).collect());
    let (index, [old, new]) = mismatch(&lists)?;
    let is_in = |tool: Option<&Item>, list: &Listed<'_>| {
        tool.map(Item::tool_name).is_none_or(|name| list.iter().any(|(_, other)| other.tool_name() == name))
    };
    let names = [old, new].map(|tool| tool.and_then(Item::tool_name));
    let (cause, items) = match () {
        _ if names[0] == names[1] => {
            (if in_other_key_order([old, new]) { Cause::KeyOrder } else { Cause::ToolsChanged }, [old, new])
        }
        _ if !is_in(new, &lists[0]) || old.is_none() => (Cause::ToolsAdded, [None, new]),
        _ if !is_in(old, &lists[1]) || new.is_none() => (Cause::ToolsRemoved, [old, None]),
        _ => (Cause::ToolsReordered, [old, new]),
    };
    let texts =
        if cause == Cause::ToolsReordered { names.map(Option::unwrap_or_default) } else { texts(items) };
    let place = tool_place(index, items[1].or(items[0]));
    Some(Finding {
        index: Some(index),
        ..Finding::field(Section::Tools, cause, &place, [&texts[0], &texts[1]])
    })
}

fn system(pair: [&Request; 2], skips_attribution: bool) -> Option<Finding> {
    let lists = pair.map(|request| system_blocks(request, skips_attribution));
    let (index, items) = mismatch(&lists)?;
    Some(entry(Section::System, Cause::SystemText, index, items))
}

fn history(before: &Request, after: &Request, same: impl Fn(&Item, &Item) -> bool) -> Option<Finding> {
    // A trailing change of options is not cached, and some agents move it along.
    let end = before.history.iter().rposition(|item| item.kind != Kind::Configuration).map_or(0, |at| at + 1);
    let (old, new) = (&before.history[..end], &after.history);
    let is_deferred_change = |a: &Item, b: &Item| a.declares_deferred() && b.kind == Kind::Tools;
    let at = old.iter().zip(new).take_while(|(a, b)| same(a, b) || is_deferred_change(a, b)).count();
    let (was, is) = (old.get(at)?, new.get(at));
    if at + 1 == end && is.is_some_and(|is| after.api.dialect().adds_blocks(was, is)) {
        return None;
    }
    let later = |item: &Item| old[at + 1..].iter().position(|kept| kept.digest == item.digest);
    let rest: HashSet<_> = old[at + 1..].iter().map(|item| item.digest).collect();
    let goes_on = new.iter().skip(at).any(|item| item.kind.is_dialogue() && rest.contains(&item.digest));
    let has_shrunk =
        is.is_some_and(|is| is.kind == was.kind && is.json.bytes().len() < was.json.bytes().len());
    let lost_image = was.has_image() && !is.is_some_and(Item::has_image);
    let removed = is.and_then(later).map(|last| &old[at..=at + last]);
    let (cause, is) = match removed {
        _ if was.kind == Kind::System && is.is_some_and(|is| is.kind == Kind::System) => {
            (Cause::SystemText, is)
        }
        _ if is.is_some_and(|is| is.kind == Kind::System) && at == 0 => (Cause::SystemText, is),
        _ if in_other_key_order([Some(was), is]) => (Cause::KeyOrder, is),
        _ if has_shrunk && (was.kind == Kind::ToolResult || lost_image) => (Cause::Pruning, is),
        Some(gone) if gone.iter().all(|item| item.has_reasoning() || !item.kind.is_dialogue()) => {
            (Cause::Replay, None)
        }
        Some(_) => (Cause::Pruning, None),
        None if !goes_on && (is.is_none() || (was.kind == Kind::User && !after.has_reply_after(at))) => {
            (Cause::Rewind, is)
        }
        None => (Cause::Replay, is),
    };
    Some(entry(Section::History, cause, at, [Some(was), is]))
}

/// Makes the cause more exact where the changed text says more.
fn entry(section: Section, cause: Cause, index: usize, items: [Option<&Item>; 2]) -> Finding {
    let [old, new] = texts(items);
    let (excerpt, shared) = Excerpt::of(&old, &new).unzip();
    let kind = items[0].or(items[1]).map(|item| item.kind);
    let lead = &old[..shared.unwrap_or(0)];
    let file = open_instruction_file(lead)
        .filter(|_| matches!(kind, Some(Kind::System | Kind::User)) && cause != Cause::Rewind);
    let in_attribution = ends_in_attribution(lead);
    let cause = match file {
        _ if in_attribution && items[1].is_some_and(is_attribution) => Cause::Attribution,
        Some(_) => Cause::Instructions,
        None => cause,
    };
    let role = match kind {
        Some(Kind::User) => "user",
        Some(Kind::Assistant) => "assistant",
        Some(Kind::ToolResult) => "tool result",
        Some(Kind::System) => "system",
        _ => "other",
    };
    let place = if section == Section::System {
        format!("system block {index}")
    } else {
        format!("message {index} ({role})")
    };
    let place = place + &file.map(|name| format!(", in {name}")).unwrap_or_default();
    Finding { cause, section, index: Some(index), place: Some(place), excerpt, is_guess: false }
}

/// Their words where those differ, and else their JSON.
fn texts(items: [Option<&Item>; 2]) -> [String; 2] {
    let words = items.map(|item| item.map(Item::words).unwrap_or_default());
    let json = |item: &Item| plain(&markers::unmarked(item).json, DEPTH);
    if words[0] != words[1] { words } else { items.map(|item| item.map(json).unwrap_or_default()) }
}

/// Without white space or escapes, so that how each side was saved does not hide what changed.
fn plain(value: &Json, depth: u8) -> String {
    match (depth.checked_sub(1), value.text()) {
        (_, Some(text)) => format!("\"{text}\""),
        (Some(depth), _) if value.is_array() => {
            format!("[{}]", Vec::from_iter(value.elements().iter().map(|it| plain(it, depth))).join(","))
        }
        (Some(depth), _) if value.is_object() => {
            let member = |(key, value): (&Json, &Json)| format!("{}:{}", plain(key, 0), plain(value, depth));
            format!("{{{}}}", Vec::from_iter(value.object().members().map(member)).join(","))
        }
        _ => format!("{value:?}"),
    }
}

fn in_other_key_order(items: [Option<&Item>; 2]) -> bool {
    let [old, new] = items.map(|item| item.map(Item::digest_in_any_key_order));
    old == new
}
