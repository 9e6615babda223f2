//! The ledger against real files. This module holds what the scenarios share.

mod faults;
mod retention;
mod round_trip;

use rusqlite::Connection;
use tempfile::TempDir;

use super::*;

fn scratch() -> (TempDir, Home) {
    let dir = TempDir::new().unwrap();
    let home = Home::at(dir.path());
    (dir, home)
}

/// A row of `conversation` that started `second` seconds into 1970.
fn row(conversation: &str, second: i64) -> Row {
    let time = jiff::Timestamp::from_second(second).unwrap();
    Row { time, conversation: Some(conversation.into()), ..Row::default() }
}

fn write(home: &Home, rows: impl IntoIterator<Item = Row>) {
    let ledger = Ledger::open(home);
    rows.into_iter().for_each(|row| ledger.record(row));
}

fn stored(home: &Home, filter: &Filter) -> Result<Vec<Row>, LedgerError> {
    let mut rows = Vec::new();
    read(home, filter, |row| {
        rows.push(row);
        ControlFlow::Continue(())
    })?;
    Ok(rows)
}

fn ids(home: &Home) -> Vec<i64> {
    stored(home, &Filter::default()).unwrap().iter().map(|row| row.id).collect()
}

/// Another program that has run `sql` on the ledger.
fn outsider(home: &Home, sql: &str) -> Connection {
    let db = Connection::open(home.ledger_file()).unwrap();
    db.execute_batch(sql).unwrap();
    db
}
