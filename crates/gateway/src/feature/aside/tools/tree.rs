//! The conversation's directory as an aside may see it. Whatever is shown is opened through a handle that no path or
//! link can lead out of, and is reached from the root by names that the rules allow.

use std::io::{self, Read};
use std::path::{Component, Path, PathBuf, Prefix};

use cap_std::fs::Dir;
use sidewire_api::Home;
use sidewire_os::file::real;

use super::rules::{Rules, is_secret};

pub(super) const MAX_FILE_BYTES: u64 = 8 << 20;

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("an aside cannot leave the conversation's directory or follow an absolute link.")]
    Outside,
    #[error("an aside does not read ignored files.")]
    Ignored,
    #[error("an aside does not read .git or files that usually hold secrets.")]
    Secret,
    #[error("not a regular file.")]
    Special,
    #[error("a binary file.")]
    Binary,
    #[error("larger than an aside's limit of {} MiB.", MAX_FILE_BYTES >> 20)]
    Large,
    #[error("invalid pattern: {0}")]
    Pattern(String),
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        // cap-std makes up its own error for an escape, while a real refusal has a number.
        let escape = error.kind() == io::ErrorKind::PermissionDenied && error.raw_os_error().is_none();
        if escape { Self::Outside } else { Self::Io(error) }
    }
}

/// Something that the rules allow.
#[derive(Clone)]
pub(super) struct Place {
    /// Relative to the root, and empty for the root itself.
    pub path: PathBuf,
    pub is_dir: bool,
    pub is_file: bool,
    /// Those of its parent.
    rules: Rules,
}

pub(super) struct Tree {
    pub root: PathBuf,
    handle: Dir,
    rules: Rules,
}

impl Tree {
    pub fn open(directory: &Path) -> Result<Self, Fault> {
        let root = real(directory)?;
        if root.ancestors().any(is_secret) {
            return Err(Fault::Secret);
        }
        let handle = Dir::open_ambient_dir(&root, cap_std::ambient_authority())?;
        Ok(Self { rules: Rules::above(&root), root, handle })
    }

    /// Where `path` leads, if that is allowed and `path` itself names no secret.
    pub fn find(&self, path: &Path) -> Result<Place, Fault> {
        let path = self.relative(path)?;
        // Refused before it is looked for, so that the answer does not tell whether it exists.
        if path.ancestors().any(is_secret) {
            return Err(Fault::Secret);
        }
        let resolved = self.handle.canonicalize(Path::new(".").join(path))?;
        let mut place =
            Place { path: PathBuf::new(), is_dir: true, is_file: false, rules: self.rules.clone() };
        for name in resolved.iter().filter(|name| *name != ".") {
            // Taken from the listing, because a file system that folds case also opens what no rule spells.
            let child = self.entries(&place)?.find(|child| child.path.file_name() == Some(name));
            place = child.ok_or_else(|| io::Error::from(io::ErrorKind::NotFound))?;
            self.allow(&place)?;
        }
        Ok(place)
    }

    /// The root may be spelt through links, by the launch or by the model.
    pub fn relative<'a>(&self, path: &'a Path) -> Result<&'a Path, Fault> {
        if path.is_relative() {
            return Ok(path);
        }
        // To look at another machine's share, Windows signs in there as the user.
        let is_disk =
            |it: Component| matches!(it, Component::Prefix(it) if matches!(it.kind(), Prefix::Disk(_)));
        let first = path.components().next();
        if !first.is_some_and(is_disk) && first != self.root.components().next() {
            return Err(Fault::Outside);
        }
        let mut start = PathBuf::new();
        for part in path.components().take_while(|part| *part != Component::ParentDir) {
            start.push(part);
            if !matches!(part, Component::Prefix(_)) && real(&start).map_err(|_| Fault::Outside)? == self.root
            {
                return path.strip_prefix(&start).map_err(|_| Fault::Outside);
            }
        }
        Err(Fault::Outside)
    }

    /// In order of name. A link is neither a file nor a directory here, so that no walk follows one.
    pub fn children(&self, directory: &Place) -> Result<Vec<Place>, Fault> {
        let mut children: Vec<_> =
            self.entries(directory)?.filter(|child| self.allow(child).is_ok()).collect();
        children.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(children)
    }

    fn entries(&self, directory: &Place) -> io::Result<impl Iterator<Item = Place> + use<>> {
        let rules = directory.rules.inside(&self.root.join(&directory.path));
        let parent = directory.path.clone();
        Ok(self.handle.read_dir(Path::new(".").join(&parent))?.flatten().filter_map(move |entry| {
            let (path, kind) = (parent.join(entry.file_name()), entry.file_type().ok()?);
            Some(Place { path, is_dir: kind.is_dir(), is_file: kind.is_file(), rules: rules.clone() })
        }))
    }

    fn allow(&self, place: &Place) -> Result<(), Fault> {
        let path = self.root.join(&place.path);
        if is_secret(&path) || Home::keeps_token_in(&path) {
            return Err(Fault::Secret);
        }
        if place.rules.ignore(&path, place.is_dir) { Err(Fault::Ignored) } else { Ok(()) }
    }

    pub fn text(&self, place: &Place) -> Result<String, Fault> {
        if !place.is_file {
            return Err(Fault::Special);
        }
        // The agent is at work here, and a FIFO may have taken the file's place since it was listed.
        let file = sidewire_os::file::open_without_waiting(&self.handle, &place.path)?;
        let about = file.metadata()?;
        if !about.is_file() {
            return Err(Fault::Special);
        }
        if about.len() > MAX_FILE_BYTES {
            return Err(Fault::Large);
        }
        let mut bytes = Vec::new();
        file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
        Some(decode(&bytes)).filter(|text| !text.contains('\0')).ok_or(Fault::Binary)
    }
}

/// Text without its byte-order mark, and with line feeds for line ends.
pub(super) fn decode(bytes: &[u8]) -> String {
    let wide = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes).into(),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes).into(),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest),
    };
    text.replace("\r\n", "\n")
}
