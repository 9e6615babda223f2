//! The `PATH` that the system itself stores for new programs. Unix has none: shells build theirs from start-up files.

use std::io;

/// What a program that the user starts now would get.
pub fn whole() -> Option<String> {
    None
}

/// The user's part as it is stored, with its variables unexpanded. `None` if they have none.
pub fn users() -> io::Result<Option<String>> {
    Ok(None)
}

pub fn set_users(_: Option<&str>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
