use super::*;

const DAY: u64 = 86_400;

fn aged(days: u64) -> Row {
    row("a", jiff::Timestamp::now().as_second() - (days * DAY) as i64)
}

#[tokio::test]
async fn only_rows_older_than_the_retention_go_and_their_ids_are_not_reused() {
    let (_dir, home) = scratch();
    write(&home, [aged(89), aged(91)]);
    let ledger = Ledger::open(&home);
    for (retention, kept) in [
        (None, vec![2, 1]),
        (Some(Duration::MAX), vec![2, 1]),
        (Some(Duration::from_secs(90 * DAY)), vec![1]),
    ] {
        ledger.set_retention(retention);
        ledger.flush().await;
        assert_eq!(ids(&home), kept);
    }
    ledger.record(aged(0));
    drop(ledger);
    assert_eq!(ids(&home), [1, 3]);
}

#[tokio::test]
async fn pruning_goes_on_until_every_old_row_is_gone() {
    let (_dir, home) = scratch();
    write(&home, vec![aged(2); writer::PRUNE_STEP + 1]);
    let ledger = Ledger::open(&home);
    ledger.set_retention(None);
    ledger.set_retention(Some(Duration::from_secs(DAY)));
    ledger.flush().await;
    ledger.flush().await;
    assert_eq!(check(&home).unwrap(), 0);
}

/// The ages in days of the rows that a gateway keeps, if it starts with a retention of 30 days.
async fn kept(ages: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let (_dir, home) = scratch();
    // An hour more, so that no row is on a boundary.
    let older = |days| Row { time: aged(days).time - Duration::from_hours(1), ..aged(days) };
    write(&home, ages.into_iter().map(older));
    let ledger = Ledger::open(&home);
    // Neither a reload of the same settings is an order, nor their return after the file was away.
    let month = Some(Duration::from_secs(30 * DAY));
    [month, month, None, month].into_iter().for_each(|retention| ledger.set_retention(retention));
    ledger.flush().await;
    let age = |row: &Row| jiff::Timestamp::now().duration_since(row.time).as_secs() as u64 / DAY;
    stored(&home, &Filter::default()).unwrap().iter().rev().map(age).collect()
}

#[tokio::test]
async fn a_ledger_in_steady_use_keeps_its_retention() {
    assert_eq!(kept((0..30).chain(31..40)).await, Vec::from_iter(0..30));
}

#[tokio::test]
async fn a_clock_that_jumps_ahead_costs_a_week_at_most_even_when_rows_are_written_by_it() {
    for jump in [20, 31, 3650] {
        let before = || (0..23).map(|age| age + jump);
        assert_eq!(kept(before()).await, Vec::from_iter(before()));
        assert_eq!(kept((0..6).chain(before())).await, Vec::from_iter((0..6).chain(before())));
    }
}
