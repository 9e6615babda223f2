//! Which files can be run, and where a shell would look for one.

use std::ffi::OsStr;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Whether a shell would take the word for a file's path, and not search for it.
pub fn is_path(word: &OsStr) -> bool {
    word.as_encoded_bytes().contains(&b'/')
}

pub fn is_program(file: &Path) -> bool {
    file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}

/// The programs of this name on `PATH`, in its order.
pub fn all_named(name: &OsStr) -> Vec<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    let files = std::env::split_paths(&folders).map(|folder| Path::new(".").join(folder).join(name));
    files.filter(|file| is_program(file)).collect()
}

/// For this user alone. It fails on a file system that is mounted without the right to execute.
pub fn make_executable(path: &Path) -> io::Result<()> {
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o700))?;
    Ok(rustix::fs::access(path, rustix::fs::Access::EXEC_OK)?)
}
