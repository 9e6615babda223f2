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

/// The file that a shell would try for this path, if there is one.
pub fn at(path: &Path) -> Option<PathBuf> {
    path.exists().then(|| path.into())
}

/// Whether this is the file of a program that is typed as `name`.
pub fn is_named(file: &Path, name: &str) -> bool {
    file.ends_with(name)
}

/// Whether a shell runs it although it has no `#!` line.
pub fn is_batch_file(_: &Path) -> bool {
    false
}

/// The file that a package manager has put this one on `PATH` for.
pub fn original(file: &Path) -> io::Result<PathBuf> {
    file.canonicalize()
}

/// The programs of this name on `PATH`, in its order.
pub fn all_named(name: &OsStr) -> Vec<PathBuf> {
    all_among(&std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into()), name)
}

/// The same for another value of `PATH`.
pub fn all_among(folders: &OsStr, name: &OsStr) -> Vec<PathBuf> {
    let files = std::env::split_paths(folders).map(|folder| Path::new(".").join(folder).join(name));
    files.filter(|file| is_program(file)).collect()
}

/// For this user alone. It fails on a file system that is mounted without the right to execute.
pub fn make_executable(path: &Path) -> io::Result<()> {
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o700))?;
    Ok(rustix::fs::access(path, rustix::fs::Access::EXEC_OK)?)
}

/// A word for the file that means the same in each of the system's shells with no quotes, if there is one.
pub fn plain_word(file: &Path) -> Option<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-".contains(c);
    file.to_str().filter(|word| word.chars().all(is_plain)).map(str::to_owned)
}

/// Removes the file, also if it is a program that is running.
pub fn remove(file: &Path) -> io::Result<()> {
    std::fs::remove_file(file)
}
