use super::*;

fn call(name: &str, input: &str) -> Result<Vec<Request>, Refusal> {
    requests(name, &Json::parse(input.to_owned().into()).unwrap())
}

fn command(line: &str) -> Result<Vec<Request>, Refusal> {
    requests("exec_command", &Object::default().with("cmd", Json::string(line)).into())
}

fn script(text: &str) -> Result<Vec<Request>, Refusal> {
    requests("exec", &Json::string(text))
}

fn one(path: &str, action: Action, skip: usize, limit: Option<usize>) -> Result<Vec<Request>, Refusal> {
    Ok(vec![Request { workdir: String::new(), path: path.into(), action, window: Window { skip, limit } }])
}

fn search(pattern: &str) -> Search {
    Search { patterns: vec![pattern.into()], ..Search::default() }
}

fn glob(glob: &str) -> Filter {
    Filter { globs: vec![glob.into()], ..Filter::default() }
}

const PLAIN: Action = Action::Read { numbered: false };
const NUMBERED: Action = Action::Read { numbered: true };

#[test]
fn each_agents_read_counts_lines_from_one() {
    assert_eq!(call("read", r#"{"path":"a","offset":3,"limit":2}"#), one("a", PLAIN, 2, Some(2)));
    assert_eq!(call("Read", r#"{"file_path":"/a","offset":0}"#), one("/a", NUMBERED, 0, None));
    assert_eq!(
        call("read", r#"{"filePath":"/a","offset":"3","limit":2.0}"#),
        one("/a", NUMBERED, 2, Some(2))
    );
    assert_eq!(call("read", r#"{"path":"a","offset":null,"limit":null}"#), one("a", PLAIN, 0, None));
}

#[test]
fn each_agents_grep_keeps_its_options() {
    let pi = r#"{"pattern":"x","path":"src","glob":"*.rs","ignoreCase":true,"literal":true,"context":2,"limit":9}"#;
    let wanted = Search { case: Case::Insensitive, literal: true, before: 2, after: 2, ..search("x") };
    assert_eq!(call("grep", pi), one("src", Action::Grep(wanted, glob("*.rs")), 0, Some(9)));

    let opencode = r#"{"pattern":"x","path":"","include":"*.ts"}"#;
    assert_eq!(call("grep", opencode), one(".", Action::Grep(search("x"), glob("*.ts")), 0, None));

    let files = Search { report: Report::Files, ..search("x") };
    assert_eq!(call("Grep", r#"{"pattern":"x"}"#), one(".", Action::Grep(files, Filter::default()), 0, None));
    let claude =
        r#"{"pattern":"x","output_mode":"content","-C":1,"-A":3,"multiline":true,"offset":4,"head_limit":5}"#;
    let wanted = Search { before: 1, after: 3, multiline: true, dot_all: true, ..search("x") };
    assert_eq!(call("Grep", claude), one(".", Action::Grep(wanted, Filter::default()), 4, Some(5)));
}

#[test]
fn find_and_ls_go_by_several_names() {
    for name in ["find", "glob", "Glob"] {
        assert_eq!(
            call(name, r#"{"pattern":"*.rs","path":"src"}"#),
            one("src", Action::Find(glob("*.rs")), 0, None)
        );
    }
    for name in ["ls", "list", "LS"] {
        assert_eq!(call(name, "{}"), one(".", Action::List { dotfiles: true }, 0, None));
    }
}

#[test]
fn other_tools_are_unavailable_and_a_bad_parameter_is_named() {
    for name in ["edit", "Write", "apply_patch", "write_stdin", "webfetch", "exec"] {
        assert_eq!(call(name, r#"{"command":"cat a","path":"a"}"#), Err(Refusal::Unavailable), "{name}");
    }
    for (name, input, parameter) in [
        ("read", "[]", "path"),
        ("read", r#"{"path":7}"#, "path"),
        ("read", r#"{"path":"a","offset":-1}"#, "offset"),
        ("read", r#"{"path":"a","limit":"NaN"}"#, "limit"),
        ("Grep", r#"{"pattern":"x","output_mode":"all"}"#, "output_mode"),
        ("find", "{}", "pattern"),
        ("shell", r#"{"command":["cat",1]}"#, "command"),
    ] {
        assert_eq!(call(name, input), Err(Refusal::Parameter(parameter)), "{input}");
    }
}

#[test]
fn plain_commands_are_interpreted() {
    assert_eq!(command("cat 'a b;c'\n"), one("a b;c", PLAIN, 0, None));
    assert_eq!(command("/bin/cat -n -- -a"), one("-a", NUMBERED, 0, None));
    assert_eq!(command("sed -n '10,20p' a"), one("a", PLAIN, 9, Some(11)));
    assert_eq!(command("sed -n 7p a"), one("a", PLAIN, 6, Some(1)));
    assert_eq!(command("sed -n '7,+2p' a"), one("a", PLAIN, 6, Some(3)));
    assert_eq!(command("sed -n '7,$p' a"), one("a", PLAIN, 6, None));
    assert_eq!(command("ls -la"), one(".", Action::List { dotfiles: true }, 0, None));
    assert_eq!(command("rg --files -g '*.rs' src"), one("src", Action::Find(glob("*.rs")), 0, None));
    assert_eq!(command("cat a b").unwrap().len(), 2);

    let wanted = Search { case: Case::Smart, before: 2, after: 2, multiline: true, ..search(r"\ba|b$") };
    assert_eq!(
        command(r#"rg -nSUC2 "\ba|b$" src --glob='!x'"#),
        one("src", Action::Grep(wanted, glob("!x")), 0, None)
    );
}

#[test]
fn every_form_of_the_shell_tool_means_the_same() {
    let wanted = call("exec_command", r#"{"cmd":"cat a","workdir":"src"}"#);
    assert_eq!(wanted.as_ref().unwrap()[0].workdir, "src");
    assert_eq!(call("shell_command", r#"{"command":"cat a","workdir":"src"}"#), wanted);
    assert_eq!(call("shell", r#"{"command":["cat","a"],"workdir":"src"}"#), wanted);
    assert_eq!(call("shell", r#"{"command":["bash","-lc","cat a"],"workdir":"src"}"#), wanted);
    assert_eq!(script(r#"text((await tools.exec_command({cmd:"cat a", workdir:"src"})).output)"#), wanted);
    let bound = "// look\nconst r = await tools.exec_command({\n  cmd: 'cat a',\n  workdir: 'src',\n  tty: false,\n});\ntext(r.output);";
    assert_eq!(script(bound), wanted);
}

#[test]
fn what_needs_a_real_shell_is_refused_with_what_works() {
    let lines = [
        " ",
        "cat",
        "cat -",
        "cat 'a",
        "cat a | wc",
        "cat a; ls",
        "cat a && ls",
        "cat a\nls",
        "cat a > b",
        "cat *.rs",
        "cat $F",
        "cat \"$F\"",
        "cat \"$(ls)\"",
        "cat `ls`",
        "cat ~/a",
        "F=1 cat a",
        "touch a",
        "./cat a",
        "bash -c 'cat a | wc'",
        "sed -i s/a/b/ a",
        "sed -n '1w b' a",
        "sed 1p a",
        "sed -n 0p a",
        "sed -n 1p a b",
        "ls -R",
        "rg",
        "rg --pre cat x",
        "rg --no-ignore x",
        "rg -L x",
        "rg -v x",
        "rg -A x",
        "rg x -g",
    ];
    for line in lines {
        let refusal = command(line).expect_err(line).to_string();
        assert!(refusal.contains("is not available in an aside. No shell runs here."), "{line}: {refusal}");
    }
}

#[test]
fn a_script_may_only_pass_literals_and_print() {
    let line = r#"text((await tools.exec_command({cmd: "rg 'f\\(x)' // '@'"})).output);"#;
    assert_eq!(script(&line.repeat(2)).unwrap().len(), 4);
    for text in [
        "",
        "text(1)",
        "text(await tools.exec_command())",
        "text(await tools.exec_command({cmd: name}))",
        r#"text(await tools.exec_command({cmd: "cat " + name}))"#,
        r#"if (x) text(await tools.exec_command({cmd: "cat a"}))"#,
        r#"text(await tools.exec_command({cmd: "cat a"})); await tools.apply_patch("x")"#,
        r#"text((await tools.exec_command({cmd: "cat a"})).output.length)"#,
        &format!("text(await tools.exec_command({{x: {}}}))", "[".repeat(8000)),
        &line.repeat(200),
    ] {
        assert_eq!(script(text), Err(Refusal::Script), "{text:.80}");
    }
}

#[test]
fn nothing_is_accepted_that_a_real_shell_or_script_would_run_otherwise() {
    for line in
        ["ls # let's look\nrm a # it's stale", "ls #'", "cat 'a\nb'", "ls a\rb", r"ls 'a\' '; rm a; \''"]
    {
        assert!(call("Bash", &serde_json::json!({ "command": line }).to_string()).is_err(), "{line}");
    }
    for input in [
        r#"{"cmd":"cat a","shell":"./deploy.sh"}"#,
        r#"{"cmd":"cat a","env":{"BASH_ENV":"x"}}"#,
        r#"{"cmd":"cat a","\u0063md":"rm a"}"#,
        r#"{"cmd":"cat a","sandbox_permissions":"require_escalated"}"#,
    ] {
        assert!(call("exec_command", input).is_err(), "{input}");
    }
    let cat = r#"text(await tools.exec_command({cmd: "cat a"}))"#;
    for script in [
        format!("// \u{2028}tools.apply_patch('x')\n{cat}"),
        format!("//\rx()\n{cat}"),
        cat.replace('{', "{shell: 'x', "),
    ] {
        assert!(call("exec", &serde_json::json!(script).to_string()).is_err(), "{script}");
    }
    assert!(call("exec", &serde_json::json!(cat).to_string()).is_ok());
    assert!(call("Bash", r##"{"command":"grep '#include' a","description":"Looks","shell":null}"##).is_ok());
}

#[test]
fn greps_color_is_a_flag_only_where_grep_takes_it_for_one() {
    for (line, pattern) in [
        ("grep --color x a", "x"),
        ("grep --color=never x a", "x"),
        ("grep -e --color a", "--color"),
        ("grep -- --color a", "--color"),
    ] {
        assert_eq!(
            command(line),
            one("a", Action::Grep(search(pattern), Filter::default()), 0, None),
            "{line}"
        );
    }
}

#[test]
fn an_offset_a_first_line_and_a_range_each_mean_what_their_agent_means() {
    assert_eq!(
        call("read_file", r#"{"file_path":"/a","offset":3,"limit":2}"#),
        one("/a", NUMBERED, 3, Some(2))
    );
    assert_eq!(call("Read", r#"{"path":"a","line_offset":3,"n_lines":2}"#), one("a", PLAIN, 2, Some(2)));
    assert_eq!(call("Read", r#"{"path":"a","line_offset":-3}"#), Err(Refusal::Parameter("line_offset")));
    let both = [one("/a", NUMBERED, 2, Some(2)).unwrap(), one("/b", NUMBERED, 0, None).unwrap()].concat();
    let files = r#"{"files":[{"path":"/a","start_line":3,"end_line":4},{"path":"/b","end_line":null}]}"#;
    assert_eq!(call("read_files", files), Ok(both));
    assert_eq!(call("read_files", r#"{"files":[]}"#), Err(Refusal::Parameter("files")));
}

#[test]
fn qwen_and_cline_search_in_any_case_and_one_bad_command_refuses_a_list() {
    let any_case = Action::Grep(Search { case: Case::Insensitive, ..search("x") }, Filter::default());
    assert_eq!(call("grep_search", r#"{"pattern":"x"}"#), one(".", any_case.clone(), 0, None));
    assert_eq!(call("search_codebase", r#"{"queries":["x"]}"#), one(".", any_case, 0, None));
    assert_eq!(call("run_commands", r#"{"commands":["cat a"]}"#), one("a", PLAIN, 0, None));
    assert!(call("run_commands", r#"{"commands":["cat a","rm a"]}"#).is_err());
}

#[test]
fn gemini_names_a_folder_in_its_own_way_and_two_names_for_it_are_refused() {
    let exact = Search { literal: true, report: Report::Files, ..search("x") };
    let given = r#"{"pattern":"x","dir_path":"src","case_sensitive":true,"fixed_strings":true,"names_only":true,"total_max_matches":3}"#;
    assert_eq!(call("grep_search", given), one("src", Action::Grep(exact, Filter::default()), 0, Some(3)));
    assert_eq!(
        call("list_directory", r#"{"dir_path":"src"}"#),
        one("src", Action::List { dotfiles: true }, 0, None)
    );
    let lines = r#"{"file_path":"a","start_line":3,"end_line":4}"#;
    assert_eq!(call("read_file", lines), one("a", Action::Read { numbered: true }, 2, Some(2)));
    assert_eq!(
        call("Grep", r#"{"pattern":"x","dir_path":".","path":"/etc"}"#),
        Err(Refusal::Parameter("dir_path"))
    );
}
