use ratatui::style::Modifier;

use super::render;
use crate::wrap::cells;

fn text(markdown: &str, width: usize) -> String {
    let rows: Vec<_> =
        render(markdown, width).iter().map(|row| row.to_string().trim_end().to_owned()).collect();
    rows.join("\n")
}

const DOCUMENT: &str = "# Plan\n\nUse **bold** and `code` 日本語 👩‍💻.\n\n9. one\n   - inner item that wraps\n10. two\n\n\
    > quoted\n>\n> twice\n\n```rust\nfn f() {\n\tg();\n\n}\n```\n\n---\n\n| a | b |\n|---|--:|\n| 漢字 | 1 |\n| x | 200 |\n";

#[test]
fn blocks_keep_their_shape() {
    let expected = "Plan\n\nUse bold and code 日本語\n👩‍💻.\n\n9. one\n   • inner item that\n     wraps\n10. two\n\n\
        │ quoted\n│\n│ twice\n\n  fn f() {\n      g();\n\n  }\n\n────────────────────────\n\n\
        a    │   b\n─────┼────\n漢字 │   1\nx    │ 200";
    assert_eq!(text(DOCUMENT, 24), expected);
}

#[test]
fn emphasis_nests_and_ends() {
    let rows = render("a **b *c*** d", 20);
    let styled: Vec<_> =
        rows[0].spans[1..].iter().map(|span| (&*span.content, span.style.add_modifier)).collect();
    let (none, bold) = (Modifier::empty(), Modifier::BOLD);
    assert_eq!(styled, [("a ", none), ("b ", bold), ("c", bold | Modifier::ITALIC), (" d", none)]);
}

#[test]
fn addresses_and_angle_brackets_are_shown() {
    assert_eq!(
        text("[docs](http://a.test) <http://b.test> Vec<T>", 80),
        "docs (http://a.test) http://b.test Vec<T>"
    );
}

#[test]
fn a_table_wraps_its_cells_and_then_becomes_records() {
    let table = "| key | meaning |\n|-|-|\n| a | the first of the letters |\n| b | next |";
    assert_eq!(
        text(table, 20),
        "key │ meaning\n────┼───────────────\na   │ the first of\n    │ the letters\nb   │ next"
    );
    assert_eq!(text(table, 16), "key: a\nmeaning: the\nfirst of the\nletters\n\nkey: b\nmeaning: next");
}

#[test]
fn a_control_character_does_not_come_back_as_an_entity() {
    assert_eq!(text("a\u{1b}b&#27;c&#x9b;d&#x202e;e [f](g&#7;h)", 80), "abcde f (gh)");
}

#[test]
fn every_prefix_fits_every_width() {
    for (end, _) in DOCUMENT.char_indices() {
        for width in [4, 5, 9, 17, 40] {
            assert!(
                render(&DOCUMENT[..end], width).iter().all(|row| cells(row) <= width),
                "{end} at {width}"
            );
        }
    }
}

#[test]
fn narrow_rows_and_deep_nesting_lose_no_text() {
    let words = "averyveryverylongword 日本語のテキスト ｶﾞｷﾞ e\u{301} end";
    for width in 0..30 {
        let shown = text(&format!("{} {words}", ">".repeat(500)), width);
        assert_eq!(shown.replace(['│', ' ', '\n'], ""), words.replace(' ', ""), "at {width}");
    }
}
