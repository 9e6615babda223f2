//! Makes an agent's plain name go through sidewire: a shim for each agent, and a line in each shell's start-up file that
//! puts the shims first. All else lies in one folder, beside a record of what to undo.
//!
//! On Windows the shims also go first on the user's stored `PATH`, which is all that `cmd` reads.

pub mod copies;
pub mod probe;
pub mod shell;
mod shim;
pub mod startup;
pub mod user_path;

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sidewire_api::Home;
use sidewire_os::file::{create_private_folder, link};
use sidewire_os::program::{self, at, is_program};
use sidewire_os::{IS_WINDOWS, stored_path};

use self::probe::Probe;
use self::shell::Start;
use self::startup::{Place, Text};
use crate::background;
use crate::launch::path::in_posix_form;

const FOLDER: &str = "shell";
const RECORD: &str = "installed.json";
const VERSION: u32 = 1;

/// A file of the installation's folder.
struct Generated {
    name: String,
    content: Content,
}

enum Content {
    Text(String),
    Script(String),
    ThisProgram,
    /// Another name for the file that has this one.
    Link(&'static str),
}

#[derive(Default, Serialize, Deserialize)]
struct Record {
    version: u32,
    agents: Vec<String>,
    /// The programs that the user's aliases name.
    aliased: BTreeMap<String, PathBuf>,
    files: BTreeMap<PathBuf, Edit>,
    /// Those that did not exist.
    folders: Vec<PathBuf>,
    /// The user had no stored `PATH`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    created_path: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Edit {
    created: bool,
    /// The line breaks that were put before the line.
    gap: String,
}

pub struct Installation<'a> {
    home: &'a Home,
    record: Record,
}

impl<'a> Installation<'a> {
    /// One without agents if there is none.
    pub fn open(home: &'a Home) -> Result<Self> {
        let file = home.state_file(FOLDER).join(RECORD);
        let read = || match fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Ok(Record { version: VERSION, ..Record::default() })
            }
            bytes => {
                let record: Record = serde_json::from_slice(&bytes?)
                    .context("it is damaged; delete it, then install or uninstall again")?;
                ensure!(record.version <= VERSION, "a newer sidewire wrote it");
                Ok(record)
            }
        };
        Ok(Self { home, record: read().with_context(|| format!("cannot read {}", file.display()))? })
    }

    pub fn folder(&self) -> PathBuf {
        self.home.state_file(FOLDER)
    }

    pub fn shims(&self) -> PathBuf {
        self.folder().join(shim::FOLDER)
    }

    pub fn agents(&self) -> &[String] {
        &self.record.agents
    }

    /// The agent's program, if one of the user's aliases named it.
    pub fn aliased(&self, agent: &str) -> Option<PathBuf> {
        self.record.aliased.get(agent).cloned().filter(|file| is_program(file))
    }

    pub fn add(&mut self, agent: &str, aliased: Option<PathBuf>) {
        self.record.aliased.extend(aliased.map(|file| (agent.into(), file)));
        self.record.agents.push(agent.into());
        self.record.agents.sort();
        self.record.agents.dedup();
    }

    /// Whether the shell has no file of the user's. It is then not started, as it may set itself up.
    pub fn is_bare(&self, start: &Start) -> bool {
        self.edit(&start.file).1.created
            && Text::read(&start.file).is_ok_and(|text| text.without("").is_empty())
    }

    pub async fn probe(&self, start: &Start) -> Option<Probe> {
        if self.is_bare(start) { None } else { Probe::of(start, &self.shims()).await }
    }

    /// Why agents would not go through sidewire in this shell.
    pub fn obstacles(&self, start: &Start, probe: Option<&Probe>) -> Result<Vec<String>> {
        let (file, line) = (shown(&start.file), start.shell.line(&self.folder())?);
        Ok(match probe {
            Some(probe) if probe.is_loaded() => {
                self.agents().iter().filter_map(|it| probe.obstacle(it)).collect()
            }
            _ if !Text::read(&start.file).is_ok_and(|text| text.has(&line)) => {
                vec![format!("{file} lacks this line: {line}")]
            }
            Some(_) => vec![format!("the shell does not reach sidewire's line in {file}")],
            None => Vec::new(),
        })
    }

    /// The installation's files that are missing or differ.
    fn outdated(&self) -> Result<Vec<Generated>> {
        let (folder, agents) = (self.folder(), self.agents());
        let shims = if IS_WINDOWS { copies::files(agents)? } else { shim::files(&folder, &self.record)? };
        let program = if IS_WINDOWS { fs::read(background::executable()?)? } else { Vec::new() };
        let differs = |Generated { name, content }: &Generated| {
            let wanted = match content {
                Content::Text(text) | Content::Script(text) => text.as_bytes(),
                Content::ThisProgram | Content::Link(_) => &program,
            };
            fs::read(folder.join(name)).ok().as_deref() != Some(wanted)
        };
        Ok(shims.into_iter().chain(shell::files(&folder, agents)?).filter(differs).collect())
    }

    pub fn is_written(&self) -> Result<bool> {
        Ok(self.outdated()?.is_empty() && self.folder().join(RECORD).exists())
    }

    /// Whether each agent has its shim, and those find sidewire.
    pub fn is_usable(&self) -> bool {
        self.agents().iter().all(|agent| at(&self.shims().join(agent)).is_some())
            && shim::finds_sidewire(&self.folder())
    }

    fn is_ours(&self) -> bool {
        self.folder().join(RECORD).exists() || shim::is_in(&self.folder())
    }

    pub fn write(&mut self) -> Result<()> {
        let is_free = fs::read_dir(self.folder()).map_or(true, |mut entries| entries.next().is_none());
        ensure!(is_free || self.is_ours(), "{} has files that are not sidewire's", shown(&self.folder()));
        self.note_new_folders(&self.folder());
        self.save()?;
        self.outdated()?.into_iter().try_for_each(|it| self.write_one(it))
    }

    fn write_one(&self, Generated { name, content }: Generated) -> Result<()> {
        let name = format!("{FOLDER}/{name}");
        let file = self.home.state_file(&name);
        if matches!(content, Content::ThisProgram | Content::Link(_)) && file.exists() {
            program::remove(&file).with_context(|| format!("cannot replace {}", file.display()))?;
        }
        match content {
            Content::Text(text) => _ = self.home.write_private(&name, text.as_bytes())?,
            Content::Script(text) => {
                if let Err(error) =
                    program::make_executable(&self.home.write_private(&name, text.as_bytes())?)
                {
                    fs::remove_file(&file)?;
                    return Err(error).with_context(|| format!("cannot make {} executable", file.display()));
                }
            }
            Content::ThisProgram => {
                _ = self.home.write_private(&name, &fs::read(background::executable()?)?)?
            }
            Content::Link(original) => {
                create_private_folder(&self.shims())?;
                link(&self.folder().join(original), &file)
                    .with_context(|| format!("cannot write {}", file.display()))?;
            }
        }
        Ok(())
    }

    /// The record comes first, as for a line.
    pub fn put_on_path(&mut self) -> Result<()> {
        let old = stored_path::users()?;
        self.record.created_path |= old.is_none();
        self.save()?;
        Ok(stored_path::set_users(Some(&user_path::with(&old.unwrap_or_default(), &self.shims())?))?)
    }

    /// False if the shims are not on it.
    pub fn take_off_path(&self) -> Result<bool> {
        let old = stored_path::users()?.unwrap_or_default();
        let new = user_path::without(&old, &self.shims());
        if new != old {
            stored_path::set_users(Some(&*new).filter(|new| !(new.is_empty() && self.record.created_path)))?;
        }
        Ok(new != old)
    }

    fn note_new_folders(&mut self, folder: &Path) {
        self.record.folders.extend(folder.ancestors().take_while(|it| !it.exists()).map(Into::into));
    }

    fn save(&self) -> Result<()> {
        self.home.write_private(&format!("{FOLDER}/{RECORD}"), &serde_json::to_vec_pretty(&self.record)?)?;
        Ok(())
    }

    /// The record of this file under any of its names. Without one, it had the usual line break at its end.
    fn edit(&self, file: &Path) -> (PathBuf, Edit) {
        let real = file.canonicalize().ok();
        let is_same =
            |known: &PathBuf| known == file || (real.is_some() && known.canonicalize().ok() == real);
        let known = self.record.files.iter().find(|(known, _)| is_same(known));
        known.map_or_else(
            || (file.into(), Edit { created: !file.exists(), gap: "\n".into() }),
            |(known, edit)| (known.clone(), edit.clone()),
        )
    }

    /// Adds the line, or moves it. The record comes first, so that an interruption leaves nothing that it lacks.
    pub fn put_line(&mut self, start: &Start, place: Place) -> Result<()> {
        let ((file, edit), old) = (self.edit(&start.file), Text::read(&start.file)?);
        let (new, gap) = old.without(&edit.gap).with(&start.shell.line(&self.folder())?, place);
        let folder = start.file.parent().context("it has no folder")?;
        self.note_new_folders(folder);
        self.record.files.insert(file, Edit { gap, ..edit });
        self.save()?;
        fs::create_dir_all(folder)?;
        new.write(&start.file, &old)
    }

    /// The files that may have the line. `starts` serve where the record was deleted.
    pub fn edited_files(&self, starts: &[Start]) -> Vec<PathBuf> {
        let others = starts.iter().map(|start| &start.file).filter(|it| !self.record.files.contains_key(*it));
        self.record.files.keys().chain(others).cloned().collect()
    }

    /// False if the file has no such line.
    pub fn remove_line(&self, file: &Path) -> Result<bool> {
        let ((_, edit), old) = (self.edit(file), Text::read(file)?);
        let new = old.without(&edit.gap);
        if new == old {
            return Ok(false);
        }
        if new.is_empty() && edit.created && !file.is_symlink() {
            fs::remove_file(file)?;
        } else {
            new.write(file, &old)?;
        }
        Ok(true)
    }

    /// Removes the installation's folder, and those that were made for it if they are empty. False if there is none.
    pub fn remove(mut self) -> Result<bool> {
        let folder = self.folder();
        // `SIDEWIRE_HOME` may name a folder in which the user has a `shell` of their own.
        if !self.is_ours() {
            return Ok(false);
        }
        // A shim may be running.
        let entries = [self.shims(), folder.clone()].into_iter().flat_map(fs::read_dir).flatten().flatten();
        entries
            .map(|entry| entry.path())
            .filter(|file| is_program(file))
            .for_each(|file| _ = program::remove(&file));
        fs::remove_dir_all(&folder).with_context(|| format!("cannot remove {}", folder.display()))?;
        self.record.folders.sort();
        self.record.folders.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
        Ok(true)
    }
}

/// With `~` for the user's home.
pub fn shown(path: &Path) -> String {
    let rest = std::env::home_dir().and_then(|home| path.strip_prefix(home).ok());
    rest.map_or_else(|| path.display().to_string(), |rest| format!("~{MAIN_SEPARATOR}{}", rest.display()))
}

fn text(path: &Path) -> Result<&str> {
    let text = path.to_str().filter(|text| !text.contains(char::is_control));
    text.with_context(|| format!("{path:?} cannot be written into a script"))
}

/// For a POSIX shell.
fn quoted(path: &Path) -> Result<String> {
    Ok(shlex::try_quote(&in_posix_form(text(path)?.as_ref()))?.into_owned())
}
