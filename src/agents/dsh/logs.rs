//! DSH's session logs.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use sidewire_api::Home;
use sidewire_os::process::Variables;

use crate::agents::logs::{Logs, Place, Traces, directory, expanded, homes, is_same};
use crate::agents::settings::files_in;
use crate::launch::{self, plugin};

pub static LOGS: Logs = Logs {
    agent: "dsh",
    header_field: "createdAt",
    tested_version: 0,
    places,
    converter,
    // One attachment serves all the sessions of a folder.
    is_attached: |launch, _, header| is_same(&launch.directory, directory(header)),
    // Its web profile opens the sessions of any folder.
    may_hold: |process, file, header| {
        let traces = Traces { projects: process.directory.iter().cloned().collect(), ..Traces::default() };
        let has = |(root, _): &Place| sidewire_os::file::real(root).is_ok_and(|root| file.starts_with(root));
        places(&process.variables, &traces).iter().any(has)
            || traces.projects.iter().any(|it| is_same(it, directory(header)))
    },
};

/// `ROOT/PROJECT/SESSION/session.jsonl.zstd`
const DEPTH: usize = 3;
const PATCH: &str = "cordis.patch.yml";

fn places(variables: &Variables, traces: &Traces) -> Vec<Place> {
    let mut roots = Vec::new();
    for home in homes(variables, "DSH_HOME", ".dsh") {
        roots.push(home.join("sessions"));
        for folder in files_in(&home.join("profiles"), "").iter().chain([&home]) {
            let patch = std::fs::read_to_string(folder.join(PATCH)).unwrap_or_default();
            for root in roots_in(&patch, &home, variables) {
                roots.extend(traces.projects.iter().map(|project| project.join(&root)));
            }
        }
    }
    roots.into_iter().map(|root| (root, DEPTH)).collect()
}

/// The `root` that follows each mention of the row, written as a path or as `dshHomePath('NAME')`.
fn roots_in(patch: &str, home: &Path, variables: &Variables) -> Vec<PathBuf> {
    let root = |row: &str| {
        let (_, rest) = row.split_once("root:").or_else(|| row.split_once("\"root\":"))?;
        let value = rest.lines().next()?.trim();
        let text = match value.split_once(['\'', '"']) {
            Some((_, quoted)) => quoted.split(['\'', '"']).next()?,
            None => value.split(" #").next()?.split([',', '}']).next()?.trim_end(),
        };
        Some(if value.contains("dshHomePath") { home.join(text) } else { expanded(variables, text) })
    };
    patch.split("session-persistence-jsonl").skip(1).filter_map(root).collect()
}

/// The Node that runs DSH. DSH itself may be too new to open a log without migrating it.
fn converter(home: &Home, _: Option<PathBuf>) -> Result<Command> {
    let mut command = launch::command("node");
    command.arg(plugin::unpack(home, "dsh", &super::FILES)?.join("dsh/eject.ts"));
    Ok(command)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_root_is_found_however_yaml_spells_it() {
        let variables = Variables::from([(sidewire_os::process::HOME.into(), "/home".into())]);
        for (config, expected) in [
            ("\n  config:\r\n    root: /a b # mine\r\n", "/a b"),
            ("\n  config: { root: ~/logs, compression: none }", "/home/logs"),
            (r#"","config":{"root":"/a, b"}}]"#, "/a, b"),
            ("\n  config:\n    root: !!js dshHomePath('old')", "/dsh/old"),
        ] {
            let patch = format!("- id: other\n  root: /no\n- id: session-persistence-jsonl{config}");
            assert_eq!(roots_in(&patch, "/dsh".as_ref(), &variables), [Path::new(expected)]);
        }
    }
}
