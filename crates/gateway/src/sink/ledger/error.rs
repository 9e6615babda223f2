//! Why the ledger cannot be used, and what the user can do about it.

use std::path::PathBuf;

use rusqlite::ErrorCode;
use sidewire_api::{Home, HomeError};

/// Its message names the file, the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("the ledger {} {fault}", path.display())]
pub struct LedgerError {
    path: PathBuf,
    fault: Fault,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("is locked by another program; close that program or end its transaction")]
    Locked,
    #[error("cannot grow because the disk is full; free some space")]
    Full,
    #[error("is damaged ({0}); move it and its -wal file aside, and sidewire starts a new one")]
    Damaged(String),
    #[error("was written by a newer sidewire (format {0}); upgrade, or move it and its -wal file aside")]
    Newer(i64),
    #[error("cannot be used ({0}); check its permissions and the free space on its disk")]
    Unusable(String),
}

impl Fault {
    pub fn at(self, home: &Home) -> LedgerError {
        LedgerError { path: home.ledger_file(), fault: self }
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Locked,
            Some(ErrorCode::DiskFull) => Self::Full,
            // Our statements are fixed, so a missing table or a value of the wrong type is the file's fault.
            None | Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) => {
                Self::Damaged(error.to_string())
            }
            Some(_) => Self::Unusable(error.to_string()),
        }
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::Unusable(error.to_string())
    }
}

impl From<HomeError> for Fault {
    fn from(error: HomeError) -> Self {
        Self::Unusable(error.to_string())
    }
}
