//! A session log on disk: lines of JSON, plain or in Zstandard frames.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use sidewire_api::{Home, random_id};
use sidewire_os::file::Stamp;

const LONGEST_HEADER: u64 = 1 << 20;

fn is_compressed(file: &Path) -> bool {
    file.extension().is_some_and(|it| it == "zstd")
}

pub fn is_named_as_one(file: &Path) -> bool {
    [".jsonl", ".jsonl.zstd"].iter().any(|ending| file.to_string_lossy().ends_with(ending))
}

fn reader(file: &Path) -> io::Result<Box<dyn Read>> {
    let opened = File::open(file)?;
    Ok(if is_compressed(file) { Box::new(zstd::Decoder::new(opened)?) } else { Box::new(opened) })
}

/// `None` if the file is no session's log.
pub fn header(file: &Path) -> io::Result<Option<Value>> {
    let mut line = Vec::new();
    BufReader::new(reader(file)?.take(LONGEST_HEADER)).read_until(b'\n', &mut line).or_else(unless_torn)?;
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
    Ok(serde_json::from_slice(line).ok().filter(|header: &Value| header["type"] == "session"))
}

fn unless_torn(error: io::Error) -> io::Result<usize> {
    if error.kind() == ErrorKind::UnexpectedEof { Ok(0) } else { Err(error) }
}

/// Of a frame that a crash has cut short, it has the whole lines, as its agent would.
pub fn lines(file: &Path) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    reader(file)?.read_to_end(&mut text).or_else(unless_torn)?;
    if is_compressed(file) {
        text.truncate(text.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
    }
    Ok(text)
}

/// Replaces lines by their number, unless the file has changed since `stamp`. Returns the backup.
pub fn rewrite(home: &Home, file: &Path, stamp: Stamp, edits: &BTreeMap<usize, String>) -> Result<PathBuf> {
    let old = lines(file)?;
    let mut new = Vec::with_capacity(old.len());
    for (number, line) in old.split_inclusive(|byte| *byte == b'\n').enumerate() {
        match edits.get(&number) {
            Some(edit) => new.extend([edit.as_bytes(), &line[line.trim_ascii_end().len()..]].concat()),
            None => new.extend(line),
        }
    }
    let metadata = file.metadata()?;
    ensure!(!metadata.permissions().readonly(), "it is read-only");
    let mut draft = tempfile::NamedTempFile::new_in(file.parent().context("it has no folder")?)?;
    draft.write_all(&if is_compressed(file) { compressed(&new)? } else { new })?;
    draft.as_file().set_permissions(metadata.permissions())?;
    // `pi --continue` takes the file that was changed last.
    draft.as_file().set_modified(metadata.modified()?)?;
    draft.as_file().sync_all()?;

    let backup = back_up(home, file)?;
    let replace = || {
        ensure!(Stamp::of(file) == stamp, "it was written to meanwhile; close its agent");
        Ok(sidewire_os::file::persist(draft, file)?)
    };
    replace().inspect_err(|_| drop(backup.parent().map(fs::remove_dir_all)))?;
    Ok(backup)
}

/// DSH lists its sessions by their first frames, each of which must be the header alone.
fn compressed(text: &[u8]) -> io::Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
    compressor.include_checksum(true)?;
    let (header, events) =
        text.split_at(text.iter().position(|byte| *byte == b'\n').map_or(0, |end| end + 1));
    Ok([compressor.compress(header)?, compressor.compress(events)?].concat())
}

/// Under its own name, so that copying it into the log's folder restores it.
fn back_up(home: &Home, file: &Path) -> Result<PathBuf> {
    let day = jiff::Timestamp::now().strftime("%F");
    let name = format!("backups/{day}-{}/{}", random_id(4), file.file_name().unwrap_or_default().display());
    let backup = home.write_private(&name, &fs::read(file)?).context("cannot back it up")?;
    home.open_private(&name)?.sync_all()?;
    Ok(backup)
}
