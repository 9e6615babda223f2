//! Opening, migrating and closing the database file.
//!
//! Nothing is written before the file's version has been read and accepted. That includes the checkpoint which
//! SQLite would run on closing, so only [`Store::close`] allows one.

use std::time::Duration;

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
use rusqlite::{Connection, OpenFlags, TransactionBehavior};
use sidewire_api::Home;
use sidewire_os::file::Identity;

use super::error::{Fault, LedgerError};

/// `user_version` counts how many of these have run. Append only: a released migration never changes.
const MIGRATIONS: &[&str] =
    &[include_str!("migrations/001_requests.sql"), include_str!("migrations/002_pricing_quota.sql")];
/// For each format but the newest, what lets a reader treat it as the newest.
const VIEWS: [&str; MIGRATIONS.len() - 1] = [include_str!("migrations/read_format_1.sql")];
/// The writer keeps its rows and tries again.
const WRITER_WAIT: Duration = Duration::from_secs(1);
/// A gateway shuts readers out while it creates or closes the file, which takes seconds on a slow disk.
const READER_WAIT: Duration = Duration::from_secs(15);

/// The writer's connection to a ledger of the current version.
pub(super) struct Store {
    db: Connection,
    file: Identity,
}

impl Store {
    pub fn open(home: &Home) -> Result<Self, Fault> {
        let path = home.ledger_file();
        // SQLite gives -wal and -shm the mode of this file. An existing one is not opened here, because closing
        // any descriptor of a file releases all of the process's locks on it.
        if !path.try_exists()? {
            home.open_private(&path.file_name().unwrap_or_default().to_string_lossy())?;
        }
        let mut store = Self { file: Identity::of(&path)?, db: connect(home, WRITER_WAIT)? };
        let outdated = is_outdated(&store.db)?;
        // NORMAL survives a killed process. A power cut may cost the last rows, but not the file.
        store.db.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
             PRAGMA cache_size = -256; PRAGMA journal_size_limit = 4194304;",
        )?;
        if outdated {
            store.write(|_| Ok(()))?;
        }
        Ok(store)
    }

    /// False once the user has moved or deleted the file.
    pub fn is_in_place(&self, home: &Home) -> bool {
        Identity::of(&home.ledger_file()).is_ok_and(|file| file == self.file)
    }

    /// Runs `change` in one transaction, after any migrations that are due.
    pub fn write<T>(&mut self, change: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, Fault> {
        let transaction = self.db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for (number, migration) in (1i64..).zip(MIGRATIONS).skip(version(&transaction)?) {
            transaction.execute_batch(migration)?;
            transaction.pragma_update(None, "user_version", number)?;
        }
        let outcome = change(&transaction)?;
        transaction.commit()?;
        Ok(outcome)
    }

    /// Folds the write-ahead log into the file, which is then complete by itself.
    pub fn close(self) {
        if version(&self.db).is_ok() {
            let _ = self.db.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false);
        }
    }
}

/// Runs `query` without changing the ledger. One that does not exist yet gives the default value.
pub(super) fn inspect<T: Default>(
    home: &Home,
    query: impl FnOnce(&Connection) -> Result<T, Fault>,
) -> Result<T, LedgerError> {
    inspect_within(home, READER_WAIT, query)
}

/// As [`inspect`], for a reader that cannot wait as long for a lock.
pub(super) fn inspect_within<T: Default>(
    home: &Home,
    lock_wait: Duration,
    query: impl FnOnce(&Connection) -> Result<T, Fault>,
) -> Result<T, LedgerError> {
    let attempt = || {
        if !home.ledger_file().try_exists()? {
            return Ok(T::default());
        }
        let db = connect(home, lock_wait)?;
        // One snapshot, so that a migration meanwhile changes nothing.
        db.execute_batch("BEGIN")?;
        let Some(format) = version(&db)?.checked_sub(1) else { return Ok(T::default()) };
        db.execute_batch(VIEWS.get(format).unwrap_or(&""))?;
        query(&db)
    };
    attempt().map_err(|fault: Fault| fault.at(home))
}

/// Whether a writer would have to migrate it first.
pub(super) fn is_outdated(db: &Connection) -> Result<bool, Fault> {
    Ok(version(db)? < MIGRATIONS.len())
}

/// Readers ask for write access too: the first to come after a crash has to recover the journal.
fn connect(home: &Home, lock_wait: Duration) -> Result<Connection, Fault> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let db = Connection::open_with_flags(home.ledger_file(), flags)?;
    db.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    db.busy_timeout(lock_wait)?;
    Ok(db)
}

fn version(db: &Connection) -> Result<usize, Fault> {
    let query = "SELECT user_version, EXISTS (SELECT 1 FROM sqlite_schema) FROM pragma_user_version";
    let (stored, has_tables): (i64, bool) =
        db.prepare_cached(query)?.query_row([], |row| Ok((row.get(0)?, row.get(1)?)))?;
    match usize::try_from(stored) {
        Ok(version) if version > MIGRATIONS.len() => Err(Fault::Newer(stored)),
        Ok(version) if version > 0 || !has_tables => Ok(version),
        _ => Err(Fault::Damaged("it is another program's database".into())),
    }
}
