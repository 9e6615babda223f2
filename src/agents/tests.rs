use sidewire_core::agent::Agent;

use super::{ALL, DocsRow};

#[test]
fn every_agent_has_one_launcher() {
    for &agent in Agent::ALL {
        assert_eq!(ALL.iter().filter(|launcher| launcher.agent == agent).count(), 1, "{agent:?}");
    }
}

#[test]
fn the_table_in_the_docs_says_what_the_launchers_say() {
    let table =
        include_str!("../../docs/agents.md").lines().skip_while(|line| !line.starts_with("| Agent |"));
    let rows = table.take_while(|line| line.starts_with('|'));
    let mut documented: Vec<_> = rows.filter(|row| row.starts_with("| [`")).collect();
    let described = ALL.iter().map(|launcher| {
        let DocsRow { link, attached_by } = launcher.docs;
        format!("| [`{}`]({link}) | {} | {attached_by} |", launcher.program(), launcher.tested_version)
    });
    let mut described: Vec<_> = described.collect();
    documented.sort_unstable();
    described.sort_unstable();
    assert_eq!(documented, described);
}
