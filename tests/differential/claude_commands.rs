//! What Claude Code's commands, hooks and MCP servers see and reach.

use std::cell::RefCell;

use serde_json::json;
use sidewire_sim::Turn;

use crate::network::{ANTHROPIC, COMPANY_ROOT, Network, PRIVATE, RELAY};
use crate::proxies::{HOME, OFFICE};
use crate::scene::Agent::Claude;
use crate::scene::Fate::Recorded;
use crate::scene::compare;

const VARIABLES: &str =
    "env | grep -iE '^[a-z]*_proxy=|CA_CERT|BASE_URL|SIDEWIRE_[BCLOS]|SHELL_PREFIX|my-key' | sort";

fn bash(command: &str) -> Turn {
    Turn::call("Bash", json!({ "command": command }))
}

situations! {
    async fn they_see_the_users_own_variables_shell_and_prefix() {
        let seen = RefCell::new(Vec::new());
        compare(&Network::start().await, &["api.anthropic.com sk-fake office"], Recorded, async |scene| {
            let prefix = scene.script("prefix", "").await;
            std::fs::write(&prefix, "#!/bin/bash\nPREFIXED=yes exec bash -c \"$1\"").unwrap();
            let record = |name: &str| format!("{{ {VARIABLES}; echo $PREFIXED; }} > ../{name}");
            let hooks = json!({ "SessionStart": [{ "hooks": [{ "type": "command", "command": record("hook") }] }] });
            let env = json!({ "NO_PROXY": ".corp", "CLAUDE_CODE_SHELL_PREFIX": prefix });
            scene.user.write(".claude/settings.json", json!({ "hooks": hooks, "env": env }));
            let server = json!({ "mcpServers": { "m": { "command": "bash", "args": ["-c", record("server")], "env": { "my-key": "1" } } } });
            let mut claude = scene.agent(Claude, None);
            claude.env("HTTPS_PROXY", OFFICE).arg(format!("--mcp-config={server}"));
            let command = scene.turn_with(&mut claude, bash(&format!("{VARIABLES}; echo $PREFIXED"))).await;
            let [hook, server] = ["hook", "server"].map(|name| std::fs::read_to_string(scene.user.path(name)).unwrap());
            assert!([&command, &hook, &server].iter().all(|it| it.contains(OFFICE) && it.contains("yes")), "{command}{hook}{server}");
            assert!(server.contains("my-key=1"), "{server}");
            seen.borrow_mut().push([command, hook, server].map(|it| it.replace(&prefix, "PREFIX")));
        })
        .await;
        assert_eq!(seen.borrow()[0], seen.borrow()[1]);
    }

    async fn an_app_with_its_own_env_file_reaches_its_own_provider() {
        let expected = ["api.anthropic.com sk-fake direct", "relay.example.com sk-app direct", "api.anthropic.com sk-fake direct"];
        let shells = RefCell::new(Vec::new());
        compare(&Network::start().await, &expected, Recorded, async |scene| {
            scene.user.write("project/.env", format!("ANTHROPIC_BASE_URL=https://{RELAY}\nAPP_KEY=sk-app\n"));
            let app = "fetch(`${process.env.ANTHROPIC_BASE_URL}/v1/messages`, { method: 'POST', headers: { 'x-api-key': process.env.APP_KEY } })";
            scene.user.write("project/app.js", app);
            let result = scene.turn_with(&mut scene.agent(Claude, None), bash("node --env-file=.env app.js; echo ${BASH_VERSION:+bash}${ZSH_VERSION:+zsh}")).await;
            assert!(["bash", "zsh"].contains(&result.trim()), "{result}");
            shells.borrow_mut().push(result);
        })
        .await;
        assert_eq!(shells.borrow()[0], shells.borrow()[1], "the tool has the shell that it has without a prefix");
    }

    /// The allowed names lead to loopback, which the sandbox refuses unless the user's proxy looks them up.
    async fn a_sandboxed_command_reaches_what_it_reaches_direct() {
        let network = Network::start().await;
        for (proxy, way, reached) in [("", "direct", 0), (HOME, "home", 2)] {
            compare(&network, &[&format!("api.anthropic.com sk-fake {way}")], Recorded, async |scene| {
                let sandbox = json!({
                    "enabled": true,
                    "failIfUnavailable": true,
                    "enableWeakerNestedSandbox": true,
                    "network": { "allowedDomains": [ANTHROPIC, "*.example.com"] },
                    "filesystem": { "denyRead": [scene.user.path("sidewire")] },
                });
                scene.user.write(".claude/settings.json", json!({ "sandbox": sandbox }));
                let curl = format!("curl -sS https://{ANTHROPIC}/hello; curl -sS --cacert {COMPANY_ROOT} https://{PRIVATE}/hello");
                let command = format!("echo in=$SANDBOX_RUNTIME; {curl}; curl -sS http://{RELAY}:8080/none -w '%{{http_code}}'; echo $NODE_EXTRA_CA_CERTS");
                let result = scene.turn_with(scene.agent(Claude, None).env("HTTPS_PROXY", proxy), bash(&command)).await;
                assert!(result.contains("in=1") && !result.contains("404") && !result.contains("launches"), "{result}");
                assert_eq!(result.matches("hello from").count(), reached, "{result}");
            })
            .await;
        }
    }
}
