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
    ledger.set_retention(Some(Duration::from_secs(DAY)));
    ledger.flush().await;
    ledger.flush().await;
    assert_eq!(check(&home).unwrap(), 0);
}
