//! A program is known by its extension, which is left out when it is typed. The working directory is never searched.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use windows_sys::Win32::Storage::FileSystem::GetShortPathNameW;

use super::handle::{text, wide};

/// Those that need no other program to be named, in the order of the usual `PATHEXT`.
const EXTENSIONS: [&str; 4] = ["com", "exe", "bat", "cmd"];

pub fn is_path(word: &OsStr) -> bool {
    word.as_encoded_bytes().iter().any(|byte| br"/\:".contains(byte))
}

fn has_extension(file: &Path, among: &[&str]) -> bool {
    file.extension().is_some_and(|own| among.iter().any(|it| own.eq_ignore_ascii_case(it)))
}

pub fn is_program(file: &Path) -> bool {
    has_extension(file, &EXTENSIONS) && file.is_file()
}

/// npm's scripts for Git Bash and PowerShell have a batch file beside them.
pub fn at(path: &Path) -> Option<PathBuf> {
    let bare = if has_extension(path, &["ps1"]) { path.with_extension("") } else { path.into() };
    let order = std::env::var("PATHEXT").unwrap_or_default().to_lowercase();
    let mut extensions = EXTENSIONS;
    extensions.sort_by_key(|it| order.find(&format!(".{it}")).unwrap_or(usize::MAX));
    let completed = extensions.map(|extension| bare.with_added_extension(extension));
    [path.into()].into_iter().chain(completed).find(|file| is_program(file))
}

pub fn is_named(file: &Path, name: &str) -> bool {
    let own = if has_extension(file, &EXTENSIONS) { file.file_stem() } else { file.file_name() };
    own.is_some_and(|own| own.eq_ignore_ascii_case(name))
}

pub fn is_batch_file(file: &Path) -> bool {
    has_extension(file, &["bat", "cmd"])
}

pub fn original(file: &Path) -> io::Result<PathBuf> {
    super::file::real(&super::npm::Shim::read(file).map_or_else(|| file.into(), |shim| shim.target))
}

pub fn all_named(name: &OsStr) -> Vec<PathBuf> {
    all_among(&std::env::var_os("PATH").unwrap_or_default(), name)
}

pub fn all_among(folders: &OsStr, name: &OsStr) -> Vec<PathBuf> {
    // The list often ends in a semicolon, which names no folder.
    let folders = std::env::split_paths(folders).filter(|folder| !folder.as_os_str().is_empty());
    folders.filter_map(|folder| at(&folder.join(name))).collect()
}

/// Its name is all that it needs.
pub fn make_executable(path: &Path) -> io::Result<()> {
    path.metadata().map(drop)
}

/// Git Bash, PowerShell and `cmd` each quote in their own way. Most drives keep a short name without spaces.
pub fn plain_word(file: &Path) -> Option<String> {
    let is_plain = |word: &String| word.chars().all(|c| c.is_alphanumeric() || r"\/:._-~".contains(c));
    let short = || {
        let long = wide(file.parent()?);
        // SAFETY: the path ends in a zero, and `text` gives a buffer of that length.
        let folder = text(|buffer, length| unsafe { GetShortPathNameW(long.as_ptr(), buffer, length) })?;
        Some(format!("{folder}/{}", file.file_name()?.to_str()?))
    };
    let word = file.to_str().map(str::to_owned).filter(is_plain).or_else(short).filter(is_plain)?;
    Some(word.replace('\\', "/"))
}

/// One that is running cannot be deleted, but it can be moved among the temporary files.
pub fn remove(file: &Path) -> io::Result<()> {
    std::fs::remove_file(file).or_else(|error| {
        let folder = tempfile::Builder::new().prefix("sidewire-").tempdir()?;
        std::fs::rename(file, folder.path().join("removed")).map_err(|_| error)
    })
}
