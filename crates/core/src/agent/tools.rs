//! What a tool call asks for, if that is one of the four things an aside may do: read, grep, find and ls.
//!
//! An aside keeps the agent's declarations, so calls arrive under the agent's names. No two agents give one name
//! different meanings, which lets the name decide, whoever the agent is.

mod posix;
mod script;
mod shell;
#[cfg(test)]
mod tests;

use hashlink::LinkedHashSet;

use super::profiles;
use crate::wire::json::{Json, Object};

/// What one of an agent's tools does.
#[derive(Clone, Copy)]
pub(super) enum Tool {
    Read,
    /// Its `offset` counts the lines to pass over, and is not the first one's number.
    ReadAfter,
    /// Reads each file of the list in this parameter.
    ReadEach(&'static str),
    /// With what it reports unless the call says otherwise.
    Grep(Report),
    /// Reports lines, and ignores case.
    GrepAnyCase,
    /// The same in the whole project, for each pattern of the list in this parameter.
    GrepEach(&'static str),
    Find,
    List,
    /// Runs the command line in this parameter.
    ShellLine(&'static str),
    /// Runs each command line of the list in this parameter.
    ShellLines(&'static str),
    /// Runs the list of words in this parameter.
    ShellWords(&'static str),
    /// Its input is JavaScript that runs command lines.
    Script,
}

/// The parameters that agents spell differently.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Parameter {
    /// The file to show with line numbers. One that is named by `path` is shown without.
    NumberedFile,
    /// The number of the first line to read, or of the last.
    FirstLine,
    LastLine,
    /// Both in a list, where -1 is the end of the file.
    Lines,
    /// The folder to search or list, in place of `path`.
    Folder,
    IgnoreCase,
    Context,
    Glob,
    Limit,
}

impl Parameter {
    /// Each once.
    fn spellings(self) -> impl Iterator<Item = &'static str> {
        let all =
            profiles().flat_map(|profile| profile.parameters).filter(|(parameter, _)| *parameter == self);
        all.map(|(_, key)| *key).collect::<LinkedHashSet<_>>().into_iter()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    /// What `path` is relative to, itself relative to the conversation's directory unless it is absolute.
    pub workdir: String,
    pub path: String,
    pub action: Action,
    pub window: Window,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    Read { numbered: bool },
    Grep(Search, Filter),
    Find(Filter),
    List { dotfiles: bool },
}

/// The lines of the result that are wanted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Window {
    pub skip: usize,
    pub limit: Option<usize>,
}

/// Which files of a tree are wanted.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Filter {
    /// One that starts with `!` excludes.
    pub globs: Vec<String>,
    /// ripgrep's names for file types.
    pub types: Vec<String>,
    /// A file passes one of those that are not negated, if there are any, and all others.
    pub tests: Vec<Test>,
    /// How many levels of folders count, the first included.
    pub depth: Option<usize>,
    /// Folders are wanted in place of files.
    pub folders: bool,
}

/// One of `find`'s, on a file's name or its whole path. A star matches slashes too.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Test {
    pub glob: String,
    pub is_of_path: bool,
    pub ignores_case: bool,
    pub is_negated: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Search {
    pub patterns: Vec<String>,
    pub case: Case,
    pub literal: bool,
    pub word: bool,
    pub multiline: bool,
    /// A dot matches a line end too.
    pub dot_all: bool,
    pub before: usize,
    pub after: usize,
    pub report: Report,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Case {
    #[default]
    Sensitive,
    Insensitive,
    Smart,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Report {
    #[default]
    Lines,
    Files,
    Counts,
}

/// Worded for the model, which gets it as the tool's result.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("This tool is not available in an aside.")]
    Unavailable,
    #[error("The parameter `{0}` is missing or has a value that cannot be used.")]
    Parameter(&'static str),
    #[error("{0} is not available in an aside. {usage}", usage = shell::USAGE)]
    Command(String),
    #[error("This script is not available in an aside. {} {}", script::USAGE, shell::USAGE)]
    Script,
}

/// The requests in a call with this name and input: at least one, and several where a command names several paths.
pub fn requests(name: &str, input: &Json) -> Result<Vec<Request>, Refusal> {
    let tool = profiles().flat_map(|profile| profile.tools).find(|(known, _)| *known == name);
    let given = Parameters(input.object());
    let tool = tool.ok_or(Refusal::Unavailable)?.1;
    if let Tool::ShellLine(_) | Tool::ShellLines(_) | Tool::ShellWords(_) = tool {
        let is_given =
            |(_, value): &(&Json, &Json)| **value != Json::NULL && !value.is("") && !value.is("use_default");
        shell::check_parameters(
            given.0.members().filter(is_given).map(|(name, _)| name.text().unwrap_or_default().into()),
        )?;
    }
    if let Tool::Grep(_) | Tool::Find = tool
        && let Some(each) = given.for_each_folder()?
    {
        return each
            .iter()
            .map(|one| requests(name, one))
            .collect::<Result<Vec<_>, _>>()
            .map(|all| all.concat());
    }
    let request = match tool {
        Tool::Read => given.read(1),
        Tool::ReadAfter => given.read(0),
        Tool::ReadEach(key) => return given.read_each(key),
        Tool::Grep(usual) => given.grep(usual, Case::Sensitive),
        Tool::GrepAnyCase if given.on("case_sensitive") => given.grep(Report::Lines, Case::Sensitive),
        Tool::GrepAnyCase => given.grep(Report::Lines, Case::Insensitive),
        Tool::GrepEach(key) => return given.grep_each(key),
        Tool::ShellLines(key) => {
            let lines = given.words(key)?.into_iter().map(|line| shell::line(&line, ""));
            return lines.collect::<Result<Vec<_>, _>>().map(|requests| requests.concat());
        }
        Tool::Find => given.find(),
        Tool::List => given.request(Action::List { dotfiles: true }),
        Tool::ShellLine(key) => return shell::line(&given.required(key)?, &given.workdir()?),
        Tool::ShellWords(key) => return shell::words(&given.words(key)?, &given.workdir()?),
        Tool::Script => return script::requests(&input.text().ok_or(Refusal::Unavailable)?),
    };
    Ok(vec![request?])
}

struct Parameters(Object);

impl Parameters {
    /// `first` is the `offset` of a file's first line.
    fn read(&self, first: usize) -> Result<Request, Refusal> {
        let (first_line, last_line) = self.lines()?;
        let skip = match first_line {
            Some(line) => line.saturating_sub(1),
            None => self.count("offset")?.unwrap_or(0).saturating_sub(first),
        };
        let up_to_last = last_line.map(|last| last.saturating_sub(skip).max(1));
        let key = Parameter::NumberedFile.spellings().find(|key| self.get(key).is_some());
        Ok(Request {
            workdir: String::new(),
            path: self.required(key.unwrap_or("path"))?,
            action: Action::Read { numbered: key.is_some() },
            window: Window { skip, limit: self.limit()?.or(up_to_last) },
        })
    }

    fn lines(&self) -> Result<(Option<usize>, Option<usize>), Refusal> {
        let Some(key) = Parameter::Lines.spellings().find(|key| self.get(key).is_some()) else {
            return Ok((self.first_count(Parameter::FirstLine)?, self.first_count(Parameter::LastLine)?));
        };
        match Vec::from_iter(self.0.elements(key).iter().map(Json::number::<i64>))[..] {
            [Some(first), Some(last)] => Ok((first.try_into().ok(), last.try_into().ok())),
            _ => Err(Refusal::Parameter(key)),
        }
    }

    /// The same input for each folder, if it has a list of them.
    fn for_each_folder(&self) -> Result<Option<Vec<Json>>, Refusal> {
        let list = Parameter::Folder.spellings().find(|key| self.get(key).is_some_and(Json::is_array));
        let Some(key) = list else { return Ok(None) };
        Ok(Some(
            self.words(key)?.iter().map(|path| self.0.clone().with(key, Json::string(path)).into()).collect(),
        ))
    }

    fn read_each(&self, key: &'static str) -> Result<Vec<Request>, Refusal> {
        let files =
            Some(self.0.elements(key)).filter(|files| !files.is_empty()).ok_or(Refusal::Parameter(key))?;
        let numbered = |request| Request { action: Action::Read { numbered: true }, ..request };
        files.iter().map(|file| Self(file.object()).read(1).map(numbered)).collect()
    }

    fn grep_each(&self, key: &'static str) -> Result<Vec<Request>, Refusal> {
        let search =
            |pattern| Search { patterns: vec![pattern], case: Case::Insensitive, ..Search::default() };
        let patterns = self.words(key)?.into_iter();
        patterns.map(|pattern| self.request(Action::Grep(search(pattern), Filter::default()))).collect()
    }

    fn grep(&self, usual: Report, case: Case) -> Result<Request, Refusal> {
        let context = self.first_count(Parameter::Context)?.unwrap_or(0);
        let ignores_case = Parameter::IgnoreCase.spellings().any(|key| self.on(key));
        let search = Search {
            patterns: vec![self.required("pattern")?],
            case: if ignores_case { Case::Insensitive } else { case },
            literal: self.on("literal") || self.on("fixed_strings"),
            word: false,
            multiline: self.on("multiline"),
            dot_all: self.on("multiline"),
            before: self.count("-B")?.or(self.count("before")?).unwrap_or(context),
            after: self.count("-A")?.or(self.count("after")?).unwrap_or(context),
            report: match self.text("output_mode")?.as_deref() {
                None if self.on("names_only") => Report::Files,
                None => usual,
                Some("content") => Report::Lines,
                Some("files_with_matches") => Report::Files,
                Some("count" | "count_matches") => Report::Counts,
                Some(_) => return Err(Refusal::Parameter("output_mode")),
            },
        };
        let globs = Parameter::Glob
            .spellings()
            .filter_map(|key| self.text(key).transpose())
            .collect::<Result<_, _>>()?;
        self.request(Action::Grep(
            search,
            Filter { globs, types: self.text("type")?.into_iter().collect(), ..Filter::default() },
        ))
    }

    fn find(&self) -> Result<Request, Refusal> {
        self.request(Action::Find(Filter { globs: vec![self.required("pattern")?], ..Filter::default() }))
    }

    fn request(&self, action: Action) -> Result<Request, Refusal> {
        let mut keys = Parameter::Folder.spellings().chain(["path"]).filter(|key| self.get(key).is_some());
        let path = match (keys.next(), keys.next()) {
            // An agent's fork might go by the other one.
            (Some(key), Some(_)) => return Err(Refusal::Parameter(key)),
            (Some(key), None) => self.required(key)?,
            _ => ".".into(),
        };
        let window = Window { skip: self.count("offset")?.unwrap_or(0), limit: self.limit()? };
        Ok(Request { workdir: String::new(), path, action, window })
    }

    fn limit(&self) -> Result<Option<usize>, Refusal> {
        Ok(self.first_count(Parameter::Limit)?.filter(|&limit| limit > 0))
    }

    fn workdir(&self) -> Result<String, Refusal> {
        Ok(self.text("workdir")?.unwrap_or_default())
    }

    /// A strict schema makes the model write null, and habit an empty string, for what it leaves out.
    fn get(&self, key: &str) -> Option<&Json> {
        self.0.get(key).filter(|value| !value.is(""))
    }

    fn on(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| matches!(&value.bytes()[..], b"true" | b"\"true\""))
    }

    fn text(&self, key: &'static str) -> Result<Option<String>, Refusal> {
        self.get(key).map(|value| value.text().map(String::from).ok_or(Refusal::Parameter(key))).transpose()
    }

    fn required(&self, key: &'static str) -> Result<String, Refusal> {
        self.text(key)?.ok_or(Refusal::Parameter(key))
    }

    fn words(&self, key: &'static str) -> Result<Vec<String>, Refusal> {
        let words: Option<Vec<_>> =
            self.0.elements(key).iter().map(|word| word.text().map(String::from)).collect();
        words.filter(|words| !words.is_empty()).ok_or(Refusal::Parameter(key))
    }

    fn first_count(&self, parameter: Parameter) -> Result<Option<usize>, Refusal> {
        parameter.spellings().try_fold(None, |first, key| Ok(first.or(self.count(key)?)))
    }

    /// Schemas say `number`, so `10.0` is valid; and agents forgive `"10"`.
    fn count(&self, key: &'static str) -> Result<Option<usize>, Refusal> {
        let Some(value) = self.get(key) else { return Ok(None) };
        let number = value.number::<f64>().or_else(|| value.text()?.parse().ok());
        number
            .filter(|&number| number >= 0.0)
            .map(|number| Some(number as usize))
            .ok_or(Refusal::Parameter(key))
    }
}
