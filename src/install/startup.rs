//! sidewire's one line in a user's start-up file. No other byte changes, whatever the encoding and the line ends.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Seek, Write};
use std::path::Path;

use anyhow::{Result, ensure};

/// It ends the line, which makes a carriage return after it harmless.
pub const COMMENT: &str = "# added by sidewire install";

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// After the user's aliases and changes to `PATH`.
    Last,
    /// For a file that returns before its end.
    First,
}

/// Its bytes, and how they are saved.
#[derive(Clone, PartialEq)]
pub struct Text(Vec<u8>, Encoding);

/// PowerShell goes by a byte-order mark, and version 5 itself writes UTF-16.
#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    AsIs,
    MarkedUtf8,
    Utf16 { is_big_endian: bool },
}

const MARK: &str = "\u{feff}";

impl Text {
    /// Empty for a file that does not exist.
    pub fn read(file: &Path) -> io::Result<Self> {
        let bytes = match fs::read(file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        let is_profile = file.extension().is_some_and(|it| it.eq_ignore_ascii_case("ps1"));
        Ok(is_profile.then(|| Self::decoded(&bytes)).flatten().unwrap_or(Self(bytes, Encoding::AsIs)))
    }

    fn decoded(bytes: &[u8]) -> Option<Self> {
        if let Some(text) = bytes.strip_prefix(MARK.as_bytes()) {
            return Some(Self(text.into(), Encoding::MarkedUtf8));
        }
        let ([mark @ ([0xff, 0xfe] | [0xfe, 0xff]), units @ ..], []) = bytes.as_chunks() else { return None };
        let is_big_endian = mark[0] == 0xfe;
        let units =
            units.iter().copied().map(if is_big_endian { u16::from_be_bytes } else { u16::from_le_bytes });
        let text: String = char::decode_utf16(units).collect::<Result<_, _>>().ok()?;
        Some(Self(text.into(), Encoding::Utf16 { is_big_endian }))
    }

    fn encoded(&self) -> Vec<u8> {
        let marked = || [MARK.as_bytes(), &self.0].concat();
        match self.1 {
            Encoding::AsIs => self.0.clone(),
            Encoding::MarkedUtf8 => marked(),
            Encoding::Utf16 { is_big_endian } => {
                let bytes = if is_big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
                String::from_utf8_lossy(&marked()).encode_utf16().flat_map(bytes).collect()
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn lines(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0.split_inclusive(|byte| *byte == b'\n')
    }

    pub fn has(&self, line: &str) -> bool {
        self.lines().any(|it| it.trim_ascii() == line.as_bytes())
    }

    pub fn has_at(&self, place: Place) -> bool {
        if place == Place::First { self.lines().next() } else { self.lines().next_back() }
            .is_some_and(is_ours)
    }

    /// With the line, and the line breaks that were put before it.
    pub fn with(&self, line: &str, place: Place) -> (Self, String) {
        let end = if self.lines().next().is_some_and(|it| it.ends_with(b"\r\n")) { "\r\n" } else { "\n" };
        // An empty line also ends a last command that has a backslash after it. One with a carriage return is a command.
        let gap = match self.0.last() {
            _ if place == Place::First => "",
            None => "",
            Some(b'\n') if end == "\r\n" => "",
            Some(b'\n') => "\n",
            Some(_) if end == "\r\n" => "\n",
            Some(_) => "\n\n",
        };
        let added = format!("{gap}{line}{end}");
        let parts =
            if place == Place::First { [added.as_bytes(), &self.0] } else { [&self.0, added.as_bytes()] };
        (Self(parts.concat(), self.1), gap.into())
    }

    /// Without the line and its `gap`, apart from a line break that lines which were added since now need.
    pub fn without(&self, gap: &str) -> Self {
        let (mut kept, mut lines) = (Vec::new(), self.lines().peekable());
        while let Some(line) = lines.next() {
            if !is_ours(line) {
                kept.extend(line);
            } else if let Some(before) = kept.strip_suffix(gap.as_bytes())
                && is_gap(gap, before, line)
            {
                let is_joining = lines.peek().is_some() && before.last().is_some_and(|byte| *byte != b'\n');
                kept.truncate(before.len() + usize::from(is_joining));
            }
        }
        Self(kept, self.1)
    }

    /// In place, which keeps the file's links, owner and permissions.
    pub fn write(&self, file: &Path, old: &Self) -> Result<()> {
        check_writable(file, old)?;
        let mut file = OpenOptions::new().write(true).create(true).truncate(false).open(file)?;
        let mut put = |text: &Self| {
            let bytes = text.encoded();
            file.rewind()?;
            file.write_all(&bytes)?;
            file.set_len(bytes.len() as u64)?;
            file.sync_all()
        };
        Ok(put(self).inspect_err(|_| drop(put(old)))?)
    }
}

/// A single break may be the end of the user's own last line: they have deleted the empty one, or the record is lost.
fn is_gap(gap: &str, before: &[u8], line: &[u8]) -> bool {
    gap != "\n" || if line.ends_with(b"\r\n") { !before.ends_with(b"\r") } else { before.ends_with(b"\n") }
}

/// One that the user has indented or commented out has become theirs.
fn is_ours(line: &[u8]) -> bool {
    line.starts_with(b"if ") && line.trim_ascii_end().ends_with(COMMENT.as_bytes())
}

pub fn check_writable(file: &Path, text: &Text) -> Result<()> {
    ensure!(!text.0.contains(&0), "it is binary or UTF-16");
    ensure!(!text.has("# SIG # Begin signature block"), "it is signed");
    ensure!(file.exists() || !file.is_symlink(), "it is a link that leads nowhere");
    if let Ok(metadata) = file.metadata() {
        ensure!(metadata.is_file(), "it is not a regular file");
        ensure!(!metadata.permissions().readonly(), "it is read-only");
        OpenOptions::new().write(true).open(file)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINE: &str = "if true; then :; fi # added by sidewire install";
    const FILES: [&[u8]; 9] =
        [b"", b"\n", b"a", b"a\n", b"a\n\n", b"a\r\nb\r\n", b"a\r\nb", b"\xef\xbb\xbf# caf\xe9\n", b"a \\\n"];

    #[test]
    fn taking_the_line_out_gives_back_every_byte() {
        for (file, place) in FILES.into_iter().flat_map(|file| [(file, Place::First), (file, Place::Last)]) {
            let (edited, gap) = Text(file.into(), Encoding::AsIs).with(LINE, place);
            assert!(edited.has(LINE) && edited.has_at(place));
            assert_eq!(edited.without(&gap).0, file);
        }
    }

    #[test]
    fn a_profile_keeps_its_encoding_and_its_mark_stays_first() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("profile.ps1");
        let encodings: [fn(&str) -> Vec<u8>; 3] = [
            |text| text.into(),
            |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ];
        for encoded in encodings {
            fs::write(&file, encoded("\u{feff}'é𝄞'\r\n")).unwrap();
            let old = Text::read(&file).unwrap();
            let (edited, gap) = old.with(LINE, Place::First);
            edited.write(&file, &old).unwrap();
            assert_eq!(fs::read(&file).unwrap(), encoded(&format!("\u{feff}{LINE}\r\n'é𝄞'\r\n")));
            Text::read(&file).unwrap().without(&gap).write(&file, &edited).unwrap();
            assert_eq!(fs::read(&file).unwrap(), encoded("\u{feff}'é𝄞'\r\n"));
        }
    }

    #[test]
    fn a_line_that_was_added_later_stays_a_line_of_its_own() {
        for (file, expected) in [("", "z\n"), ("a", "a\nz\n"), ("a\n", "a\nz\n"), ("a\r\nb", "a\r\nb\nz\n")] {
            let (mut edited, gap) = Text(file.into(), Encoding::AsIs).with(LINE, Place::Last);
            edited.0.extend(b"z\n");
            assert_eq!(edited.without(&gap).0, expected.as_bytes());
        }
    }

    #[test]
    fn the_end_of_the_users_last_line_is_never_taken_for_the_gap() {
        for end in ["\n", "\r\n"] {
            assert_eq!(
                Text(format!("a{end}{LINE}{end}").into(), Encoding::AsIs).without("\n").0,
                format!("a{end}").as_bytes()
            );
        }
    }

    #[test]
    fn a_line_that_the_user_has_put_into_a_block_is_left() {
        let text = Text(format!("if x; then\n  {LINE}\nfi\n").into(), Encoding::AsIs);
        assert!(text.has(LINE) && text.without("\n") == text);
    }
}
