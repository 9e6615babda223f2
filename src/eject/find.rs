//! Finds session logs: where each agent's settings put them, and where the ledger has seen one.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;
use sidewire_api::{Home, Launch};
use sidewire_gateway::sink::ledger;
use sidewire_os::process::variables;

use super::log;
use crate::agents::logs::{self, Traces};
use crate::output;

/// Logs by their real paths, each with its header or the reason why it has none.
#[derive(Default)]
pub struct Found(pub BTreeMap<PathBuf, io::Result<Value>>);

impl Found {
    pub fn everywhere(home: &Home, attached: &[Launch]) -> Self {
        let (mut found, mut traces, variables) = (Self::default(), traces(home, attached), variables());
        let mut searched = BTreeSet::new();
        // A session names its project, whose settings may name another folder.
        loop {
            let places = logs::ALL.iter().flat_map(|logs| (logs.places)(&variables, &traces));
            let new = Vec::from_iter(places.filter(|place| searched.insert(place.clone())));
            if new.is_empty() {
                traces.logs.iter().for_each(|log| found.add_file(log));
                return found;
            }
            new.iter().for_each(|(folder, depth)| found.add_folder(folder, *depth));
            let projects = found.0.values().flatten().filter_map(|header| header["cwd"].as_str());
            traces.projects.extend(projects.map(Into::into));
        }
    }

    pub fn add_file(&mut self, file: &Path) {
        if let Some(file) =
            sidewire_os::file::real(file).ok().filter(|file| file.is_file() && !self.0.contains_key(file))
            && let Some(header) = log::header(&file).transpose()
        {
            self.0.insert(file, header);
        }
    }

    pub fn add_folder(&mut self, folder: &Path, depth: usize) {
        let entries = match std::fs::read_dir(folder) {
            Ok(entries) => entries,
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return drop(self.0.insert(folder.into(), Err(error)));
            }
            Err(_) => return,
        };
        for path in entries.flatten().map(|entry| entry.path()) {
            if log::is_named_as_one(&path) {
                self.add_file(&path);
            } else if depth > 1 && path.is_dir() {
                self.add_folder(&path, depth - 1);
            }
        }
    }
}

fn traces(home: &Home, attached: &[Launch]) -> Traces {
    let mut traces = Traces::default();
    traces.projects.extend(std::env::current_dir());
    let agents = logs::ALL.map(|logs| logs.agent);
    let (launches, directories) = ledger::whereabouts(home, &agents).unwrap_or_else(|error| {
        let error = anyhow::Error::from(error);
        output::note(format_args!("Warning: sessions in unusual folders may be missed: {error:#}"));
        Default::default()
    });
    traces.projects.extend(directories.into_iter().map(Into::into));
    for launch in launches.iter().chain(attached).filter(|launch| agents.contains(&&*launch.agent)) {
        traces.projects.insert(launch.directory.clone().into());
        traces.logs.extend(logs::of_launch(launch));
    }
    traces
}
