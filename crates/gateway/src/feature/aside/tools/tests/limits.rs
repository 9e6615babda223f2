use super::super::output::{MAX_BYTES, MAX_LINE_CHARS, MAX_LINES};
use super::super::tree::MAX_FILE_BYTES;
use super::*;

#[test]
fn output_stops_at_each_limit_and_says_which() {
    let project = Project::with(&[
        ("exact", &"x\n".repeat(MAX_LINES)),
        ("tall", &"x\n".repeat(MAX_LINES + 1)),
        ("heavy", &format!("{}\n", "x".repeat(99)).repeat(1000)),
        ("wide", &"漢".repeat(MAX_LINE_CHARS + 1)),
    ]);
    assert!(!project.shell("cat exact").contains('['));
    let tall = project.shell("cat tall");
    assert!(tall.contains("Continue from line 2001.") && tall.contains("limit of 2000 lines"));
    for line in ["cat heavy", "cat heavy heavy", "rg x heavy"] {
        let heavy = project.shell(line);
        assert!(heavy.contains("limit of 50000 bytes") && heavy.len() < MAX_BYTES + 200, "{line}");
    }
    assert_eq!(project.shell("cat wide"), "漢".repeat(MAX_LINE_CHARS) + "… [line cut at 2000 characters]");
}

#[test]
fn long_paths_cannot_swell_the_output() {
    let project = Project::with(&[("a", "x")]);
    let paths = format!(" {}", "漢/".repeat(1000)).repeat(MAX_REQUESTS - 1);
    assert!(project.shell(&format!("rg x a{paths}")).len() < MAX_BYTES);
    let many = project.call("exec_command", json!({"cmd": format!("cat{}", " a".repeat(MAX_REQUESTS + 1))}));
    assert!(many.unwrap_err().contains("at most 32 paths"));
}

#[test]
fn a_large_file_is_refused_and_a_search_owns_up_to_it() {
    let project = Project::with(&[]);
    fs::File::create(project.root.join("big")).unwrap().set_len(MAX_FILE_BYTES + 1).unwrap();
    assert_eq!(project.read("big").unwrap_err(), "big: larger than an aside's limit of 8 MiB.");
    assert!(project.shell("rg x").ends_with("[Files over 8 MiB that were not searched: 1.]"));
}

#[test]
fn the_deadline_ends_a_search_even_inside_a_file() {
    let project = Project::with(&[("a", &"abcdéfghij klmnöpqrst\n".repeat(300_000))]);
    for time in [Duration::ZERO, Duration::from_millis(300)] {
        // A Unicode word boundary leaves only the slowest engine, which would need minutes for this file.
        let slow = json!({"pattern": r"(?:\b.?){300}\d", "path": "a"});
        let result = project.call_within("grep", slow, time).unwrap();
        assert_eq!(result, "[Stopped at an aside's limit of 5 seconds. Ask for less at a time.]");
    }
}
