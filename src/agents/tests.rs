use sidewire_api::display::agent_title;
use sidewire_core::agent::Agent;

use super::ALL;

#[test]
fn every_agent_has_one_launcher() {
    for &agent in Agent::ALL {
        assert_eq!(ALL.iter().filter(|launcher| launcher.agent == agent).count(), 1, "{agent:?}");
    }
}

/// Those of a page's table of agents.
fn rows(page: &str) -> impl Iterator<Item = &str> {
    let table = page.lines().skip_while(|line| !line.starts_with("| Agent |"));
    table.take_while(|line| line.starts_with('|')).skip(2)
}

#[test]
fn the_table_for_users_says_what_the_profiles_and_launchers_say() {
    let rows = Vec::from_iter(
        rows(include_str!("../../docs/start/supported-agents.md")).map(|row| row.replace('`', "")),
    );
    assert_eq!(rows.len(), ALL.len());
    for launcher in ALL {
        let (agent, start) = (launcher.agent, format!("| [{}](", agent_title(launcher.program())));
        let row = rows.iter().find(|row| row.starts_with(&start)).expect(&start);
        let [_, command, also, forks, differs] =
            Vec::from_iter(row.trim_matches('|').split('|').map(str::trim))[..]
        else {
            panic!("{row}")
        };
        assert_eq!(agent.forks(), launcher.forking.is_some(), "{agent:?}");
        assert_eq!(
            [command, forks, differs],
            [launcher.program(), if agent.forks() { "Yes" } else { "No" }, launcher.losses]
        );
        assert!(also.contains("/aside") || !agent.takes_launch_events(), "{row}");
    }
}

#[test]
fn the_reference_has_each_launcher_with_its_tested_version() {
    let rows = Vec::from_iter(rows(include_str!("../../docs/reference/agents.md")));
    for launcher in ALL {
        let start = format!("| [`{}`](", launcher.program());
        let row = rows.iter().find(|row| row.starts_with(&start)).expect(&start);
        assert_eq!(row.split(" | ").nth(1), Some(launcher.tested_version), "{row}");
    }
}
