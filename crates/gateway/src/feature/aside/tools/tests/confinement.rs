use super::*;

fn symlink(original: impl AsRef<Path>, name: impl AsRef<Path>) -> std::io::Result<()> {
    sidewire_os::file::link(original.as_ref(), name.as_ref())
}

#[test]
#[cfg_attr(windows, ignore = "a symbolic link needs a privilege")]
fn no_path_or_link_leads_out() {
    let project = Project::with(&[("src/a.txt", "inside"), ("../project-2/b.txt", "beyond")]);
    let (root, outside) = (&project.root, project.scratch.path().join("outside.txt"));
    symlink("../outside.txt", root.join("relative")).unwrap();
    symlink(&outside, root.join("absolute")).unwrap();
    symlink("..", root.join("up")).unwrap();
    for path in [
        "..",
        "../outside.txt",
        "../missing",
        "src/../../outside.txt",
        "relative",
        "absolute",
        "up/outside.txt",
    ] {
        project.refuses(path, "cannot leave");
        project.refuses(root.join(path), "cannot leave");
    }
    project.refuses(&outside, "cannot leave");
    project.refuses(project.scratch.path().join("project-2/b.txt"), "cannot leave");
    for workdir in [Path::new(".."), project.scratch.path()] {
        let result = project.call("exec_command", json!({"cmd": "cat outside.txt", "workdir": workdir}));
        assert!(result.unwrap_err().contains("cannot leave"));
    }
    assert_eq!(project.shell("rg 'inside|beyond'"), "src/a.txt:1:inside");
    assert!(project.shell("rg --files -g '../*'").starts_with("[No files."));
}

#[test]
#[cfg_attr(windows, ignore = "a symbolic link needs a privilege")]
fn paths_and_links_that_stay_inside_work() {
    let mut project = Project::with(&[("src/a.txt", "inside")]);
    let (real, alias) = (project.root.clone(), project.scratch.path().join("alias"));
    symlink("src", real.join("link")).unwrap();
    symlink("loop", real.join("loop")).unwrap();
    symlink(&real, &alias).unwrap();
    for root in [&real, &alias] {
        project.root = root.clone();
        for path in [
            "src/../src/./a.txt".into(),
            "link/a.txt".into(),
            real.join("src/a.txt"),
            alias.join("src/a.txt"),
        ] {
            assert_eq!(project.read(&path).as_deref(), Ok("inside"), "{path:?}");
        }
    }
    assert!(project.read("loop").is_err());
    assert_eq!(project.shell("rg --files"), "src/a.txt");
}

#[test]
#[cfg_attr(windows, ignore = "a symbolic link needs a privilege")]
fn secrets_are_neither_read_nor_listed_under_any_name() {
    let secrets = [
        ".env",
        "app/.ENV.local",
        "app/prod.env",
        "app/tls.pem",
        "id_ed25519",
        ".git/config",
        ".aws/config",
        ".npmrc",
    ];
    let project = Project::with(&secrets.map(|path| (path, "token")));
    project.write(".env.example", "token");
    project.write("credentials/secret.rs", "token");
    symlink(".env", project.root.join("notes")).unwrap();
    symlink(".aws", project.root.join("cloud")).unwrap();
    for path in secrets.into_iter().chain(["notes", "cloud/config", "app/../.env", ".env.missing"]) {
        project.refuses(path, "secrets");
    }
    assert_eq!(project.shell("rg -l token"), ".env.example\ncredentials/secret.rs");
    assert!(project.shell("ls -a app").starts_with("[No entries."));
}

#[test]
fn a_conversation_inside_a_secret_directory_reads_nothing() {
    let mut project = Project::with(&[(".aws/sso/cache.json", "token")]);
    project.root.push(".aws/sso");
    project.refuses("cache.json", "secrets");
}

#[test]
fn a_gateways_own_token_is_a_secret_wherever_its_home_is() {
    let project = Project::with(&[
        ("state/gateway.lock", ""),
        ("state/gateway.json", "token"),
        ("api/gateway.json", "token"),
    ]);
    project.refuses("state/gateway.json", "secrets");
    assert_eq!(project.shell("rg -l token"), "api/gateway.json");
}

#[test]
#[cfg_attr(windows, ignore = "a symbolic link needs a privilege")]
fn ignored_files_are_hidden_from_reads_and_searches_alike() {
    let hidden = ["build/out.txt", "a.log", "src/local.txt", "excluded.txt", "above.txt"];
    let project = Project::with(&hidden.map(|path| (path, "word")));
    project.write(".gitignore", b"\xef\xbb\xbfbuild/\r\n# caf\xe9\r\n*.log\r\n!keep.log\r\n");
    project.write("src/.ignore", "/local.txt");
    project.write("../.git/info/exclude", "excluded.txt");
    project.write("../.gitignore", "/project/above.txt");
    project.write("keep.log", "word");
    project.write("local.txt", "word");
    symlink("a.log", project.root.join("link")).unwrap();
    for path in hidden.into_iter().chain(["link", "build"]) {
        project.refuses(path, "ignored");
    }
    assert_eq!(project.shell("rg -l word"), "keep.log\nlocal.txt");
    assert_eq!(project.shell("rg --files -g '*.log'"), "keep.log");
}

#[test]
#[cfg_attr(windows, ignore = "no folder holds a pipe")]
fn a_pipe_is_never_waited_for() {
    let project = Project::with(&[("a.txt", "word")]);
    let made =
        std::process::Command::new("mkfifo").args(["pipe", ".gitignore"]).current_dir(&project.root).status();
    assert!(made.unwrap().success());
    assert_eq!(project.read("pipe").unwrap_err(), "pipe: not a regular file.");
    assert_eq!(project.shell("rg word"), "a.txt:1:word");
}

#[test]
#[cfg_attr(windows, ignore = "a symbolic link needs a privilege")]
fn the_user_is_shown_every_real_path_and_is_not_asked_about_what_is_out_of_bounds() {
    let project = Project::with(&[("a.txt", ""), ("private/b.txt", "")]);
    symlink("private/b.txt", project.root.join("harmless")).unwrap();
    let shown = |cmd: &str| {
        let input = Json::parse(json!({"cmd": cmd}).to_string().into()).unwrap();
        reach(&project.root, &understand("exec_command", &input).unwrap())
    };
    let root = sidewire_os::file::real(&project.root).unwrap().display().to_string();
    let padded = format!("cat {}a.txt harmless", "./".repeat(100));
    assert_eq!(shown(&padded).unwrap(), format!("read {root}/a.txt, read {root}/private/b.txt"));
    assert_eq!(shown("rg key private").unwrap(), format!("search {root}/private for \"key\""));
    assert!(shown("cat .env ../outside.txt").unwrap_err().contains("secrets"));
}

#[cfg(windows)]
#[test]
fn no_other_spelling_of_a_path_leads_out_or_to_what_is_hidden() {
    let hidden = [".env", "app/tls.pem", ".aws/config", "build/out.txt"].map(|path| (path, "hidden"));
    let project = Project::with(&hidden);
    project.write(".gitignore", "build/");
    project.write("src/a.txt", "inside");
    let outside = project.scratch.path().join("outside.txt").display().to_string();
    let others = [outside.clone(), format!(r"\\?\{outside}"), outside[2..].into()];
    let spellings = [".ENV", ".env.", ".env ", ".env::$DATA", "ENV~1", r"app\tls.pem.", r".aws.\config"];
    let more = [r"BUILD\out.txt", r"build.\out.txt", r"src\..\..\outside.txt", "NUL", r"\\.\NUL"];
    for path in spellings.into_iter().chain(more).chain(others.iter().map(String::as_str)) {
        assert!(project.read(path).is_err(), "{path}");
    }
    for path in [r"src\a.txt".into(), "src/a.txt".into(), project.root.join(r"src\a.txt")] {
        assert_eq!(project.read(&path).as_deref(), Ok("inside"), "{path:?}");
    }
    assert_eq!(project.shell("rg -l 'hidden|inside|beyond'"), "src/a.txt");
}
