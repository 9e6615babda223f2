//! Makes the manual's command reference from the arguments. `UPDATE_EXPECT=1 cargo test reference` writes it.

use clap::{Arg, Command};

use super::{GROUPS, examples};

const OPENING: &str = "# Commands

<!-- Generated from the arguments by `UPDATE_EXPECT=1 cargo test reference`. -->

`sidewire` alone shows the state and the next step. `sidewire help COMMAND` prints what this page says of a command.
[Scripting](scripting.md) has the exit statuses and what later releases keep.
";

fn page() -> String {
    let mut root = super::command();
    root.build();
    let mut page = format!("{OPENING}\n| To | Use |\n|---|---|\n");
    for (title, names) in GROUPS {
        let links = Vec::from_iter(names.iter().map(|name| format!("[`{name}`](#sidewire-{name})")));
        page += &format!("| {title} | {} |\n", links.join(", "));
    }
    for (title, names) in GROUPS {
        page += &format!("\n## {title}\n");
        for name in *names {
            let command = root.find_subcommand(name).unwrap();
            page += &section(command);
            page += &command.get_subcommands().map(section).collect::<String>();
            let examples = examples::of(name).into_iter().map(|it| format!("sidewire {it}\n"));
            page += &format!("\n```sh\n{}```\n", examples.collect::<String>());
        }
    }
    page
}

fn section(command: &Command) -> String {
    let about = command.get_about().unwrap().to_string();
    let more = command.get_long_about().map(|long| long.to_string()[about.len()..].trim().to_owned());
    let usage = command.clone().render_usage().to_string();
    let usage =
        Vec::from_iter(usage.trim_start_matches("Usage:").lines().map(|it| format!("`{}`", it.trim())));
    let rows: String =
        command.get_arguments().filter(|it| !it.is_hide_set() && it.get_id() != "help").map(row).collect();
    format!(
        "\n### `{}`\n\n{about}.{}\n\n{}\n{}{rows}",
        command.get_bin_name().unwrap(),
        more.map(|more| format!(" {more}")).unwrap_or_default(),
        usage.join(" or "),
        if rows.is_empty() { "" } else { "\n| Argument | Meaning |\n|---|---|\n" },
    )
}

fn row(arg: &Arg) -> String {
    let short = arg.get_short().map(|short| format!("`-{short}`, ")).unwrap_or_default();
    let mut meaning = arg.get_help().unwrap_or_else(|| panic!("{arg} has no help")).to_string();
    if arg.get_action().takes_values() {
        for value in arg.get_default_values() {
            meaning += &format!(" [default: {}]", value.display());
        }
        let values = Vec::from_iter(arg.get_possible_values().into_iter().map(|value| {
            let help = value.get_help().map(|help| format!(" ({help})")).unwrap_or_default();
            format!("`{}`{help}", value.get_name())
        }));
        if !values.is_empty() {
            meaning += &format!(". One of {}", values.join(", "));
        }
    }
    let heading = arg.get_help_heading().map(|heading| format!("{heading}: ")).unwrap_or_default();
    format!("| {short}`{arg}` | {heading}{meaning} |\n")
}

#[test]
fn the_command_reference_says_what_the_arguments_say() {
    expect_test::expect_file!["../../docs/reference/commands.md"].assert_eq(&page());
}
