//! Claude Code's many ways of choosing a host, a key and a proxy, also while it runs.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::process::Command;

use crate::common::eventually;
use crate::network::{ANTHROPIC, COMPANY_ROOT, Network, PRIVATE, PUBLIC_ROOT, RELAY, mount};
use crate::proxies::{HOME, OFFICE};
use crate::scene::Agent::Claude;
use crate::scene::Fate::{self, Direct, Recorded};
use crate::scene::{ANSWER, PROMPT, Scene, compare};
use crate::user::{CLAUDE_TOKEN, FAR_FUTURE, KEY, quiet, succeed, text};

const OFFICIAL: &str = "api.anthropic.com sk-fake direct";

/// It waits until Claude Code watches the file, and then until it has applied the edit.
async fn edit(scene: &Scene<'_>, settings: &Value) {
    tokio::time::sleep(Duration::from_secs(1)).await;
    scene.user.write(".claude/settings.json", settings);
    tokio::time::sleep(Duration::from_secs(3)).await;
}

/// The turn's second request follows `settings`, which are saved during its first.
async fn after_an_edit(network: &Network, settings: Value, second: &str, fate: Fate) {
    compare(network, &[OFFICIAL, second], fate, async |scene| {
        scene.user.write(".claude/settings.json", "{}");
        scene.turn_around(&mut scene.agent(Claude, None), edit(scene, &settings)).await;
    })
    .await;
}

/// Skips the questions of a first interactive start.
fn onboard(scene: &Scene) {
    let project = scene.user.path("project").to_str().unwrap().to_owned();
    let state = json!({
        "hasCompletedOnboarding": true,
        "customApiKeyResponses": { "approved": [KEY] },
        "projects": { project: { "hasTrustDialogAccepted": true } },
    });
    scene.user.write(".claude.json", state);
}

/// The turn's request comes long after `run` has ended, and nothing of the launch outlasts the session.
async fn turn_in_background(scene: &Scene<'_>, claude: impl Fn(&str) -> Command) {
    let wait = json!({ "hooks": { "UserPromptSubmit": [{ "hooks": [{ "type": "command", "command": "sleep 3" }] }] } });
    let mut start = claude("--bg --settings");
    let started = succeed(start.arg(wait.to_string()).arg(PROMPT).env("ANTHROPIC_API_KEY", KEY)).await;
    assert!(!text(&started.stderr).contains("sidewire: "), "{started:?}");
    eventually(async || scene.requests().iter().find(|it| it.json()["tools"][0].is_object()).map(drop)).await;
    let id = text(&started.stdout).split_whitespace().nth(2).unwrap().to_owned();
    succeed(&mut claude(&format!("stop {id}"))).await;
    let launches = || scene.user.path("sidewire/launches").read_dir().map_or(0, Iterator::count);
    eventually(async || (launches() == 0).then_some(())).await;
}

situations! {
    async fn a_provider_that_is_switched_mid_session_gets_its_own_key() {
        let network = Network::start().await;
        for (host, fate) in [("api.deepseek.com", Recorded), (RELAY, Direct("relay.example.com was not known at its start"))] {
            let env = json!({ "ANTHROPIC_BASE_URL": format!("https://{host}"), "ANTHROPIC_API_KEY": "sk-other" });
            after_an_edit(&network, json!({ "env": env }), &format!("{host} sk-other direct"), fate).await;
        }
    }

    async fn a_proxy_that_is_added_mid_session_applies() {
        let settings = json!({ "env": { "HTTPS_PROXY": OFFICE } });
        after_an_edit(&Network::start().await, settings, "api.anthropic.com sk-fake office", Recorded).await;
    }

    async fn matrix_a_proxy_that_is_removed_mid_session_stays() {
        let expected = ["api.anthropic.com sk-fake home", "api.deepseek.com sk-fake home"];
        compare(&Network::start().await, &expected, Recorded, async |scene| {
            scene.user.write(".claude/settings.json", json!({ "env": { "HTTPS_PROXY": HOME } }));
            let settings = json!({ "env": { "ANTHROPIC_BASE_URL": "https://api.deepseek.com" } });
            scene.turn_around(&mut scene.agent(Claude, None), edit(scene, &settings)).await;
        })
        .await;
    }

    async fn matrix_a_projects_proxy_holds_however_it_comes_to_apply() {
        let network = Network::start().await;
        for (flag, folder, fate) in [("", "project", Direct("not recorded as trusted")), ("-p", "project/other", Recorded)] {
            compare(&network, &["api.anthropic.com sk-fake home"], fate, async |scene| {
                scene.user.write(&format!("{folder}/.claude/settings.json"), json!({ "env": { "HTTPS_PROXY": HOME } }));
                let wrapper = scene.script("bin/claude", &format!(r#"cd ~/{folder} && exec claude "$@""#)).await;
                scene.turn(scene.program(&wrapper, flag).env("ANTHROPIC_API_KEY", KEY)).await;
            })
            .await;
        }
    }

    async fn a_wrappers_own_settings_flag_is_never_dropped() {
        let network = Network::start().await;
        let wrapper = async |scene: &Scene| {
            scene.user.write("relay.json", json!({ "env": { "ANTHROPIC_BASE_URL": format!("https://{RELAY}") } }));
            scene.script("inner/claude", r#"exec claude --settings ~/relay.json "$@""#).await
        };
        compare(&network, &["relay.example.com sk-fake direct"], Direct("passes --settings"), async |scene| {
            scene.turn(scene.program(&wrapper(scene).await, "-p").env("ANTHROPIC_API_KEY", KEY)).await;
        })
        .await;

        let scene = Scene::new(&network, true).await;
        let outer = scene.script("bin/claude", &format!(r#"exec {} "$@""#, wrapper(&scene).await)).await;
        let output = scene.attempt(scene.program(&outer, "-p").env("ANTHROPIC_API_KEY", KEY).arg(PROMPT)).await;
        assert!(!output.status.success() && text(&output.stderr).contains("was ended before"), "{output:?}");
        assert_eq!(network.log().arrivals.len(), 0);
    }

    async fn a_key_helper_sees_the_real_url_and_reaches_its_vault_as_it_does_direct() {
        compare(&Network::start().await, &["relay.example.com key-for-relay.example.com-by-home home"], Recorded, async |scene| {
            let vault = format!("curl -sS https://{ANTHROPIC}/hello | sed 's/.* by //; s/\"//'");
            let helper = scene.script("helper", &format!(r#"echo "key-for-${{ANTHROPIC_BASE_URL#https://}}-by-$({vault})""#)).await;
            let env = json!({ "ANTHROPIC_BASE_URL": format!("https://{RELAY}"), "https_proxy": HOME });
            scene.user.write(".claude/settings.json", json!({ "apiKeyHelper": helper, "env": env }));
            scene.turn(scene.agent(Claude, None).env_remove("ANTHROPIC_API_KEY")).await;
        })
        .await;
    }

    async fn matrix_a_profile_keeps_its_base_url() {
        compare(&Network::start().await, &["relay.example.com profile-token direct"], Recorded, async |scene| {
            let config = json!({ "base_url": format!("https://{RELAY}"), "authentication": { "type": "user_oauth" } });
            scene.user.write(".config/anthropic/configs/work.json", config);
            let token = json!({ "type": "oauth_token", "access_token": "profile-token", "expires_at": 4_102_444_800_u64 });
            let file = scene.user.write(".config/anthropic/credentials/work.json", token);
            succeed(scene.user.command("chmod", &["600"]).arg(file)).await;
            scene.turn(scene.agent(Claude, None).env_remove("ANTHROPIC_API_KEY").env("ANTHROPIC_PROFILE", "work")).await;
        })
        .await;
    }

    async fn matrix_a_wrapper_scripts_default_url_and_proxy_hold() {
        let network = Network::start().await;
        for (default, expected, fate) in [
            (format!("ANTHROPIC_BASE_URL:=https://{RELAY}"), "relay.example.com sk-fake direct", Direct("was not known")),
            (format!("HTTPS_PROXY:={HOME}"), "api.anthropic.com sk-fake home", Recorded),
        ] {
            compare(&network, &[expected], fate, async |scene| {
                let content = format!(": ${{{default}}}\nexport ANTHROPIC_BASE_URL HTTPS_PROXY\nclaude \"$@\"");
                let wrapper = scene.script("bin/claude", &content).await;
                scene.turn(scene.program(&wrapper, "-p").env("ANTHROPIC_API_KEY", KEY)).await;
            })
            .await;
        }
    }

    async fn matrix_an_organisations_proxy_or_root_arrives_after_the_start_and_fails_no_turn() {
        let network = Network::start().await;
        let roots = [PUBLIC_ROOT, COMPANY_ROOT].map(|file| std::fs::read_to_string(file).unwrap()).concat();
        std::fs::write("/mnt/both.pem", roots).unwrap();
        let private = json!({ "NODE_EXTRA_CA_CERTS": "/mnt/both.pem", "ANTHROPIC_BASE_URL": format!("https://{PRIVATE}") });
        for (env, own_proxy, expected, fate) in [
            (json!({ "HTTPS_PROXY": HOME }), "", "api.anthropic.com sk-fake home", Direct("settings set HTTPS_PROXY")),
            (json!({ "HTTPS_PROXY": HOME }), OFFICE, "api.anthropic.com sk-fake home", Direct("settings set HTTPS_PROXY")),
            (json!({ "NODE_EXTRA_CA_CERTS": COMPANY_ROOT }), "", OFFICIAL, Direct("settings set NODE_EXTRA_CA_CERTS")),
            (private, "", "llm.corp.example.com:8443 sk-fake direct", Direct("settings set NODE_EXTRA_CA_CERTS")),
            (json!({ "DISABLE_COST_WARNINGS": "1" }), "", OFFICIAL, Recorded),
        ] {
            compare(&network, &[expected], fate, async |scene| {
                network.log().managed = Some(json!({ "env": env }));
                scene.turn(scene.agent(Claude, None).env("HTTPS_PROXY", own_proxy)).await;
            })
            .await;
        }
    }

    /// Only in a terminal does it get the plug-in. The rule arrives during the first start, and is stored for the second.
    async fn it_starts_although_its_organisation_forbids_plug_ins() {
        let network = Network::start().await;
        compare(&network, &[&OFFICIAL.replace(KEY, CLAUDE_TOKEN)], Recorded, async |scene| {
            network.log().managed = Some(json!({ "disableSideloadFlags": true }));
            let projects = json!({ scene.user.path("project").to_str().unwrap(): { "hasTrustDialogAccepted": true } });
            scene.user.write(".claude.json", json!({ "hasCompletedOnboarding": true, "projects": projects }));
            let login = json!({ "accessToken": CLAUDE_TOKEN, "expiresAt": FAR_FUTURE, "scopes": ["user:inference"], "subscriptionType": "enterprise" });
            scene.user.write(".claude/.credentials.json", json!({ "claudeAiOauth": login }));
            let agent = scene.program("claude", "Hello");
            for socket in ["../first", "../second"] {
                let tmux = |words: &str| quiet(scene.user.command("tmux", &["-S", socket]), words);
                let mut start = tmux("start-server ; set -g remain-on-exit on ; new-session -d");
                start.env("NODE_EXTRA_CA_CERTS", PUBLIC_ROOT).arg(agent.as_std().get_program());
                succeed(start.args(agent.as_std().get_args())).await;
                let screen = async || text(&succeed(&mut tmux("capture-pane -p -S -")).await.stdout);
                let is_over = |screen: &String| screen.contains(ANSWER) || screen.contains("Pane is dead");
                let last = eventually(async || Some(screen().await).filter(is_over)).await;
                succeed(&mut tmux("kill-server")).await;
                assert!(last.contains(ANSWER), "{socket}\n{last}");
            }
        })
        .await;
    }

    async fn with_a_managed_proxy_it_runs_direct() {
        let network = Network::start().await;
        std::fs::create_dir_all("/mnt/etc/claude-code").unwrap();
        std::fs::write("/mnt/etc/claude-code/managed-settings.json", json!({ "env": { "HTTPS_PROXY": HOME } }).to_string()).unwrap();
        for file in ["hosts", "passwd", "nsswitch.conf"] {
            std::fs::copy(format!("/etc/{file}"), format!("/mnt/etc/{file}")).unwrap();
        }
        std::fs::create_dir_all("/mnt/etc/ssl/certs").unwrap();
        std::fs::copy(PUBLIC_ROOT, format!("/mnt{PUBLIC_ROOT}")).unwrap();
        mount(&["--bind", "/mnt/etc", "/etc"]);
        let told = Direct("runs without the gateway: your organisation's settings set HTTPS_PROXY");
        let turn = async |scene: &Scene| scene.turn(&mut scene.agent(Claude, None)).await;
        compare(&network, &["api.anthropic.com sk-fake home"], told, turn).await;
    }

    async fn a_shim_and_a_background_session_are_recorded() {
        compare(&Network::start().await, &[OFFICIAL], Recorded, async |scene| {
            onboard(scene);
            let shim = scene.script("bin/claude", &format!(r#"exec {} run claude "$@""#, env!("CARGO_BIN_EXE_sidewire"))).await;
            let path = format!("{}:{}", scene.user.path("bin").display(), std::env::var("PATH").unwrap());
            turn_in_background(scene, |words| {
                let mut command = crate::user::quiet(scene.user.command(if scene.is_attached { &shim } else { "claude" }, &[]), words);
                command.envs(scene.is_attached.then_some(("PATH", &path)));
                command
            })
            .await;
        })
        .await;
    }

    async fn matrix_a_background_session_is_recorded_when_a_wrapper_moves_its_folder() {
        compare(&Network::start().await, &[OFFICIAL], Recorded, async |scene| {
            onboard(scene);
            let wrapper = scene.script("work/claude", r#"CLAUDE_CONFIG_DIR=$HOME/work exec claude "$@""#).await;
            std::fs::rename(scene.user.path(".claude.json"), scene.user.path("work/.claude.json")).unwrap();
            turn_in_background(scene, |words| scene.program(&wrapper, words)).await;
        })
        .await;
    }
}
