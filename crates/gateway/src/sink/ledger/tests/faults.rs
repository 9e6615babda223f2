use std::fs;

use super::*;

#[track_caller]
fn assert_problem(ledger: &Ledger, words: &str) {
    let problem = ledger.problem();
    assert!(problem.as_ref().is_some_and(|problem| problem.contains(words)), "{problem:?}");
}

/// Writer and readers all report `words`, and the file's bytes stay as they are.
async fn assert_refused(home: &Home, words: &str) {
    let before = fs::read(home.ledger_file()).unwrap();
    let ledger = Ledger::open(home);
    ledger.record(row("a", 1));
    ledger.flush().await;
    assert_problem(&ledger, words);
    drop(ledger);
    assert!(check(home).unwrap_err().to_string().contains(words));
    assert!(stored(home, &Filter::default()).unwrap_err().to_string().contains(words));
    assert!(fs::read(home.ledger_file()).unwrap() == before, "the file was changed");
}

#[tokio::test]
async fn rows_wait_while_the_ledger_is_locked_and_the_overflow_is_counted() {
    let (_dir, home) = scratch();
    write(&home, []);
    let lock = outsider(&home, "BEGIN IMMEDIATE");
    let ledger = Ledger::open(&home);
    (0..CAPACITY + 3).for_each(|_| ledger.record(row("a", 1)));
    ledger.flush().await;
    assert_problem(&ledger, "locked by another program");
    assert_eq!(check(&home).unwrap(), 0);

    drop(lock);
    ledger.flush().await;
    assert_eq!(check(&home).unwrap(), CAPACITY as u64);
    assert_problem(&ledger, "dropped 3 of its rows");
}

#[test]
fn a_reader_outwaits_the_lock_that_a_starting_gateway_holds_on_a_slow_disk() {
    let (_dir, home) = scratch();
    write(&home, [row("a", 1)]);
    let lock = outsider(&home, "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE");
    let reader = std::thread::spawn(move || check(&home));
    std::thread::sleep(std::time::Duration::from_millis(1500));
    drop(lock);
    assert_eq!(reader.join().unwrap().unwrap(), 1);
}

#[tokio::test]
async fn a_file_that_is_no_database_is_left_untouched() {
    let (_dir, home) = scratch();
    fs::write(home.ledger_file(), "not a database\n".repeat(100)).unwrap();
    assert_refused(&home, "is damaged").await;
}

#[tokio::test]
async fn a_ledger_with_overwritten_pages_is_left_untouched() {
    let (_dir, home) = scratch();
    write(&home, (0..500).map(|second| row("a", second)));
    let mut bytes = fs::read(home.ledger_file()).unwrap();
    bytes[4096..].fill(0xAA);
    fs::write(home.ledger_file(), bytes).unwrap();
    assert_refused(&home, "is damaged").await;
}

#[tokio::test]
async fn another_programs_database_is_left_untouched() {
    let (_dir, home) = scratch();
    outsider(&home, "CREATE TABLE notes (text)");
    assert_refused(&home, "another program's database").await;
}

#[tokio::test]
async fn a_newer_ledger_is_left_untouched_even_with_a_log_to_fold_in() {
    let (_dir, home) = scratch();
    write(&home, [row("a", 1)]);
    let newer = outsider(&home, "PRAGMA user_version = 99");
    newer.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
    drop(newer);
    assert_refused(&home, "newer sidewire (format 99)").await;
}

#[tokio::test]
async fn waiting_rows_go_to_a_new_ledger_once_the_damaged_one_is_moved_aside() {
    let (_dir, home) = scratch();
    fs::write(home.ledger_file(), [0xAA; 4096]).unwrap();
    let ledger = Ledger::open(&home);
    ledger.record(row("a", 1));
    ledger.flush().await;
    fs::rename(home.ledger_file(), home.state_file("damaged")).unwrap();
    ledger.flush().await;
    assert_eq!((ids(&home), ledger.problem()), (vec![1], None));
}

#[tokio::test]
#[cfg_attr(windows, ignore = "an open file cannot be deleted")]
async fn a_ledger_deleted_under_the_writer_is_begun_again() {
    let (_dir, home) = scratch();
    let ledger = Ledger::open(&home);
    ledger.record(row("before", 1));
    ledger.flush().await;
    fs::remove_file(home.ledger_file()).unwrap();
    ledger.record(row("after", 2));
    ledger.flush().await;
    assert_eq!(stored(&home, &Filter::default()).unwrap(), [Row { id: 1, ..row("after", 2) }]);
}

#[tokio::test]
async fn a_home_that_cannot_be_made_is_reported() {
    let (dir, _) = scratch();
    fs::write(dir.path().join("file"), "").unwrap();
    let ledger = Ledger::open(&Home::at(dir.path().join("file/home")));
    ledger.flush().await;
    assert_problem(&ledger, if sidewire_os::IS_WINDOWS { "(os error 3)" } else { "Not a directory" });
}

#[test]
fn a_batch_that_does_not_fit_is_reported_as_a_full_disk_and_leaves_no_part_behind() {
    let (_dir, home) = scratch();
    let refused = store::Store::open(&home).unwrap().write(|db| {
        db.execute_batch("PRAGMA max_page_count = 6")?;
        rows::insert(db, &Vec::from_iter((0..2000).map(|_| row("a", 1).into())))
    });
    assert!(refused.unwrap_err().to_string().contains("the disk is full"));
    assert_eq!(check(&home).unwrap(), 0);
}
