//! Files that are private to the user, and what tells one file or version from another.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptionsExt as _};
use rustix::fs::{FileType, OFlags};
use tempfile::NamedTempFile;

/// Those of its parents that are missing become private too.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Opens a file for appending. If it is new, it is private.
pub fn open_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().create(true).append(true).mode(0o600).open(path)
}

/// Whether no other user can open it, apart from the system's administrators.
pub fn is_private(path: &Path) -> io::Result<bool> {
    Ok(fs::metadata(path)?.mode() & 0o077 == 0)
}

/// Opens for reading, and returns at once even if the path names a FIFO.
pub fn open_without_waiting(folder: &Dir, path: &Path) -> io::Result<cap_std::fs::File> {
    let mut options = cap_std::fs::OpenOptions::new();
    folder.open_with(path, options.read(true).custom_flags(OFlags::NONBLOCK.bits().cast_signed()))
}

/// The terminal, for a process whose standard input is something else.
pub fn terminal() -> io::Result<File> {
    OpenOptions::new().read(true).write(true).open("/dev/tty")
}

pub fn is_input_a_device() -> bool {
    rustix::fs::fstat(io::stdin())
        .is_ok_and(|it| FileType::from_raw_mode(it.st_mode) == FileType::CharacterDevice)
}

/// Where an administrator keeps a program's settings. Some systems go by its package's name, and some by its product's.
pub fn system_settings_folder(package: &str, product: &str) -> PathBuf {
    if cfg!(target_os = "macos") {
        Path::new("/Library/Application Support").join(product)
    } else {
        etc_folder(package, product)
    }
}

/// The same, for a program that on Windows looks beside the installed programs, and not among their data.
pub fn policy_folder(package: &str, product: &str) -> PathBuf {
    system_settings_folder(package, product)
}

/// The same, for a program that keeps Unix's custom on macOS too. `data` is its folder on Windows.
pub fn etc_folder(package: &str, _data: &str) -> PathBuf {
    Path::new("/etc").join(package)
}

/// Without links, and written as other programs write it.
pub fn real(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize()
}

/// Puts a file in another's place in one step.
pub fn replace(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)
}

/// The same for a temporary file, which is removed if that fails.
pub fn persist(draft: NamedTempFile, to: &Path) -> io::Result<()> {
    Ok(draft.into_temp_path().persist(to)?)
}

/// Stays the same while a file is written to, and differs for another file in its place.
#[derive(Clone, Copy, PartialEq)]
pub struct Identity(u64);

impl Identity {
    pub fn of(path: &Path) -> io::Result<Self> {
        fs::metadata(path).map(|file| Self(file.ino()))
    }
}

/// Tells one version of a file from the next. The default is that of a missing file.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Stamp(Option<(u64, u64, i64, i64)>);

impl Stamp {
    pub fn of(path: &Path) -> Self {
        Self(fs::metadata(path).ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec())))
    }
}

/// Makes `name` lead to `original`.
pub fn link(original: &Path, name: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(original, name)
}
