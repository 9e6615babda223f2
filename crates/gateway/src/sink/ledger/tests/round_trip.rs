use sidewire_api::{Finding, Miss, Quota, Usage, Window};

use super::*;

/// The row in `version_1.sql`.
fn full() -> Row {
    Row {
        id: 7,
        time: jiff::Timestamp::new(1_798_200_000, 123_456_789).unwrap(),
        conversation: Some("c0ffee".into()),
        purpose: "main".into(),
        agent: Some("pi".into()),
        directory: Some("/srv/café".into()),
        route: "anthropic".into(),
        api: Some("messages".into()),
        transport: "http".into(),
        model: Some("claude-opus-5-5".into()),
        status: Some(200),
        complete: true,
        error: Some("overloaded_error".into()),
        usage: Some(Usage { input: 1, cache_read: 2, cache_write: 3, output: 4 }),
        cost_usd: Some(0.25),
        sent_bytes: 5,
        duration_ms: 6,
        saved_usd: Some(0.5),
        miss: Some(Miss {
            finding: Finding {
                cause: "tools_added".into(),
                section: "tools".into(),
                index: Some(8),
                place: Some("tool 8 (grep)".into()),
                guess: true,
            },
            diagnosis: Some("tools_changed".into()),
            lost_tokens: 9,
            lost_usd: Some(0.75),
        }),
        ..Row::default()
    }
}

#[tokio::test]
async fn flushed_rows_can_be_read_beside_the_writer_in_order_of_their_start() {
    let (_dir, home) = scratch();
    let ledger = Ledger::open(&home);
    ledger.record(full());
    ledger.record(Row::default());
    ledger.flush().await;
    let expected = [Row { id: 2, ..Row::default() }, Row { id: 1, ..full() }];
    assert_eq!(stored(&home, &Filter::default()).unwrap(), expected);
    assert_eq!((check(&home).unwrap(), ledger.problem()), (2, None));
    // On Windows the last two get the access list of their folder.
    for name in &["ledger.sqlite", "ledger.sqlite-wal", "ledger.sqlite-shm"]
        [..if sidewire_os::IS_WINDOWS { 1 } else { 3 }]
    {
        assert!(sidewire_os::file::is_private(&home.state_file(name)).unwrap(), "{name}");
    }
}

#[test]
fn dropping_the_ledger_writes_the_queue_into_one_file() {
    let (dir, home) = scratch();
    write(&home, (0..1000).map(|second| row("a", second)));
    assert_eq!(dir.path().read_dir().unwrap().count(), 1);
    assert_eq!(check(&home).unwrap(), 1000);
}

#[test]
fn a_version_1_ledger_opens_and_grows() {
    let (_dir, home) = scratch();
    outsider(&home, include_str!("version_1.sql"));
    assert_eq!(stored(&home, &Filter::default()).unwrap(), [full()]);
    write(&home, [full()]);
    assert_eq!(stored(&home, &Filter::default()).unwrap(), [full(), Row { id: 8, ..full() }]);
}

#[test]
fn every_row_of_format_1_reads_the_same_before_and_after_the_migration() {
    let (_dir, home) = scratch();
    let more = "INSERT INTO requests (id, time_ns, purpose, route, transport, complete, cost_usd, sent_bytes, duration_ms)
        VALUES (9, 1, 'main', 'chatgpt', 'http', 1, 2.5, 0, 0), (12, 2, 'main', 'up', 'http', 0, 0.5, 0, 0),
        (13, 3, 'main', 'up', 'http', 0, NULL, 0, 0), (20, 4, 'main', 'up', 'http', 1, NULL, 0, 0);
        DELETE FROM requests WHERE id = 20";
    outsider(&home, &format!("{}{more}", include_str!("version_1.sql")));
    let format =
        || outsider(&home, "").pragma_query_value(None, "user_version", |row| row.get::<_, u8>(0)).unwrap();
    let (before, sums) =
        (stored(&home, &Filter::default()).unwrap(), report(&home, &Query::default()).unwrap());
    let marks: Vec<_> =
        before.iter().map(|row| (row.id, row.subscription.as_deref(), row.estimated)).collect();
    assert_eq!(marks, [(9, Some("ChatGPT"), false), (12, None, true), (13, None, false), (7, None, false)]);
    assert_eq!((format(), restore(&home).unwrap().0.len(), sums.billed.total.cost_usd), (1, 0, 0.25));

    let window = Window { name: "5h".into(), minutes: 300, used: 0.25, resets: None };
    let quota =
        Quota { subscription: "Claude".into(), account: None, observed: full().time, windows: vec![window] };
    let text = |text: &str| Some(text.to_owned());
    let (session, provider, requested_model, subscription) =
        (text("s"), text("xai"), text("m"), text("Claude"));
    let new = Row {
        id: 21,
        session,
        provider,
        requested_model,
        subscription,
        estimated: true,
        quota: Some(quota.clone()),
        ..full()
    };
    write(&home, [new.clone()]);
    assert_eq!(stored(&home, &Filter::default()).unwrap(), [before, vec![new]].concat());
    assert_eq!((format(), check(&home).unwrap(), last_quotas(&home).unwrap()), (2, 5, vec![quota]));
}

#[test]
fn an_unpriced_row_of_format_1_gets_an_estimate_at_a_provider_and_a_priced_one_keeps_its_cost() {
    let (_dir, home) = scratch();
    outsider(&home, include_str!("version_1.sql"));
    assert_eq!(reprice(&home, &Default::default()).unwrap(), 0);
    outsider(&home, "INSERT INTO requests (time_ns, purpose, route, transport, complete, sent_bytes, duration_ms, model,
        input, cache_read, cache_write, output) VALUES (1, 'main', 'anthropic', 'http', 1, 0, 0, 'claude-opus-5-6', 1000000, 0, 0, 0),
        (2, 'main', 'local', 'http', 1, 0, 0, 'claude-opus-5-6', 1000000, 0, 0, 0)");
    assert_eq!([(); 2].map(|()| reprice(&home, &Default::default()).unwrap()), [1, 0]);
    let rows = stored(&home, &Filter::default()).unwrap();
    assert_eq!(
        (rows[0].cost_usd, rows[0].estimated, rows[1].cost_usd, &rows[2]),
        (Some(4.0), true, None, &full())
    );
}

#[test]
fn reading_a_missing_ledger_finds_nothing_and_creates_nothing() {
    let (dir, home) = scratch();
    assert_eq!((ids(&home), check(&home).unwrap()), (vec![], 0));
    assert_eq!(dir.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_filter_takes_a_literal_prefix_and_then_the_newest_rows() {
    let (_dir, home) = scratch();
    write(&home, [row("ab", 4), row("ac", 1), row("ba", 5), row("ab", 2), row("a%", 0)]);
    let found = |prefix: Option<&str>, last| -> Vec<i64> {
        let filter = Filter { conversation_prefix: prefix.map(Into::into), last, ..Filter::default() };
        stored(&home, &filter).unwrap().iter().map(|row| row.id).collect()
    };
    assert_eq!(found(Some("a"), None), [5, 2, 4, 1]);
    assert_eq!(found(Some("a"), Some(2)), [4, 1]);
    assert_eq!(found(Some("a%"), None), [5]);
    assert_eq!(found(Some(" AB "), None), [4, 1]);
    assert_eq!(found(None, Some(1)), [3]);
    assert!(found(None, Some(0)).is_empty());
}

#[test]
fn a_reader_can_stop_early() {
    let (_dir, home) = scratch();
    write(&home, [row("a", 1), row("a", 2)]);
    let mut seen = 0;
    let stop = |_| {
        seen += 1;
        ControlFlow::Break(())
    };
    read(&home, &Filter::default(), stop).unwrap();
    assert_eq!(seen, 1);
}

#[test]
fn outsized_values_are_clamped_rather_than_refused() {
    let (_dir, home) = scratch();
    write(&home, [Row { sent_bytes: u64::MAX, model: Some("€".repeat(1000)), ..full() }]);
    let expected = Row { id: 1, sent_bytes: i64::MAX as u64, model: Some("€".repeat(341)), ..full() };
    assert_eq!(stored(&home, &Filter::default()).unwrap(), [expected]);
}
