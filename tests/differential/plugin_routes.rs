//! Pi, OpenCode and DSH on the clouds, Gemini and Copilot.

#[allow(dead_code, reason = "the agents' tests use the rest")]
#[path = "../agents/rpc.rs"]
mod rpc;

use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use sidewire_sim::{AWS_ACCESS_KEY, AWS_SECRET_KEY, Turn};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use self::rpc::Rpc;
use crate::common::{eventually, within};
use crate::network::{
    AZURE, BEDROCK, BEDROCK_RUNTIME, COPILOT, COPILOT_INDIVIDUAL, FOUNDRY, GEMINI, GOOGLE_TOKEN, MISTRAL,
    Network, RELAY, VERTEX, VERTEX_CENTRAL, VERTEX_EAST,
};
use crate::proxies::{HOME, OFFICE};
use crate::scene::Fate::{Direct, Recorded};
use crate::scene::{ANSWER, Agent, PROMPT, Scene, compare};
use crate::user::{FAR_FUTURE, KEY, succeed, text};

const SIGNATURE: &str = "AWS4-HMAC-SHA256 Credential=AKIAFAKE";
const ON_BEDROCK: &str = "amazon-bedrock/us.anthropic.claude-sonnet-5-5";
const KEYS: &[(&str, &str)] =
    &[("AWS_ACCESS_KEY_ID", AWS_ACCESS_KEY), ("AWS_SECRET_ACCESS_KEY", AWS_SECRET_KEY)];
const BEARER: &[(&str, &str)] = &[("AWS_BEARER_TOKEN_BEDROCK", KEY)];
/// What every cloud's SDK needs besides a credential. None may look for a metadata service.
const CLOUDS: [(&str, &str); 7] = [
    ("AWS_EC2_METADATA_DISABLED", "true"),
    ("AWS_REGION", "us-east-1"),
    ("AZURE_OPENAI_RESOURCE_NAME", "example"),
    ("AZURE_RESOURCE_NAME", "example"),
    ("GOOGLE_CLOUD_LOCATION", "us-central1"),
    ("GOOGLE_CLOUD_PROJECT", "pond"),
    ("METADATA_SERVER_DETECTION", "none"),
];
const RULE: &str = "Herons are counted one by one, and never twice.\n";

/// An agent on a model, and what the provider and the ledger must see.
struct Route {
    agent: &'static str,
    model: &'static str,
    variables: &'static [(&'static str, &'static str)],
    host: &'static str,
    credential: &'static str,
    provider: &'static str,
}

const fn route(
    (agent, model): (&'static str, &'static str),
    variables: &'static [(&'static str, &'static str)],
    (host, credential, provider): (&'static str, &'static str, &'static str),
) -> Route {
    Route { agent, model, variables, host, credential, provider }
}

const PI_SIGNED: Route = route(("pi", ON_BEDROCK), KEYS, (BEDROCK_RUNTIME, SIGNATURE, "bedrock"));
const PI_BEARER: Route = route(("pi", ON_BEDROCK), BEARER, (BEDROCK_RUNTIME, KEY, "bedrock"));
const PI_GEMINI: Route =
    route(("pi", "google/gemini-3.5-flash"), &[("GEMINI_API_KEY", KEY)], (GEMINI, KEY, "gemini"));
const OPENCODE_SIGNED: Route = Route { agent: "opencode", ..PI_SIGNED };

impl Route {
    fn command(&self, scene: &Scene, mode: &str) -> Command {
        let user = &scene.user;
        lengthen_prompt(scene);
        let google = json!({ "type": "authorized_user", "client_id": "id", "client_secret": "fake", "refresh_token": "fake" });
        let google = user.write(".config/gcloud/application_default_credentials.json", google);
        let copilot = json!({ "github-copilot": { "type": "oauth", "access": KEY, "refresh": KEY, "expires": FAR_FUTURE } });
        if self.provider == "copilot" {
            user.write(".pi/agent/auth.json", &copilot);
            user.write(".local/share/opencode/auth.json", &copilot);
        }
        let custom = |url: String, api, id| json!({ "baseUrl": url, "api": api, "apiKey": KEY, "models": [{ "id": id }] });
        let providers = json!({
            "foundry": custom(format!("https://{FOUNDRY}/anthropic"), "anthropic-messages", "claude-sonnet-5-5"),
            "mantle": custom(format!("https://{BEDROCK}/v1"), "openai-responses", "openai.gpt-5.5"),
        });
        user.write(".pi/agent/models.json", json!({ "providers": providers }));
        user.write(
            ".pi/agent/settings.json",
            json!({ "retry": { "enabled": false }, "compaction": { "keepRecentTokens": 1 } }),
        );
        // For its titles.
        user.write(".config/opencode/opencode.json", json!({ "small_model": self.model }));
        let mut command = scene.program(self.agent, &format!("{mode} --model {}", self.model));
        command
            .envs(CLOUDS)
            .env("GOOGLE_APPLICATION_CREDENTIALS", google)
            .envs(self.variables.iter().copied());
        command
    }

    fn headless(&self, scene: &Scene) -> Command {
        self.command(scene, if self.agent == "pi" { "-p" } else { "run" })
    }

    fn arrival(&self, way: &str) -> String {
        format!("{} {} {way}", self.host, self.credential)
    }

    /// The simulator answers only if a signature is valid.
    async fn prove(&self, network: &Network) {
        println!("{} {} {:?}", self.agent, self.model, self.variables);
        compare(network, &[&self.arrival("office")], Recorded, async |scene| {
            let tier =
                if self.credential == SIGNATURE || self.provider == "copilot" { "agent" } else { "exact" };
            turn_and_aside(scene, self.headless(scene).env("HTTPS_PROXY", OFFICE), tier).await;
            let (rows, sent) = (scene.user.json(&["log"]).await, scene.requests());
            assert!(sent.iter().all(|it| !format!("{:?}", it.headers).contains("sidewire")));
            if !scene.is_attached {
                return;
            }
            let row = rows.iter().find(|row| row["purpose"] == "main").unwrap();
            let usage = sent.iter().find(|it| it.text().contains(RULE.trim())).unwrap().usage.unwrap();
            let counts = ["input", "cache_write", "output"].map(|name| row["usage"][name].as_u64());
            assert_eq!(counts, [usage.input, usage.cache_write, usage.output].map(Some), "{row}");
            let model = self.model.split_once('/').unwrap().1.trim_end_matches("@default");
            assert!(row["agent"] == self.agent && row["provider"] == self.provider, "{row}");
            assert!(
                row["model"].as_str().unwrap().contains(model) && row["cost_usd"].as_f64() > Some(0.0),
                "{row}"
            );
        })
        .await;
    }
}

/// So that what a cache leaves out, up to 2,048 tokens, is less than 5% of it.
fn lengthen_prompt(scene: &Scene) {
    scene.user.write("project/AGENTS.md", RULE.repeat(4000));
}

/// Asks from a shell that is set up as the `agent`'s was, and gives the answer. The provider must have read at least 95%
/// of `cached` tokens from its cache.
pub async fn ask(scene: &Scene<'_>, agent: &Command, tier: &str, cached: u64) -> String {
    let (earlier, mut ask) =
        (scene.requests().len(), scene.user.sidewire(&["ask", "--json", "--files", "Why seven?"]));
    ask.envs(agent.as_std().get_envs().filter_map(|(name, value)| Some((name, value?))));
    let answer: Value = serde_json::from_slice(&succeed(&mut ask).await.stdout).unwrap();
    let read = scene.requests()[earlier].usage.unwrap().cache_read;
    println!("{tier}: read {read} of {cached}");
    assert!(
        answer["tier"] == tier && cached > 1000 && read * 100 >= cached * 95,
        "{read} of {cached}: {answer}"
    );
    assert_eq!(answer["usage"]["cache_read"], read);
    answer["answer"].as_str().unwrap().into()
}

pub async fn turn_and_aside(scene: &Scene<'_>, agent: &mut Command, tier: &str) {
    lengthen_prompt(scene);
    scene.turn(agent).await;
    if scene.is_attached {
        let cached = scene.requests().iter().map(|it| it.usage.unwrap().prompt()).max().unwrap();
        assert_eq!(ask(scene, agent, tier, cached).await, ANSWER);
    }
}

/// What `doctor` has to say, once it has `words`.
async fn doctor_says(scene: &Scene<'_>, words: &str) -> String {
    let said =
        async || text(&scene.user.sidewire(&["doctor"]).env("PATH", "").output().await.unwrap().stdout);
    eventually(async || Some(said().await).filter(|it| it.contains(words))).await
}

situations! {
    async fn pi_on_signed_converse() {
        PI_SIGNED.prove(&Network::start().await).await;
    }

    async fn matrix_opencode_on_gemini() {
        let variables = &[("GOOGLE_GENERATIVE_AI_API_KEY", KEY)];
        Route { agent: "opencode", variables, ..PI_GEMINI }.prove(&Network::start().await).await;
    }

    async fn matrix_pi_on_azure_copilot_and_bedrocks_compatible_endpoint() {
        let network = Network::start().await;
        for route in [
            route(("pi", "azure/gpt-5.5"), &[("AZURE_OPENAI_API_KEY", KEY)], (AZURE, KEY, "azure")),
            route(("pi", "foundry/claude-sonnet-5-5"), &[], (FOUNDRY, KEY, "azure")),
            route(("pi", "github-copilot/claude-sonnet-5.5"), &[], (COPILOT_INDIVIDUAL, KEY, "copilot")),
            route(("pi", "mantle/openai.gpt-5.5"), &[], (BEDROCK, KEY, "bedrock-mantle")),
        ] {
            route.prove(&network).await;
        }
    }

    async fn matrix_pi_on_converse_with_a_key_and_on_gemini() {
        let network = Network::start().await;
        for route in [
            PI_BEARER,
            PI_GEMINI,
            route(("pi", "google-vertex/gemini-3.5-flash"), &[], (VERTEX_CENTRAL, GOOGLE_TOKEN, "vertex")),
        ] {
            route.prove(&network).await;
        }
    }

    async fn matrix_opencode_on_bedrock() {
        let network = Network::start().await;
        for route in [OPENCODE_SIGNED, Route { agent: "opencode", ..PI_BEARER }] {
            route.prove(&network).await;
        }
    }

    async fn matrix_opencode_signs_for_bedrocks_compatible_endpoint() {
        let mantle = route(("opencode", "amazon-bedrock/openai.gpt-5.5"), KEYS, (BEDROCK, SIGNATURE, "bedrock-mantle"));
        mantle.prove(&Network::start().await).await;
    }

    async fn matrix_opencode_on_azure() {
        let azure = route(("opencode", "azure/gpt-5.5"), &[("AZURE_API_KEY", KEY)], (AZURE, KEY, "azure"));
        azure.prove(&Network::start().await).await;
    }

    async fn matrix_opencode_on_foundry_and_copilot() {
        let network = Network::start().await;
        for route in [
            route(("opencode", "azure/claude-sonnet-5-5"), &[("AZURE_API_KEY", KEY), ("ANTHROPIC_API_KEY", KEY)], (FOUNDRY, KEY, "azure")),
            route(("opencode", "github-copilot/gpt-6-sol"), &[], (COPILOT, KEY, "copilot")),
        ] {
            route.prove(&network).await;
        }
    }

    async fn matrix_opencode_on_vertex() {
        let network = Network::start().await;
        let (global, east) = (&[("GOOGLE_CLOUD_LOCATION", "global")], &[("GOOGLE_CLOUD_LOCATION", "us-east5")]);
        for route in [
            route(("opencode", "google-vertex/gemini-3.5-flash"), global, (VERTEX, GOOGLE_TOKEN, "vertex")),
            route(("opencode", "google-vertex-anthropic/claude-sonnet-5-5@default"), east, (VERTEX_EAST, GOOGLE_TOKEN, "vertex")),
        ] {
            route.prove(&network).await;
        }
    }

    /// It speaks Chat Completions.
    async fn matrix_pi_on_mistrals_adapter_is_recorded() {
        let route = route(("pi", "mistral/mistral-medium-latest"), &[("MISTRAL_API_KEY", KEY)], (MISTRAL, KEY, "mistral"));
        compare(&Network::start().await, &[&route.arrival("direct")], Recorded, async |scene| {
            scene.turn(&mut route.headless(scene)).await;
        })
        .await;
    }

    /// Unlike Pi's other adapters, it reads `ALL_PROXY` and ignores `HTTP_PROXY`. Without a proxy it wants HTTP/2,
    /// which the mock lacks.
    async fn matrix_pis_bedrock_adapter_keeps_its_own_choice_of_proxy_and_outlasts_the_gateway() {
        let network = Network::start().await;
        for (name, way) in [("ALL_PROXY", "home"), ("HTTP_PROXY", "direct")] {
            compare(&network, &[&PI_SIGNED.arrival(way)], Recorded, async |scene| {
                let http1 = [("AWS_BEDROCK_FORCE_HTTP1", "1")].into_iter().filter(|_| !scene.is_attached);
                scene.turn(PI_SIGNED.headless(scene).env(name, HOME).envs(http1)).await;
            })
            .await;
        }
        compare(&network, &[&PI_SIGNED.arrival("office")], Direct("it was stopped"), async |scene| {
            let stop = async {
                tokio::spawn(scene.user.sidewire(&["stop"]).output());
                eventually(async || scene.user.home().running().is_none().then_some(())).await;
            };
            scene.turn_around(PI_SIGNED.headless(scene).env("HTTPS_PROXY", OFFICE), stop).await;
        })
        .await;
        compare(&network, &[], Recorded, async |scene| {
            let mut pi = PI_BEARER.headless(scene);
            let output = scene.attempt(pi.env("HTTPS_PROXY", OFFICE).env_remove("NODE_EXTRA_CA_CERTS").arg(PROMPT)).await;
            assert!(text(&output.stderr).contains("unable to verify"), "{output:?}");
        })
        .await;
    }

    async fn matrix_pis_aside_and_compaction_work_on_the_new_apis() {
        let network = Network::start().await;
        for (route, tier) in [(PI_SIGNED, "agent"), (PI_BEARER, "exact"), (PI_GEMINI, "exact")] {
            let scene = Scene::new(&network, true).await;
            scene.user.write("sidewire/config.toml", "compaction.mode = 'summary'");
            let mut pi = Rpc::spawn(route.command(&scene, "--mode rpc"));
            pi.prompt(&format!("{PROMPT}. {}", RULE.repeat(200))).await;
            pi.prompt(PROMPT).await;
            let cached = scene.requests()[1].usage.unwrap().prompt();
            let mut notice = async |message| pi.send(json!({ "type": "prompt", "message": message }), "notify").await["message"].to_string();
            for question in ["/aside Why seven?", "/aside --follow And why not eight?"] {
                let (shown, sent) = (notice(question).await, scene.requests().pop().unwrap());
                println!("{shown}");
                assert!(shown.contains(ANSWER) && shown.contains(tier), "{shown}");
                assert!(sent.text().contains("Why seven?") && sent.usage.unwrap().cache_read * 100 >= cached * 95);
            }
            assert!(notice("/context").await.contains("cache"));
            let (earlier, said) = (scene.requests().len(), pi.notices.len());
            assert!(pi.request(json!({ "type": "compact" })).await["summary"].as_str().unwrap().contains(ANSWER));
            let read = scene.requests()[earlier].usage.unwrap().cache_read;
            if tier == "agent" {
                assert_eq!(pi.notices[said..], ["sidewire: Pi writes this summary itself: its requests are signed"]);
            } else {
                assert!(pi.notices.len() == said && read * 100 >= cached * 80, "{read} of {cached}: {:?}", pi.notices);
            }
            pi.prompt(PROMPT).await;
            pi.quit().await;
            let rows = scene.user.json(&["log"]).await;
            assert_eq!(rows.iter().filter(|row| row["status"] == 200).count(), scene.requests().len());
        }
    }

    async fn matrix_opencode_writes_its_own_summary_where_requests_are_signed() {
        let network = Network::start().await;
        let scene = Scene::new(&network, true).await;
        scene.user.write("sidewire/config.toml", "compaction.mode = 'summary'");
        let small = json!({ "us.anthropic.claude-sonnet-5-5": { "limit": { "context": 66_000, "output": 4000 } } });
        scene.user.write("project/opencode.json", json!({ "provider": { "amazon-bedrock": { "models": small } } }));
        let (notes, reads) = (scene.user.write("project/notes.txt", "A long look at the pond.\n".repeat(1400)), AtomicUsize::new(0));
        network.sim.script(move |prompt| match !prompt.tools.is_empty() && reads.fetch_add(1, Ordering::Relaxed) < 2 {
            true => Turn::call("read", json!({ "filePath": notes })),
            false => Turn::text(ANSWER),
        });
        let output = scene.attempt(OPENCODE_SIGNED.headless(&scene).arg(PROMPT)).await;
        assert!(output.status.success() && text(&output.stderr).contains("OpenCode writes this summary itself"), "{}", text(&output.stderr));
        let rows = scene.user.json(&["log"]).await;
        assert!(rows.iter().any(|row| row["purpose"] == "compaction") && rows.iter().all(|row| row["status"] == 200), "{rows:?}");
    }

    async fn matrix_a_request_on_an_unknown_api_is_told_and_kept_for_doctor() {
        let network = Network::start().await;
        let scene = Scene::new(&network, true).await;
        let cohere = json!({ "cohere": { "options": { "baseURL": format!("https://{RELAY}/v2"), "apiKey": KEY } } });
        scene.user.write("project/opencode.json", json!({ "provider": cohere }));
        let output = scene.attempt(scene.program("opencode", "run -m cohere/command-a-03-2025").arg(PROMPT)).await;
        let reason = "its requests to cohere do not pass the plug-in";
        assert!(network.log().arrivals.iter().any(|it| it.path == "/v2/chat"));
        assert_eq!(text(&output.stderr).matches(reason).count(), 1, "{output:?}");
        doctor_says(&scene, reason).await;

        let interactions = json!({ "baseUrl": format!("https://{RELAY}/v1beta"), "api": "google-interactions", "apiKey": KEY, "headers": { "authorization": "Bearer fake" }, "models": [{ "id": "flash" }] });
        scene.user.write(".pi/agent/models.json", json!({ "providers": { "new": interactions } }));
        network.serve(RELAY, "/v1beta/interactions", json!({}));
        let output = scene.attempt(scene.program("pi", "--model new/flash -p").arg(PROMPT)).await;
        let reason = "the google-interactions API cannot be relayed";
        assert_eq!(text(&output.stderr).matches(reason).count(), 1, "{output:?}");
        doctor_says(&scene, reason).await;
    }

    async fn matrix_a_reply_that_the_gateway_cannot_read_is_told_and_kept_for_doctor() {
        let network = Network::start().await;
        network.serve(RELAY, "/v1/messages", json!(["herons"]));
        for agent in [Agent::Pi, Agent::OpenCode] {
            let scene = Scene::new(&network, true).await;
            scene.user.write(".pi/agent/settings.json", json!({ "retry": { "enabled": false } }));
            // OpenCode keeps asking after such a reply, so it is not waited for.
            let mut command = scene.agent(agent, Some(&format!("https://{RELAY}")));
            let mut child = command.arg(PROMPT).stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
            let mut said = BufReader::new(child.stderr.take().unwrap()).lines();
            let reason = format!("could not read a reply from {RELAY}");
            within(async { while !said.next_line().await.unwrap().expect("it has ended").contains(&reason) {} }).await;
            doctor_says(&scene, &reason).await;
        }
    }

    async fn matrix_dsh_on_gemini() {
        compare(&Network::start().await, &[&PI_GEMINI.arrival("direct")], Recorded, async |scene| {
            let google = json!({ "google": { "apiKeyEnv": "GEMINI_API_KEY" } });
            let patch = json!([
                { "id": "llm-pi-ai", "config": { "providers": google } },
                { "id": "agent-default-model", "config": { "provider": "google", "model": "gemini-3.5-flash" } },
            ]);
            scene.user.write("patch.yml", patch);
            let mut dsh = scene.program("dsh", "--profile headless --patch ../patch.yml");
            turn_and_aside(scene, dsh.env("GEMINI_API_KEY", KEY), "exact").await;
        })
        .await;
    }
}
