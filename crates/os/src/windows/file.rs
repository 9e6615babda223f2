//! Files are private by their access lists, and a link that anyone may make is a junction or a second name.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::windows::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cap_std::fs::Dir;
use tempfile::NamedTempFile;
use winapi_util::file::{Information, information, typ};
use windows_sys::Win32::Foundation::ERROR_SHARING_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_BACKUP_SEMANTICS;

use super::private;
pub use super::private::is_private;

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let missing =
        Vec::from_iter(path.ancestors().take_while(|it| !it.as_os_str().is_empty() && !it.is_dir()));
    missing.into_iter().rev().try_for_each(private::create_folder)?;
    if path.is_dir() { Ok(()) } else { Err(ErrorKind::NotADirectory.into()) }
}

pub fn open_private(path: &Path) -> io::Result<File> {
    private::create_file(path)?;
    // A lock needs the right to read.
    File::options().read(true).append(true).open(path)
}

/// No folder holds a pipe.
pub fn open_without_waiting(folder: &Dir, path: &Path) -> io::Result<cap_std::fs::File> {
    folder.open(path)
}

pub fn terminal() -> io::Result<File> {
    File::options().read(true).write(true).open("CONIN$")
}

pub fn is_input_a_device() -> bool {
    typ(winapi_util::HandleRef::stdin()).is_ok_and(|kind| kind.is_char())
}

pub fn system_settings_folder(package: &str, _product: &str) -> PathBuf {
    etc_folder(package, package)
}

pub fn policy_folder(_package: &str, product: &str) -> PathBuf {
    Path::new(r"C:\Program Files").join(product)
}

pub fn etc_folder(_package: &str, data: &str) -> PathBuf {
    Path::new(r"C:\ProgramData").join(data)
}

/// Without the `\\?\` that the standard library puts before it.
pub fn real(path: &Path) -> io::Result<PathBuf> {
    dunce::canonicalize(path)
}

/// It waits up to a second for a reader, such as a virus scanner, that keeps either file in its place.
pub fn replace(from: &Path, to: &Path) -> io::Result<()> {
    let is_in_use = |error: &io::Error| {
        error.kind() == ErrorKind::PermissionDenied
            || error.raw_os_error() == Some(ERROR_SHARING_VIOLATION.cast_signed())
    };
    for pause in (0..10).map(|tries| Duration::from_millis(1 << tries)) {
        match fs::rename(from, to) {
            Err(error) if is_in_use(&error) => std::thread::sleep(pause),
            done => return done,
        }
    }
    fs::rename(from, to)
}

/// Its own way to do so fails while any process reads the old file.
pub fn persist(draft: NamedTempFile, to: &Path) -> io::Result<()> {
    let draft = draft.into_temp_path().keep()?;
    replace(&draft, to).inspect_err(|_| drop(fs::remove_file(&draft)))
}

/// Also of a folder. It asks for no access, and so is in nobody's way.
fn about(path: &Path) -> io::Result<Information> {
    information(File::options().access_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)?)
}

#[derive(Clone, Copy, PartialEq)]
pub struct Identity(pub(super) u64, pub(super) u64);

impl Identity {
    pub fn of(path: &Path) -> io::Result<Self> {
        about(path).map(|file| Self(file.volume_serial_number(), file.file_index()))
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Stamp(Option<(u64, u64, Option<u64>)>);

impl Stamp {
    pub fn of(path: &Path) -> Self {
        Self(about(path).ok().map(|file| (file.file_index(), file.file_size(), file.last_write_time())))
    }
}

/// A file on another drive is copied.
pub fn link(original: &Path, name: &Path) -> io::Result<()> {
    if original.is_dir() {
        return junction::create(original, name);
    }
    fs::hard_link(original, name).or_else(|_| fs::copy(original, name).map(drop))
}
