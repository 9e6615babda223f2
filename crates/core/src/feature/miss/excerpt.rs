//! The part of two texts that differs, with a little of what surrounds it.

const CONTEXT: usize = 40;
const CHANGE: usize = 160;

/// It holds prompt text, so it stays in memory.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Excerpt {
    pub lead: String,
    pub removed: String,
    pub added: String,
    pub trail: String,
}

impl Excerpt {
    /// Also gives how many bytes the two share at their start. `None` if they are equal.
    pub(super) fn of(old: &str, new: &str) -> Option<(Self, usize)> {
        let same = |a: &str, b: &str| a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
        let is_word = |c: char| c.is_ascii_alphanumeric();
        let shared = old.floor_char_boundary(same(old, new));
        // A change is shown as whole words, unless they are very long.
        let start = old[..shared].trim_end_matches(is_word).len().max(shared.saturating_sub(CONTEXT));
        let (old_rest, new_rest) = (&old[start..], &new[start..]);
        let tail =
            old[shared..].bytes().rev().zip(new[shared..].bytes().rev()).take_while(|(a, b)| a == b).count();
        let trail = &old_rest[old_rest.ceil_char_boundary(old_rest.len() - tail)..];
        let trail = &trail[(trail.len() - trail.trim_start_matches(is_word).len()).min(CONTEXT)..];
        let changed = |rest: &str| head(&rest[..rest.len() - trail.len()], CHANGE);
        let from = old.ceil_char_boundary(start.saturating_sub(CONTEXT));
        let lead = format!("{}{}", if from > 0 { "…" } else { "" }, &old[from..start]);
        (old != new).then(|| {
            (
                Self {
                    lead,
                    removed: changed(old_rest),
                    added: changed(new_rest),
                    trail: head(trail, CONTEXT),
                },
                shared,
            )
        })
    }
}

fn head(text: &str, bytes: usize) -> String {
    format!("{}{}", &text[..text.floor_char_boundary(bytes)], if text.len() > bytes { "…" } else { "" })
}
