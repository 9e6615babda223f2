use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::CellWidth;
use sidewire_api::{Answer, Aside, AskEvent, Session, Step, Tier, Usage};

use super::view::{Action, View};

fn screen(view: &mut View, width: u16, height: u16) -> Vec<String> {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| view.draw(frame)).unwrap();
    let row = |y| {
        let (mut row, mut x) = (String::new(), 0);
        while x < width {
            let symbol = terminal.backend().buffer()[(x, y)].symbol();
            row += symbol;
            x += symbol.cell_width().max(1);
        }
        row.trim_end().to_owned()
    };
    (0..height).map(row).collect()
}

fn press(view: &mut View, code: KeyCode) -> Option<Action> {
    view.handle(Event::Key(code.into()))
}

fn control(letter: char) -> Event {
    Event::Key(KeyEvent::new(KeyCode::Char(letter), KeyModifiers::CONTROL))
}

fn write(view: &mut View, text: &str) {
    text.chars().for_each(|typed| assert_eq!(press(view, KeyCode::Char(typed)), None));
}

fn text(text: &str) -> AskEvent {
    AskEvent::Text { text: text.into() }
}

fn step(subject: &str, error: Option<&str>) -> AskEvent {
    AskEvent::Tool(Step { name: "read".into(), subject: subject.into(), error: error.map(String::from) })
}

fn done() -> AskEvent {
    let answer = Answer {
        answer: String::new(),
        aside: "a1".into(),
        conversation: None,
        tier: Tier::Exact,
        reason: None,
        cacheable: Some(151_040),
        usage: Some(Usage { input: 3, cache_read: 151_040, cache_write: 212, output: 9 }),
        cost_usd: Some(0.04),
        subscription: None,
        stopped: false,
        cut: None,
        quick: false,
    };
    AskEvent::Done { answer }
}

fn ask(view: &mut View, question: &str) {
    write(view, question);
    assert_eq!(press(view, KeyCode::Enter), Some(Action::Ask { question: question.into(), refork: false }));
    view.asked(AskEvent::Question { aside: "a1".into(), text: question.into(), fork: None });
}

fn after(events: impl IntoIterator<Item = AskEvent>) -> View {
    let mut view = View::default();
    ask(&mut view, "why?");
    events.into_iter().for_each(|event| view.apply(event));
    view
}

#[test]
fn an_answer_is_shown_with_its_steps_and_cost() {
    let mut view =
        after([step("a.rs", None), step(".env", Some("secret")), text("Be**cau"), text("se**."), done()]);
    let rule = "─".repeat(76);
    let expected = [
        "aside a1 · exact · read 151,040 of 151,040 cacheable · wrote 212 · $0.04",
        &rule,
        "› why?",
        "",
        "→ read a.rs",
        "✗ read .env: secret",
        "",
        "Because.",
        &rule,
        "›  Follow up",
        "Esc leave  Enter follow up  ^Y copy  ^S send back  ^N new  Tab next",
    ];
    assert_eq!(screen(&mut view, 76, 11), expected);
}

#[test]
fn a_narrow_header_wraps_and_keeps_the_cost() {
    let rows = screen(&mut after([done()]), 30, 12);
    assert_eq!(
        rows[..3].join(" "),
        "aside a1 · exact · read 151,040 of 151,040 cacheable · wrote 212 · $0.04"
    );
}

#[test]
fn a_follow_up_moves_the_earlier_cost_under_its_answer() {
    let mut view = after([text("One."), done()]);
    screen(&mut view, 80, 14);
    ask(&mut view, "and?");
    view.apply(AskEvent::Waiting);
    let rows = screen(&mut view, 80, 14);
    assert_eq!(rows[0], "aside a1 · waiting for the agent's reply…");
    assert!(rows[6].starts_with("exact · read 151,040") && rows[8] == "› and?", "{rows:#?}");
}

#[test]
fn the_window_follows_the_reply_until_the_user_scrolls() {
    let mut view = after((1..=30).map(|number| text(&format!("line {number}\n"))));
    assert_eq!(screen(&mut view, 40, 10)[6], "line 30");
    press(&mut view, KeyCode::PageUp);
    view.apply(text("line 31\n"));
    let rows = screen(&mut view, 40, 10);
    assert!(rows[6] == "line 26" && rows[7].contains("↓ 5 more"), "{rows:#?}");
    press(&mut view, KeyCode::Home);
    assert_eq!(screen(&mut view, 40, 10)[2], "› why?");
    press(&mut view, KeyCode::End);
    view.apply(text("line 32\n"));
    assert_eq!(screen(&mut view, 40, 10)[6], "line 32");
}

#[test]
fn keys_act_on_the_aside_on_show() {
    let mut empty = View::default();
    assert_eq!(['c', 'y', 's'].map(|letter| empty.handle(control(letter))), [None, None, None]);
    assert_eq!(press(&mut empty, KeyCode::Enter), None);

    let mut view = after([text("So.")]);
    assert_eq!(view.handle(control('c')), Some(Action::Stop("a1".into())));
    view.apply(done());
    assert_eq!(view.handle(control('c')), None);
    assert_eq!(view.handle(control('s')), Some(Action::SendBack("a1".into(), None)));
    assert_eq!(
        view.handle(control('y')),
        Some(Action::Copy("## Question\n\n> why?\n\n## Answer\n\nSo.\n".into()))
    );
}

#[test]
fn a_draft_outlasts_a_busy_aside_a_refusal_and_a_failure() {
    let mut view = after([]);
    write(&mut view, "next");
    assert_eq!(press(&mut view, KeyCode::Enter), None);
    view.apply(AskEvent::Failed { message: "overloaded".into() });
    let again = Some(Action::Ask { question: "next".into(), refork: false });
    assert_eq!(press(&mut view, KeyCode::Enter), again);
    view.warn("refused");
    assert_eq!(press(&mut view, KeyCode::Enter), again);

    let mut failed = after([AskEvent::Failed { message: "overloaded".into() }]);
    assert_eq!(
        press(&mut failed, KeyCode::Enter),
        Some(Action::Ask { question: "why?".into(), refork: false })
    );
}

#[test]
fn a_paste_keeps_its_lines_and_asks_nothing() {
    let mut view = View::default();
    assert_eq!(view.handle(Event::Paste("one\r\ntwo\rthree\u{1b} four".into())), None);
    view.handle(control('w'));
    view.handle(control('a'));
    write(&mut view, "日本 ");
    assert_eq!(screen(&mut view, 20, 12)[8..11], ["› one", "  two", "  日本 three"]);
    assert_eq!(
        press(&mut view, KeyCode::Enter),
        Some(Action::Ask { question: "one\ntwo\n日本 three".into(), refork: false })
    );
}

#[test]
fn a_long_draft_wraps_and_comes_back_whole_in_a_wider_terminal() {
    let mut view = View::default();
    write(&mut view, "one two three four five");
    assert_eq!(screen(&mut view, 14, 12)[8..11], ["› one two", "  three four", "  five"]);
    screen(&mut view, 8, 4);
    assert_eq!(screen(&mut view, 14, 12)[8..11], ["› one two", "  three four", "  five"]);
}

#[test]
fn tab_goes_round_the_asides() {
    let listed = |id: &str| Aside { id: id.into(), questions: 2, ..Aside::default() };
    let neighbours = |view: &View| [true, false].map(|older| view.neighbour(older).unwrap_or_default());
    let mut view = after([done()]);
    assert_eq!(neighbours(&view), ["", ""]);
    view.asides = vec![listed("a1")];
    assert_eq!(neighbours(&view), ["", ""]);
    assert!(view.is_behind());
    view.asides = ["c3", "b2", "a1"].map(listed).into();
    assert_eq!(neighbours(&view), ["c3", "b2"]);
    view.clear();
    assert_eq!(neighbours(&view), ["c3", "a1"]);
}

fn awkward() -> impl Strategy<Value = String> {
    let pieces = "\u{1b}[2J,\u{9b},\u{202e},&#27;,\r,\n,\n\n,\t, ,漢,👩‍💻,\u{301},ｶﾞ,word,> ,- ,1. ,```,**,|a|b|\n|-|-|\n,|,[,](,),<b>";
    let pieces: Vec<_> = pieces.split(',').collect();
    prop::collection::vec(prop::sample::select(pieces), 0..30).prop_map(|pieces| pieces.concat())
}

fn input() -> impl Strategy<Value = Event> {
    use KeyCode::*;
    let keys =
        [Up, Down, Left, Right, Home, End, PageUp, PageDown, Backspace, Delete, Char('漢'), Char('\u{9b}')];
    let keys: Vec<_> =
        keys.map(|code| Event::Key(code.into())).into_iter().chain(('a'..='z').map(control)).collect();
    prop_oneof![4 => prop::sample::select(keys), 1 => awkward().prop_map(Event::Paste)]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_and_keys_at_any_size_draw_nothing_that_a_terminal_acts_on(
        words in awkward(),
        moments in prop::collection::vec((input(), 0..40u16, 0..14u16), 1..12),
    ) {
        let question = AskEvent::Question { aside: words.clone(), text: words.clone(), fork: None };
        let failure = AskEvent::Failed { message: words.clone() };
        let mut view = after([done(), question, text(&words), step(&words, Some(&words)), failure]);
        for (input, width, height) in moments {
            view.handle(input);
            view.warn(&words);
            let shown = screen(&mut view, width, height).concat();
            prop_assert!(!shown.contains(|c: char| c.is_control() || c == '\u{202e}'), "{shown:?}");
        }
    }
}

#[test]
fn thinking_is_folded_until_a_key_shows_it() {
    let mut view = after([AskEvent::Thinking { text: "Let me see.".into() }, text("So."), done()]);
    assert!(screen(&mut view, 80, 16).contains(&"▸ Thinking, 3 words (Ctrl+T)".into()));
    view.handle(control('t'));
    assert!(screen(&mut view, 80, 16).contains(&"▾ Let me see.".into()));
    assert!(matches!(view.handle(control('y')), Some(Action::Copy(text)) if !text.contains("see")));
}

#[test]
fn a_follow_up_can_fork_again_and_an_answer_can_be_edited_before_it_is_sent_back() {
    let AskEvent::Done { answer } = done() else { unreachable!() };
    let mut view = after([text("So."), AskEvent::Done { answer: Answer { answer: "So.".into(), ..answer } }]);
    let alt = |letter| Event::Key(KeyEvent::new(KeyCode::Char(letter), KeyModifiers::ALT));
    assert_eq!(view.handle(alt('s')), Some(Action::SendBack("a1".into(), Some("So.".into()))));
    view.handle(alt('e'));
    write(&mut view, " Or not.");
    assert_eq!(
        press(&mut view, KeyCode::Enter),
        Some(Action::SendBack("a1".into(), Some("So. Or not.".into())))
    );
    view.sent_back();
    view.handle(control('r'));
    write(&mut view, "and now?");
    assert_eq!(
        press(&mut view, KeyCode::Enter),
        Some(Action::Ask { question: "and now?".into(), refork: true })
    );
}

#[test]
fn the_switcher_takes_the_keys_and_leaves_the_draft() {
    let (mut view, session) =
        (View::default(), |id: &str| Session { conversation: id.into(), ..Session::default() });
    write(&mut view, "why?");
    view.offer(vec![session("one"), session("two")]);
    assert_eq!([KeyCode::Char('x'), KeyCode::Down].map(|key| press(&mut view, key)), [None, None]);
    assert_eq!(press(&mut view, KeyCode::Enter), Some(Action::Choose("two".into())));
    assert_eq!(
        press(&mut view, KeyCode::Enter),
        Some(Action::Ask { question: "why?".into(), refork: false })
    );
}
