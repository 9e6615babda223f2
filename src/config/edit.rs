//! Changes to `config.toml` that leave every other byte as it was.
//!
//! The parser only says where things are. Writing its document out again would drop carriage returns and a byte-order
//! mark, and regroup dotted keys.

use std::fs;
use std::io::Write;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use sidewire_core::settings::Settings;
use toml_edit::{Document, Item, Value};

pub struct Change {
    pub table: &'static str,
    pub key: &'static str,
    pub value: Value,
}

/// Makes the changes that `plan` wants for the settings as they are. Gives them, and the settings that result.
pub fn edit(path: &Path, plan: impl Fn(&Settings) -> Vec<Change>) -> Result<(Vec<Change>, Settings)> {
    let (_, settings) = super::read(path)?;
    if plan(&settings).is_empty() {
        return Ok((Vec::new(), settings));
    }
    let cannot = || format!("cannot write {}", path.display());
    let target = match path.is_symlink() {
        true => path.canonicalize().with_context(|| format!("cannot follow the link {}", path.display()))?,
        false => std::path::absolute(path)?,
    };
    let folder = target.parent().with_context(cannot)?;
    sidewire_os::file::create_private_folder(folder).with_context(cannot)?;
    // Another command may be editing too. The file is replaced, so the lock is on its folder.
    let _turn = sidewire_os::lock::Turn::wait(folder).with_context(cannot)?;

    let (mut text, settings) = super::read(path)?;
    let changes = plan(&settings);
    for change in &changes {
        let (place, new) = splice(&text, change)
            .with_context(|| format!("{}: write `{1}` as the table [{1}]", path.display(), change.table))?;
        text.replace_range(place, &new);
    }
    let settings = super::parse(path, &text)?;
    replace(&target, folder, &text).with_context(cannot)?;
    Ok((changes, settings))
}

/// Which bytes give way to which text.
fn splice(text: &str, Change { table, key, value }: &Change) -> Option<(Range<usize>, String)> {
    let document = Document::parse(text).ok()?;
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let Some(section) = document.get(table) else {
        let last = text.trim_start_matches('\u{feff}').split_inclusive('\n').next_back().unwrap_or_default();
        let breaks =
            usize::from(!last.is_empty() && !last.ends_with('\n')) + usize::from(!last.trim().is_empty());
        let gap = newline.repeat(breaks);
        return Some((text.len()..text.len(), format!("{gap}[{table}]{newline}{key} = {value}{newline}")));
    };
    let members = section.as_table_like()?;
    if let Some(old) = members.get(key) {
        return Some((old.span()?, value.to_string()));
    }
    let last = members.iter().filter_map(|(_, item)| item.span()).max_by_key(|span| span.end);
    let (at, new) = match (section, last) {
        (Item::Value(_), Some(last)) => (last.end, format!(", {key} = {value}")),
        (Item::Value(_), None) => (section.span()?.start + 1, format!(" {key} = {value} ")),
        (_, last) => {
            let Range { start, end } = last.or_else(|| section.span())?;
            let line = text[..start].rsplit('\n').next()?;
            let indent = line.strip_suffix(line.trim_start())?;
            let path = if members.is_dotted() { format!("{table}.{key}") } else { (*key).to_owned() };
            let rest = text[end..].lines().next().unwrap_or_default();
            (end + rest.len(), format!("{newline}{indent}{path} = {value}"))
        }
    };
    Some((at..at, new))
}

/// In one step, so that neither the gateway nor a crash meets half a file.
fn replace(target: &Path, folder: &Path, text: &str) -> Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    if let Ok(old) = fs::metadata(target) {
        ensure!(!old.permissions().readonly(), "it is read-only");
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(sidewire_os::file::persist(file, target)?)
}
