//! The messages that a checkpoint keeps in plain words, because an opaque entry may lose what was said only once.

use super::TAG;
use crate::dialect::compacting::Restate;
use crate::dialect::request::{Kind, Request};
use crate::wire::json::Json;

const BYTES_PER_TOKEN: usize = 4;
const TOTAL: usize = 64_000 * BYTES_PER_TOKEN;
const EACH_ANSWER: usize = 3_000 * BYTES_PER_TOKEN;
/// What a message costs besides its words.
const FRAME: usize = 16;
/// A shorter piece of a message says nothing.
const SHORTEST_CUT: usize = 200;
const GAP: &str = "\n[…]\n";

/// The newest answers and user messages that fit, in their order. They take at most a quarter of the window and half
/// of the span, so that compaction always frees room; answers take at most three eighths of that.
pub fn messages(span: &Request, window: u64, restate: Restate) -> Vec<Json> {
    let dialogue = span.history.iter().filter(|item| item.kind.is_dialogue());
    let size: usize = dialogue.map(|item| item.json.bytes().len()).sum();
    let quarter = usize::try_from(window / 4).unwrap_or(TOTAL).saturating_mul(BYTES_PER_TOKEN);
    let total = TOTAL.min(quarter).min(size / 2);
    let mut kept = Vec::new();
    let mut take = |kind: Kind, budget: usize, each: usize| {
        let mut left = budget;
        let newest_first = span.history.iter().enumerate().rev().filter(|(_, item)| item.kind == kind);
        // Portable history is rebuilt from the host's log, and is never stored.
        for (at, item) in newest_first.filter(|(_, item)| kind != Kind::User || !item.mentions(TAG)) {
            let text = item.text();
            if text.trim().is_empty() {
                continue;
            }
            let Some(text) = shortened(text, left.saturating_sub(FRAME).min(each)) else { break };
            left -= text.len() + FRAME;
            kept.push((at, restate(item, &text)));
        }
        budget - left
    };
    let answers = take(Kind::Assistant, total / 8 * 3, EACH_ANSWER);
    take(Kind::User, total - answers, usize::MAX);
    kept.sort_by_key(|(at, _)| *at);
    kept.into_iter().map(|(_, json)| json).collect()
}

/// `text`, or its start and end, in at most `limit` bytes.
fn shortened(text: String, limit: usize) -> Option<String> {
    if text.len() <= limit {
        return Some(text);
    }
    let half = (limit >= SHORTEST_CUT).then(|| (limit - GAP.len()) / 2)?;
    Some(
        [&text[..text.floor_char_boundary(half)], &text[text.ceil_char_boundary(text.len() - half)..]]
            .join(GAP),
    )
}
