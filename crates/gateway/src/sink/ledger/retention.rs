//! Which rows are old enough to go, given a clock that may be wrong.
//!
//! After a jump into the future every row looks old, and so does the gap before the rows written since. A clock is
//! therefore believed only as far as the ledger has been in use by it for a while.

use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, Result};

use super::rows;

/// How long a wrong clock may last without costing more than this much history.
const DOUBT: Duration = Duration::from_hours(7 * 24);

/// Rows that started before this time go. In steady use it is `retention` ago.
pub(super) fn cutoff(db: &Connection, now: Timestamp, retention: Duration) -> Result<Option<Timestamp>> {
    let doubt = DOUBT.min(retention / 2);
    let Ok(settled) = now.checked_sub(doubt) else { return Ok(None) };
    // A retention that reaches back before the calendar begins keeps everything.
    Ok(rows::last_before(db, settled)?.and_then(|used| used.checked_sub(retention - doubt).ok()))
}
