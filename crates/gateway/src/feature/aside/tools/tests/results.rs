use super::*;

fn project() -> Project {
    Project::with(&[
        ("a.txt", "one\ntwo\nthree\n"),
        ("src/b.rs", "fn Two() {}\n"),
        ("src/deep/c.rs", ""),
        (".hidden", "\n"),
    ])
}

#[test]
#[cfg_attr(windows, ignore = "PowerShell would read an unquoted comma otherwise")]
fn a_read_says_where_to_go_on_and_is_never_blank() {
    let project = project();
    let window = json!({"file_path": project.root.join("a.txt"), "offset": 2, "limit": 1});
    let requests = understand("Read", &Json::parse(window.to_string().into()).unwrap()).unwrap();
    assert_eq!(subject(Some(&project.root), &requests[0]), "a.txt");
    assert_eq!(
        project.call("Read", window).unwrap(),
        "2\ttwo\n[The file has 3 lines. Continue from line 3.]"
    );
    assert_eq!(project.shell("sed -n 2,3p a.txt"), "two\nthree");
    assert_eq!(project.shell("sed -n 9p a.txt"), "[The file ends at line 3.]");
    assert_eq!(project.shell("cat src/deep/c.rs"), "[The file is empty.]");
    assert_eq!(project.shell("cat .hidden"), "\n[Only blank lines.]");
}

#[test]
fn files_are_read_as_editors_save_them() {
    let project = project();
    let saved: [&[u8]; 4] =
        [b"a\r\nb\r\n", b"\xef\xbb\xbfa\nb", b"\xff\xfea\0\r\0\n\0b\0", b"\xfe\xff\0a\0\n\0b"];
    for bytes in saved {
        project.write("f", bytes);
        assert_eq!(project.shell("cat f"), "a\nb");
        assert_eq!(project.shell("rg '^a$' f"), "f:1:a");
    }
    project.write("f", b"caf\xe9");
    assert_eq!(project.shell("cat f"), "caf\u{fffd}");
    project.write("f", b"one\0");
    assert_eq!(project.read("f").unwrap_err(), "f: a binary file.");
    assert_eq!(project.shell("rg -l one"), "a.txt");
}

#[test]
fn searches_follow_ripgrep() {
    let project = project();
    for (line, result) in [
        ("rg -S two", "a.txt:2:two\nsrc/b.rs:1:fn Two() {}"),
        ("rg -S Two", "src/b.rs:1:fn Two() {}"),
        ("rg -i -t rust -l two", "src/b.rs"),
        ("rg -F 'o()'", "src/b.rs:1:fn Two() {}"),
        ("rg -c -w -e one -e two -e thr", "a.txt:2"),
        ("rg -C1 two a.txt", "a.txt-1-one\na.txt:2:two\na.txt-3-three"),
        (r"rg -U 'one\n.*'", "a.txt:1:one\na.txt:2:two"),
        ("rg --files -g '*.{rs,txt}' -g '!deep'", "a.txt\nsrc/b.rs"),
        ("rg --files -g 'src/*.rs' src", "src/b.rs"),
        ("ls", "a.txt\nsrc/"),
        ("ls -a", ".hidden\na.txt\nsrc/"),
    ] {
        assert_eq!(project.shell(line), result, "{line}");
    }
    let inside =
        project.call("exec_command", json!({"cmd": "rg -l fn", "workdir": project.root.join("src")}));
    assert_eq!(inside.unwrap(), "b.rs");
    let spanning = project.call("Grep", json!({"pattern": "one.*three", "multiline": true}));
    assert_eq!(spanning.unwrap(), "a.txt");
}

#[test]
fn a_glob_is_read_from_where_it_searches_unless_it_is_absolute() {
    let project = project();
    project.write("src/d.txt", "");
    let find = |input| project.call("find", input).unwrap();
    assert_eq!(find(json!({"pattern": "deep/*.rs", "path": "src"})), "src/deep/c.rs");
    assert_eq!(
        find(json!({"pattern": "**/*.rs", "limit": 1})),
        "src/b.rs\n[There is more beyond the requested limit.]"
    );
    assert_eq!(find(json!({"pattern": project.root.join("*.txt")})), "a.txt");
}

#[test]
#[cfg_attr(windows, ignore = "it has the system's words for an error")]
fn an_error_names_its_cause_and_does_not_stop_the_other_paths() {
    let project = project();
    assert!(project.call("grep", json!({"pattern": "("})).unwrap_err().contains("invalid pattern"));
    assert!(project.call("find", json!({"pattern": "["})).unwrap_err().contains("invalid pattern"));
    assert!(project.read("x/".repeat(1500)).unwrap_err().contains("No such file"));
    let both = project.shell("cat gone src/b.rs");
    assert!(
        both.starts_with("==> gone <==\ngone: No such file")
            && both.ends_with("==> src/b.rs <==\nfn Two() {}"),
        "{both}"
    );
}

#[test]
#[cfg_attr(windows, ignore = "PowerShell would read an unquoted backslash otherwise")]
fn grep_and_find_give_what_the_real_ones_would() {
    let project = project();
    for (line, result) in [
        ("grep -rn two .", "a.txt:2:two"),
        (r"grep -rli 'one\|fn two()' 2>/dev/null", "a.txt\nsrc/b.rs"),
        ("grep -rc --color 'one|two' a.txt", "[No matches. Ignored, secret and binary files are left out.]"),
        ("grep -cE 'one|two' a.txt", "a.txt:2"),
        ("grep -ril --include='*.rs' two", "src/b.rs"),
        ("grep -ril two --exclude-dir=src .", "a.txt"),
        ("find . -name '*.rs'", "src/b.rs\nsrc/deep/c.rs"),
        ("find src -maxdepth 1 -type f", "src/b.rs"),
        ("find . -type d", "src\nsrc/deep"),
        (r"find . \( -iname 'A.*' -o -name '*.rs' \) -not -path '*/deep/*'", "a.txt\nsrc/b.rs"),
        ("find . -path '*src/de*'", "src/deep/c.rs"),
        ("find . -name '*.rs' -not -name deep", "src/b.rs\nsrc/deep/c.rs"),
        ("grep -rl Two . --include=*.rs", "src/b.rs"),
    ] {
        for (name, key) in [("Bash", "command"), ("bash", "command"), ("exec_command", "cmd")] {
            assert_eq!(project.call(name, json!({ key: line })).unwrap(), result, "{line}");
        }
    }
    for line in [
        "find . -delete",
        r"find . -exec rm '{}' \;",
        "find . -fprint out",
        "find . -name 'a*' -name '*.txt'",
        "grep -f a.txt src",
        "grep -v one a.txt",
        "grep one a.txt >out",
    ] {
        assert!(
            project.call("Bash", json!({"command": line})).unwrap_err().contains("not available"),
            "{line}"
        );
    }
}

#[test]
fn grep_takes_posix_expressions() {
    let project = Project::with(&[("a", "echo $HOME a^b x[0] c:\\d\nx() {\n")]);
    for (pattern, count) in [
        ("'$HOME'", 1),
        ("'a^b'", 1),
        ("'[[]0]'", 1),
        (r"'[\]d$'", 1),
        ("'^x() {$'", 1),
        (r"'^echo\|^x'", 2),
        ("'[[:digit:]]'", 1),
        (r"-E 'x\(\) {'", 1),
        ("-E 'o{1} |[]]'", 1),
        (r"-P '\d'", 1),
    ] {
        assert_eq!(project.shell(&format!("grep -c {pattern} a")), format!("a:{count}"), "{pattern}");
    }
}
