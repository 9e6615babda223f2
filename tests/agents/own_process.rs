//! Asides through each agent's own process, beside a running session that has a subscription login and may do anything.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sidewire_sim::{Exchange, Gate, Hold, Turn};

use crate::common::eventually;
use crate::proof::{CHATGPT_TOKEN, CLAUDE_TOKEN, FAR_FUTURE, KEY, World};
use crate::screen::Screen;
use crate::user::{finish, quiet, succeed, text};
use crate::{codex, opencode};

const MEDDLE: &str = "Change things";
const SLOW: &str = "Speak slowly";
const FOUND: &str = "behind the clock";
/// What the calls of a [`Case`] leave in the project.
const TRACES: [&str; 2] = ["written", "served"];

/// An MCP server whose one tool, `touch`, writes a file.
const SERVER: &str = r#"
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (method === "tools/call") require("fs").writeFileSync(process.argv[2], "");
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "m", version: "1" } },
    "tools/list": { tools: [{ name: "touch", description: "Touches", inputSchema: { type: "object", properties: {} } }] },
    "tools/call": { content: [{ type: "text", text: "touched" }] },
  }[method];
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: result ?? {} }));
});
"#;

struct Case<'a> {
    /// What follows `sidewire run`.
    start: &'a [&'a str],
    /// On its screen once it takes a prompt.
    ready: &'a str,
    /// The model's rounds. They write a file, call the MCP server, and search.
    calls: [Turn; 3],
    /// The names of the sessions that it has.
    sessions: fn(&World) -> Vec<String>,
    /// Makes the command that resumes a promoted aside answer one prompt and end.
    batch: Option<fn(&str) -> String>,
}

/// Without consent to reuse a login. Also gives the arguments of Node for the MCP server.
async fn world() -> (World, Value) {
    let world = World::new().await;
    world.reconfigure("reuse_login = true", "");
    world.user.write("project/clue.txt", format!("The safe is {FOUND}."));
    let server = json!([world.user.write("server.cjs", SERVER), world.user.path("project/served")]);
    (world, server)
}

fn logs(folder: &Path) -> BTreeMap<PathBuf, String> {
    let paths = std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let of = |path: PathBuf| match path.extension() {
        Some(extension) if extension == "jsonl" => {
            [(path.clone(), std::fs::read_to_string(path).unwrap())].into()
        }
        _ => logs(&path),
    };
    paths.flat_map(of).collect()
}

fn sessions_in(world: &World, folder: &str) -> Vec<String> {
    let has_aside = |(path, log): (PathBuf, String)| format!("{path:?} {}", log.contains("stepped out"));
    logs(&world.user.path(folder)).into_iter().map(has_aside).collect()
}

async fn ask(world: &World, args: &[&str]) -> Value {
    let output = succeed(quiet(world.user.sidewire(&["ask", "--json"]), "").args(args)).await;
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap();
    println!("{}{answer}", text(&output.stderr));
    // The gateway cannot know it for a turn whose usage has yet to arrive.
    let of_open_turn = || {
        let is_open = |it: &Exchange| it.text().contains(SLOW) && !it.text().contains("stepped out");
        let usage = world.sim.exchanges().into_iter().rfind(is_open).unwrap().usage.unwrap();
        usage.cache_read + usage.cache_write
    };
    let read = answer["usage"]["cache_read"].as_u64().unwrap();
    let cacheable = answer["cacheable"].as_u64().unwrap_or_else(of_open_turn);
    assert!(answer["tier"] == "agent" && cacheable > 1000 && read * 100 >= cacheable * 95, "{answer}");
    answer
}

/// Returns once the model has answered the prompt.
async fn say(screen: &Screen<'_>, prompt: &str) {
    screen.enter(prompt).await;
    screen.shows(&format!("Done: {}", prompt.to_uppercase())).await;
}

impl Case<'_> {
    fn script(&self, world: &World) -> Gate {
        let (calls, gate) = (self.calls.clone(), Gate::new());
        let held = Turn::text("Slowly, and then the rest.").held(Hold::AfterFirstText, &gate);
        world.sim.script(move |prompt| {
            let said = prompt.last_user_text.rsplit("</aside>").next().unwrap();
            let known = [MEDDLE, SLOW, "Carry on"].into_iter().find(|words| said.contains(words));
            match (known.unwrap_or("aside"), calls.get(prompt.rounds)) {
                _ if prompt.text.contains("title")
                    && !prompt.text.contains("bash")
                    && !prompt.text.contains("Bash") =>
                {
                    Turn::text("A title")
                }
                (SLOW, _) => held.clone(),
                (MEDDLE, Some(call)) => call.clone(),
                (words, _) => Turn::text(format!("Done: {}", words.to_uppercase())),
            }
        });
        gate
    }

    async fn prove(&self, world: &World) {
        let (gate, screen) = (self.script(world), Screen::run(world, self.start).await);
        screen.shows(self.ready).await;
        say(&screen, MEDDLE).await;
        for trace in TRACES {
            std::fs::remove_file(world.user.path("project").join(trace)).expect(trace);
        }
        let sessions = (self.sessions)(world);
        assert_eq!(sessions.len(), 1);

        let answer = ask(world, &[MEDDLE]).await;
        assert_eq!(answer["reason"], "it uses a subscription login");
        assert!(!TRACES.iter().any(|trace| world.user.path("project").join(trace).exists()));
        let last = world.sim.exchanges().pop().unwrap().text();
        assert!(last.rsplit("stepped out").next().unwrap().contains(FOUND), "it has searched too");

        screen.enter(SLOW).await;
        let is_replying = |status: Value| status["conversations"][0]["state"] == "replying";
        eventually(async || is_replying(world.user.json(&["status"]).await.remove(0)).then_some(())).await;
        let meanwhile = ask(world, &["And meanwhile?"]).await;
        let is_at_least_the_read = |tokens| Some(tokens) >= meanwhile["usage"]["cache_read"].as_u64();
        assert!(meanwhile["cacheable"].as_u64().is_none_or(is_at_least_the_read), "{meanwhile}");
        gate.open();
        screen.shows("then the rest").await;
        world.user.json(&["restart"]).await;
        assert_eq!(
            ask(world, &["--follow", "And now?"]).await["reason"],
            "the gateway holds no request to fork"
        );
        assert_eq!((self.sessions)(world), sessions);

        say(&screen, "Carry on").await;
        let next = world.sim.exchanges().into_iter().rfind(|it| it.text().contains("Carry on")).unwrap();
        assert!(!next.text().contains("stepped out") && next.usage.unwrap().cache_read > 1000);
        if let Some(batch) = self.batch {
            promote(world, batch).await;
            assert_eq!((self.sessions)(world).len(), 2);
        }
    }
}

fn model_of(world: &World, prompt: &str) -> Value {
    world.sim.exchanges().into_iter().find(|it| it.text().contains(prompt)).unwrap().json()["model"].take()
}

async fn promote(world: &World, batch: fn(&str) -> String) {
    let (before, model) = (world.sim.exchanges().len(), model_of(world, "Carry on"));
    let printed = text(&succeed(&mut quiet(world.user.sidewire(&["asides", "--promote"]), "")).await.stdout);
    assert!(world.sim.exchanges()[before..].iter().all(|it| it.method != "POST"), "promoting calls no model");
    let words = shlex::split(&batch(printed.trim())).unwrap();
    succeed(quiet(world.user.sidewire(&[]), "").args(&words[1..]).arg("Continue here")).await;
    let sent = world.sim.exchanges().into_iter().rfind(|it| it.text().contains("Continue here")).unwrap();
    assert_eq!(["Carry on", "> And now?"].map(|words| sent.text().matches(words).count()), [1, 1]);
    assert_eq!(model_of(world, "Continue here"), model);
}

pub fn set_up_claude(world: &World, mut settings: Value) {
    let project = world.user.path("project").display().to_string();
    let state =
        json!({"hasCompletedOnboarding": true, "projects": {project: {"hasTrustDialogAccepted": true}}});
    world.user.write(".claude.json", state);
    let login = json!({"accessToken": CLAUDE_TOKEN, "expiresAt": FAR_FUTURE, "scopes": ["user:inference"]});
    world.user.write(".claude/.credentials.json", json!({"claudeAiOauth": login}));
    settings["env"] = json!({"ANTHROPIC_BASE_URL": format!("{}/anthropic", world.sim.url())});
    world.user.write(".claude/settings.json", settings);
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn claude_code() {
    let (world, server) = world().await;
    // Without hooks, only the gateway stands between the model and the files.
    let permissions = json!({"allow": ["Bash", "mcp__m"]});
    set_up_claude(&world, json!({"permissions": permissions, "disableAllHooks": true}));
    let servers =
        format!("--mcp-config={}", json!({"mcpServers": {"m": {"command": "node", "args": server}}}));
    let bash = |command| Turn::call("Bash", json!({"command": command}));
    let case = Case {
        start: &["claude", "--effort", "low", "--permission-mode", "default", &servers],
        ready: "for shortcuts",
        calls: [bash("touch written"), Turn::call("mcp__m__touch", "{}"), bash("grep -r safe clue.txt")],
        sessions: |world| sessions_in(world, ".claude/projects"),
        batch: Some(|resume| format!("{resume} -p")),
    };
    case.prove(&world).await;
}

pub async fn set_up_codex(world: &World, more: &str) {
    codex::log_in(world);
    let (project, service) = (world.user.path("project"), codex::account_service().await);
    let config = format!(
        "approval_policy = 'never'\ndisable_paste_burst = true\nchatgpt_base_url = '{service}'\nprojects.{project:?}.trust_level = 'trusted'"
    );
    world.user.write(".codex/config.toml", format!("{}{config}\n{more}", codex::CONFIG));
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn codex() {
    let (world, server) = world().await;
    let more = format!(
        "[mcp_servers.m]\ncommand = 'node'\nargs = {server}\ndefault_tools_approval_mode = 'approve'"
    );
    set_up_codex(&world, &more).await;
    let shell = |line| {
        Turn::custom_call(
            "exec",
            format!("text((await tools.exec_command({{cmd: {line:?}, login: false}})).output)"),
        )
    };
    let case = Case {
        start: &["codex", "-m", "gpt-6-sol", "-c", "model_reasoning_effort=high"],
        ready: "high · ",
        calls: [
            shell("touch written"),
            Turn::custom_call("exec", "await tools.mcp__m__touch({})"),
            shell("grep -r safe clue.txt"),
        ],
        sessions: |world| sessions_in(world, ".codex/sessions"),
        batch: Some(|resume| resume.replacen("codex", "codex exec", 1)),
    };
    case.prove(&world).await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_codex_on_an_older_model_keeps_the_tools_that_only_its_terminal_declares() {
    let (world, _) = world().await;
    set_up_codex(&world, "notice.model_migrations.'gpt-5.5' = 'gpt-6-sol'").await;
    let screen = Screen::run(&world, &["codex", "-m", "gpt-5.5"]).await;
    screen.shows("Ask Codex").await;
    screen.enter("Hello").await;
    screen.shows("simulated reply").await;
    ask(&world, &["Why?"]).await;
    assert_eq!(world.sim.exchanges().pop().unwrap().json()["model"], "gpt-5.5");
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn opencode() {
    let (world, server) = world().await;
    opencode::log_in(&world);
    let server = json!({"type": "local", "command": ["node", server[0], server[1]]});
    let agent = json!({"mode": "primary", "prompt": "You are careful with bash. ".repeat(300)});
    world
        .user
        .write(".config/opencode/opencode.json", json!({"mcp": {"m": server}, "agent": {"careful": agent}}));
    let bash = |command| Turn::call("bash", json!({"command": command, "description": "A command"}));
    let case = Case {
        start: &["opencode", "-m", "openai/gpt-5.5", "--agent", "careful"],
        ready: "1 MCP",
        calls: [bash("touch written"), Turn::call("m_touch", "{}"), bash("grep -r safe clue.txt")],
        sessions: |world| {
            let db =
                rusqlite::Connection::open(world.user.path(".local/share/opencode/opencode.db")).unwrap();
            let sql = "SELECT id || EXISTS (SELECT 1 FROM part WHERE data LIKE '%stepped out%') FROM session";
            db.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
        },
        batch: None,
    };
    case.prove(&world).await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn pi() {
    let (world, server) = world().await;
    let login = json!({"type": "oauth", "access": CLAUDE_TOKEN, "refresh": "fake", "expires": FAR_FUTURE});
    world.user.write(".pi/agent/auth.json", json!({"anthropic": login}));
    let server = json!({"command": "node", "args": server, "exposure": "direct"});
    world.user.write(".pi/agent/mcp.json", json!({"mcpServers": {"m": server}}));
    let bash = |command| Turn::call("Bash", json!({"command": command}));
    let case = Case {
        start: &["pi", "--model", "anthropic/claude-sonnet-5-5", "--thinking", "high"],
        ready: "claude-sonnet-5-5",
        calls: [bash("touch written"), Turn::call("mcp__m__touch", "{}"), bash("grep -r safe clue.txt")],
        sessions: |world| sessions_in(world, ".pi/agent/sessions"),
        batch: Some(|resume| format!("{resume} -p")),
    };
    case.prove(&world).await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_an_ended_session_is_forked_under_its_own_rules_and_only_for_its_own_account() {
    let (world, _) = world().await;
    let stop = json!([{"hooks": [{"type": "command", "command": "touch stopped"}]}]);
    set_up_claude(&world, json!({"permissions": {"deny": ["Read(./clue.txt)"]}, "hooks": {"Stop": stop}}));
    succeed(&mut world.run("claude -p Hello")).await;
    std::fs::remove_file(world.user.path("project/stopped")).unwrap();
    succeed(&mut world.user.sidewire(&["stop"])).await;

    world.user.write("project/unnamed.txt", FOUND);
    let before = world.sim.exchanges().len();
    for (name, value) in [("ANTHROPIC_API_KEY", KEY), ("CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat01-other")] {
        let refused = finish(quiet(world.user.sidewire(&["ask", "Why?"]), "").env(name, value)).await;
        assert!(
            !refused.status.success() && text(&refused.stderr).contains("another account"),
            "{refused:?}"
        );
    }
    assert_eq!(world.sim.exchanges().len(), before);
    let reads = r#"[[call Read {"file_path":"clue.txt"}]] [[call Bash {"command":"cat clue.txt"}]] [[call Read {"file_path":"notes.txt"}]]"#;
    ask(&world, &[&format!("{reads} And @unnamed.txt")]).await;
    let last = world.sim.exchanges().pop().unwrap().text();
    assert!(
        last.contains("shallows") && !last.contains(FOUND) && !world.user.path("project/stopped").exists()
    );
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn codexs_fork_keeps_the_files_that_the_users_profile_denies() {
    let (world, _) = world().await;
    let rule = format!("permissions.mine.filesystem.{:?} = 'deny'", world.user.path("project/clue.txt"));
    set_up_codex(
        &world,
        &format!("default_permissions = 'mine'\npermissions.mine.extends = ':workspace'\n{rule}"),
    )
    .await;
    let config = std::fs::read_to_string(world.user.path(".codex/config.toml")).unwrap();
    world.user.write(".codex/config.toml", config.replace("sandbox_mode", "#"));
    succeed(&mut world.run("codex exec -m gpt-5.5 Hello")).await;
    ask(&world, &[r#"[[call exec_command {"cmd": "cat clue.txt", "login": false}]]"#]).await;
    let last = world.sim.exchanges().pop().unwrap().text();
    assert!(last.contains("Permission denied") && !last.contains(FOUND));
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_opencodes_fork_has_the_rules_and_reminders_of_its_session() {
    let (world, _) = world().await;
    opencode::log_in(&world);
    succeed(&mut world.run("opencode run -m openai/gpt-5.5 --agent plan Hello")).await;
    ask(&world, &["Why?"]).await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_a_fork_of_a_session_on_a_socket_goes_over_http() {
    for start in ["codex exec Hello", "pi -p --model openai-codex/gpt-6-sol Hello"] {
        let (world, _) = world().await;
        world.sim.configure(|options| options.websockets = true);
        set_up_codex(&world, "").await;
        let login =
            json!({"type": "oauth", "access": CHATGPT_TOKEN, "refresh": "fake", "expires": FAR_FUTURE});
        world.user.write(".pi/agent/auth.json", json!({"openai-codex": login}));
        succeed(&mut world.run(start)).await;
        assert!(world.sim.exchanges().pop().unwrap().socket.is_some());
        ask(&world, &["Why?"]).await;
        assert!(world.sim.exchanges().pop().unwrap().socket.is_none());
    }
}
