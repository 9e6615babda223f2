//! An excerpt is cut between characters, wherever two texts differ.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;
use sidewire_core::dialect::Api;
use sidewire_core::feature::miss::difference::compare;
use sidewire_core::feature::miss::excerpt::Excerpt;

use crate::wire::{request, seeded};

/// Neighbours share their first or their last bytes.
const PIECES: [&str; 12] = [
    "a",
    " ",
    "\n",
    "é",
    "è",
    "ũ",
    "日",
    "旦",
    "👩",
    "👨",
    "\u{301}",
    "averylongwordofmorethanfortylettersinalloneword",
];

fn text() -> impl Strategy<Value = String> {
    prop_oneof![0..3usize, 0..90usize]
        .prop_flat_map(|length| vec(select(&PIECES[..]), length))
        .prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn each_side_of_an_excerpt_is_a_run_of_its_text(start in text(), old in text(), new in text(), end in text()) {
        let texts = [old, new].map(|middle| format!("{start}{middle}{end}."));
        let [before, after] = texts.each_ref().map(|text| request(Api::Messages, json!({"system": text, "messages": []})));
        let excerpt = compare(&before, &after).and_then(|finding| finding.excerpt);
        prop_assert_eq!(excerpt.is_some(), texts[0] != texts[1]);
        if let Some(Excerpt { lead, removed, added, trail }) = excerpt {
            prop_assert!(removed != added);
            for (text, changed) in texts.iter().zip([removed, added]) {
                let shown = format!("{lead}{changed}{trail}");
                prop_assert!(shown.len() <= 250);
                prop_assert!(shown.split('…').all(|run| text.contains(run)), "{shown:?} is not of {text:?}");
            }
        }
    }
}
