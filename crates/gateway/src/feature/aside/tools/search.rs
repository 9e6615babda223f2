//! Find and grep: a walk over the files that a filter selects.

use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Instant;

use globset::{GlobBuilder, GlobMatcher, GlobSet, GlobSetBuilder};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::types::{Types, TypesBuilder};
use sidewire_core::agent::tools::{Case, Filter, Report, Search, Test};

use super::output::{MAX_LINES, Output};
use super::tree::{Fault, MAX_FILE_BYTES, Place, Tree};

const MAX_REGEX_BYTES: usize = 2 << 20;
/// How much is searched between two readings of the clock.
const STRIDE: u64 = 4096;

pub(super) struct Scope<'a> {
    tree: &'a Tree,
    start: &'a Place,
    workdir: Place,
    include: GlobSet,
    exclude: GlobSet,
    types: Types,
    filter: &'a Filter,
    /// One for each of the filter's tests.
    tests: Vec<GlobMatcher>,
}

/// Windows takes them too, and no shell or glob takes one for an escape.
fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

impl<'a> Scope<'a> {
    pub fn new(tree: &'a Tree, start: &'a Place, workdir: Place, filter: &'a Filter) -> Result<Self, Fault> {
        let (mut include, mut exclude) = (GlobSetBuilder::new(), GlobSetBuilder::new());
        for glob in &filter.globs {
            let (set, glob) =
                glob.strip_prefix('!').map_or((&mut include, &**glob), |glob| (&mut exclude, glob));
            let glob = tree
                .relative(Path::new(glob))
                .ok()
                .filter(|_| Path::new(glob).has_root())
                .map_or(glob.into(), |inside| format!("/{}", with_slashes(inside)));
            let glob = glob.trim_end_matches('/');
            let glob = match glob.strip_prefix("./").or_else(|| glob.strip_prefix('/')) {
                Some(anchored) => anchored.into(),
                None if glob.contains('/') => glob.into(),
                None => format!("**/{glob}"),
            };
            set.add(GlobBuilder::new(&glob).literal_separator(true).build().map_err(invalid)?);
        }
        let mut types = TypesBuilder::new();
        types.add_defaults();
        for name in &filter.types {
            types.select(name);
        }
        let matcher = |test: &Test| GlobBuilder::new(&test.glob).case_insensitive(test.ignores_case).build();
        let tests = filter.tests.iter().map(|test| Ok(matcher(test).map_err(invalid)?.compile_matcher()));
        let tests = tests.collect::<Result<_, Fault>>()?;
        let (include, exclude) = (include.build().map_err(invalid)?, exclude.build().map_err(invalid)?);
        Ok(Self {
            tree,
            start,
            workdir,
            include,
            exclude,
            types: types.build().map_err(invalid)?,
            filter,
            tests,
        })
    }

    /// ripgrep reads a glob from where it runs, and the other tools from where they search.
    fn matches(&self, globs: &GlobSet, place: &Place) -> bool {
        let bases = [&self.start.path, &self.workdir.path];
        bases
            .into_iter()
            .filter_map(|base| place.path.strip_prefix(base).ok())
            .any(|path| globs.is_match(path))
    }

    fn passes_tests(&self, place: &Place) -> bool {
        let fits = |(test, glob): &(&Test, &GlobMatcher)| match test.is_of_path {
            true => {
                let name = PathBuf::from(self.name(place));
                [Path::new(".").join(&name), self.tree.root.join(&place.path), name]
                    .iter()
                    .any(|it| glob.is_match(it))
            }
            false => glob.is_match(place.path.file_name().unwrap_or_default()),
        };
        let (unwanted, wanted): (Vec<_>, Vec<_>) =
            self.filter.tests.iter().zip(&self.tests).partition(|(test, _)| test.is_negated);
        (wanted.is_empty() || wanted.iter().any(fits)) && !unwanted.iter().any(fits)
    }

    /// A name by which the model can ask for the file.
    fn name(&self, place: &Place) -> String {
        let path = place.path.strip_prefix(&self.workdir.path);
        with_slashes(&path.map_or_else(|_| self.tree.root.join(&place.path), Path::to_owned))
    }

    fn walk(
        &self,
        output: &mut Output,
        mut visit: impl FnMut(&Place, &mut Output) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>, Fault> {
        if !self.start.is_dir {
            return Ok(visit(self.start, output));
        }
        let mut pending = self.tree.children(self.start)?;
        pending.reverse();
        let mut all = || {
            while let Some(place) = pending.pop() {
                output.check()?;
                if self.matches(&self.exclude, &place) {
                    continue;
                }
                let included = self.include.is_empty() || self.matches(&self.include, &place);
                let depth = place.path.iter().count() - self.start.path.iter().count();
                if place.is_dir && self.filter.depth.is_none_or(|deepest| depth < deepest) {
                    pending.extend(self.tree.children(&place).unwrap_or_default().into_iter().rev());
                }
                let is_of_kind = if self.filter.folders { place.is_dir } else { place.is_file };
                if is_of_kind
                    && included
                    && self.passes_tests(&place)
                    && !self.types.matched(&place.path, false).is_ignore()
                {
                    visit(&place, output)?;
                }
            }
            ControlFlow::Continue(())
        };
        Ok(all())
    }
}

fn invalid(error: impl ToString) -> Fault {
    Fault::Pattern(error.to_string())
}

pub(super) fn find(scope: &Scope, output: &mut Output) -> Result<(), Fault> {
    let flow = scope.walk(output, |file, output| output.line(&scope.name(file)))?;
    output.conclude(flow, "[No files. Ignored and secret files are left out.]");
    Ok(())
}

pub(super) fn grep(scope: &Scope, search: &Search, output: &mut Output) -> Result<(), Fault> {
    let matcher = matcher(search)?;
    let mut searcher = SearcherBuilder::new()
        .multi_line(search.multiline)
        .before_context(search.before.min(MAX_LINES))
        .after_context(search.after.min(MAX_LINES))
        .build();
    let (mut large, mut refusal) = (0, None);
    let flow = scope.walk(output, |file, output| {
        let (name, deadline) = (scope.name(file), output.deadline());
        let mut sink =
            Matches { name, report: search.report, count: 0, flow: ControlFlow::Continue(()), output };
        let searched = scope.tree.text(file).and_then(|text| {
            searcher
                .search_reader(&matcher, Timed { rest: text.as_bytes(), deadline }, &mut sink)
                .map_err(Fault::Io)
        });
        match searched {
            Err(fault) if !scope.start.is_dir => refusal = Some(fault),
            Err(Fault::Large) => large += 1,
            _ => {}
        }
        sink.summarise()
    })?;
    refusal.map_or(Ok(()), Err)?;
    output.conclude(flow, "[No matches. Ignored, secret and binary files are left out.]");
    if large > 0 {
        output.note(&format!("[Files over {} MiB that were not searched: {large}.]", MAX_FILE_BYTES >> 20));
    }
    Ok(())
}

fn matcher(search: &Search) -> Result<RegexMatcher, Fault> {
    RegexMatcherBuilder::new()
        .multi_line(true)
        .line_terminator((!search.multiline).then_some(b'\n'))
        .dot_matches_new_line(search.dot_all)
        .case_insensitive(search.case == Case::Insensitive)
        .case_smart(search.case == Case::Smart)
        .fixed_strings(search.literal)
        .word(search.word)
        .size_limit(MAX_REGEX_BYTES)
        .build_many(&search.patterns)
        .map_err(invalid)
}

/// Text that ends early at the deadline, since a slow pattern can need minutes for one file.
struct Timed<'a> {
    rest: &'a [u8],
    deadline: Instant,
}

impl Read for Timed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if Instant::now() >= self.deadline { Ok(0) } else { self.rest.by_ref().take(STRIDE).read(buffer) }
    }
}

/// Writes one file's matches.
struct Matches<'a> {
    name: String,
    report: Report,
    count: usize,
    flow: ControlFlow<()>,
    output: &'a mut Output,
}

impl Matches<'_> {
    fn write(&mut self, first: Option<u64>, mark: char, lines: &[u8]) -> io::Result<bool> {
        self.flow = match self.report {
            Report::Lines => (first.unwrap_or(1)..).zip(String::from_utf8_lossy(lines).lines()).try_for_each(
                |(number, line)| self.output.line(&format!("{}{mark}{number}{mark}{line}", self.name)),
            ),
            Report::Files | Report::Counts => self.output.check(),
        };
        Ok(self.flow.is_continue())
    }

    fn summarise(self) -> ControlFlow<()> {
        self.flow?;
        match self.report {
            Report::Files if self.count > 0 => self.output.line(&self.name),
            Report::Counts if self.count > 0 => self.output.line(&format!("{}:{}", self.name, self.count)),
            _ => self.output.check(),
        }
    }
}

impl Sink for Matches<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        self.count += 1;
        Ok(self.write(found.line_number(), ':', found.bytes())? && self.report != Report::Files)
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext) -> io::Result<bool> {
        self.write(context.line_number(), '-', context.bytes())
    }
}
