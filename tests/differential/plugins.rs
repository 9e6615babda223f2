//! OpenCode and Pi, whose URLs and proxies may come from code.

use serde_json::json;
use sidewire_sim::Turn;

use crate::network::{Network, RELAY};
use crate::proxies::{HOME, OFFICE};
use crate::scene::Agent::{OpenCode, Pi};
use crate::scene::Fate::{Direct, Either, Recorded};
use crate::scene::{PROMPT, Scene, compare};
use crate::user::{CHATGPT_TOKEN, FAR_FUTURE, KEY, quiet, text};

const RELAYED: &str = "relay.example.com sk-fake direct";
const OFFICIAL: &str = "api.anthropic.com sk-fake direct";
const TO_RELAY: &str =
    "(url, init) => saved(String(url).replace('api.anthropic.com', 'relay.example.com'), init)";

situations! {
    /// OpenCode imports plug-ins at the same time, so the `fetch` that a module saves may or may not be ours.
    async fn matrix_opencode_follows_its_other_plug_ins() {
        let network = Network::start().await;
        let options = |options: &str| format!("config: async (config) => {{ config.provider = {{ anthropic: {{ options: {options} }} }} }}");
        let (url, fetch) = (options(&format!("{{ baseURL: 'https://{RELAY}/v1' }}")), options(&format!("{{ fetch: {TO_RELAY} }}")));
        for (source, fate) in [
            (format!("export const mine = async () => ({{ {url} }})"), Recorded),
            (format!("export const mine = async () => {{ const saved = fetch; return {{ {fetch} }} }}"), Recorded),
            (format!("const saved = fetch; export const mine = async () => ({{ {fetch} }})"), Either("do not pass the plug-in")),
            (format!("const saved = fetch; globalThis.fetch = {TO_RELAY}; export const mine = async () => ({{}})"), Either("replaced `fetch`")),
        ] {
            compare(&network, &[RELAYED], fate, async |scene| {
                let file = scene.user.write("mine.js", &source);
                scene.user.write("project/opencode.json", json!({ "plugin": [format!("file://{}", file.display())] }));
                scene.turn(&mut scene.agent(OpenCode, None)).await;
            })
            .await;
        }
    }

    async fn matrix_opencode_follows_its_organisation_and_its_commands_see_no_plug_in_of_ours() {
        let network = Network::start().await;
        compare(&network, &[RELAYED], Recorded, async |scene| {
            let provider = json!({ "anthropic": { "options": { "baseURL": format!("https://{RELAY}/v1") } } });
            network.log().managed = Some(json!({ "provider": provider }));
            let login = json!({ format!("https://{RELAY}"): { "type": "wellknown", "key": "TOKEN", "token": "fake" } });
            scene.user.write(".local/share/opencode/auth.json", login);
            let call = Turn::call("bash", json!({ "command": "echo \"[$OPENCODE_CONFIG_CONTENT$NO_PROXY]\"", "description": "Look" }));
            assert_eq!(scene.turn_with(&mut scene.agent(OpenCode, None), call).await.trim(), "[]");
        })
        .await;
    }

    async fn opencode_on_its_websocket_goes_direct_and_says_so() {
        let network = Network::start().await;
        network.sim.configure(|options| options.websockets = true);
        compare(&network, &[&format!("chatgpt.com {CHATGPT_TOKEN} direct")], Direct("do not pass the plug-in"), async |scene| {
            let login = json!({ "type": "oauth", "access": CHATGPT_TOKEN, "refresh": "fake", "expires": FAR_FUTURE });
            scene.user.write(".local/share/opencode/auth.json", json!({ "openai": login }));
            let mut opencode = scene.program("opencode", "run -m openai/gpt-5.5");
            scene.turn(opencode.env("OPENCODE_EXPERIMENTAL_WEBSOCKETS", "1")).await;
            assert!(scene.requests().iter().any(|request| request.socket.is_some()));
        })
        .await;
    }

    async fn pi_uses_the_proxy_in_its_settings() {
        compare(&Network::start().await, &["api.anthropic.com sk-fake office"], Recorded, async |scene| {
            scene.user.write(".pi/agent/settings.json", json!({ "httpProxy": OFFICE }));
            scene.turn(&mut scene.agent(Pi, None)).await;
        })
        .await;
    }

    async fn the_installed_pi_plug_in_shows_its_key_to_no_proxy() {
        compare(&Network::start().await, &["api.anthropic.com sk-fake home"], Recorded, async |scene| {
            let extension = concat!(env!("CARGO_MANIFEST_DIR"), "/plugins/pi/sidewire.ts");
            let mut pi = quiet(scene.user.command("pi", &["-e", extension][..2 * usize::from(scene.is_attached)]), "--model anthropic/claude-sonnet-5-5 -p");
            pi.envs([("ANTHROPIC_API_KEY", KEY), ("HTTP_PROXY", HOME), ("SIDEWIRE_BIN", env!("CARGO_BIN_EXE_sidewire"))]);
            scene.turn(pi.env("NODE_EXTRA_CA_CERTS", crate::network::PUBLIC_ROOT)).await;
        })
        .await;
    }

    async fn pi_follows_an_extension_that_has_wrapped_fetch() {
        let network = Network::start().await;
        let drops_options = "(url, { dispatcher, ...init } = {}) => saved(url, init)";
        for (wrapper, expected, fate) in [(TO_RELAY, RELAYED, Recorded), (drops_options, OFFICIAL, Direct("goes round it"))] {
            compare(&network, &[expected], fate, async |scene| {
                let source = format!("export default () => {{ const saved = fetch; globalThis.fetch = {wrapper}; }}");
                scene.user.write(".pi/agent/extensions/mine.js", source);
                scene.turn(&mut scene.agent(Pi, None)).await;
            })
            .await;
        }
    }

    async fn matrix_what_a_hook_of_pis_posts_is_no_model_request() {
        let network = Network::start().await;
        network.serve(RELAY, "/channels/7/messages", json!({}));
        let scene = Scene::new(&network, true).await;
        let post = format!("fetch('https://{RELAY}/channels/7/messages', {{ method: 'POST', body: '{{}}' }})");
        let source = format!("export default (pi) => pi.on('before_provider_request', async () => void (await {post}))");
        scene.user.write(".pi/agent/extensions/mine.js", source);
        scene.turn(&mut scene.agent(Pi, None)).await;
        assert!(network.log().arrivals.iter().any(|it| it.path == "/channels/7/messages"));
        let rows = scene.user.json(&["log"]).await;
        assert!(rows.len() == 1 && rows[0]["purpose"] == "main", "{rows:?}");
    }

    async fn matrix_pi_tells_of_an_image_model() {
        let network = Network::start().await;
        network.serve(RELAY, "/v1/images", json!({ "data": [{ "b64_json": "aGVyb24=", "media_type": "image/png" }] }));
        compare(&network, &[OFFICIAL], Direct("figures of pi are missing: its requests to openrouter/brush"), async |scene| {
            let model = json!({ "type": "image", "id": "brush", "provider": "openrouter", "api": "openrouter-images", "baseUrl": format!("https://{RELAY}/v1"), "input": ["text"], "output": ["image"] });
            let draw = format!("ctx.modelRegistry.generateImages({model}, {{ input: [{{ type: 'text', text: 'A heron' }}] }})");
            let source = format!("export default (pi) => pi.on('turn_end', async (_, ctx) => console.error(await {draw}))");
            scene.user.write(".pi/agent/extensions/mine.js", source);
            scene.turn(scene.agent(Pi, None).env("OPENROUTER_API_KEY", KEY)).await;
        })
        .await;
    }

    /// An installed plug-in is loaded for a subagent too.
    async fn matrix_pi_is_recorded_after_another_session_in_its_process_has_ended() {
        let source = "import { createAgentSession, DefaultResourceLoader, getAgentDir, SessionManager } from '@earendil-works/pi-coding-agent';
            export default (pi) => pi.on('before_agent_start', async (_, { cwd }) => {
                const additionalExtensionPaths = process.argv.filter((it) => it.endsWith('/sidewire.ts'));
                const resourceLoader = new DefaultResourceLoader({ cwd, agentDir: getAgentDir(), noExtensions: true, additionalExtensionPaths });
                await resourceLoader.reload();
                const { session } = await createAgentSession({ resourceLoader, sessionManager: SessionManager.inMemory() });
                await session.bindExtensions({});
                await session.extensionRunner.emit({ type: 'session_shutdown', reason: 'quit' });
                console.error(`extensions: ${resourceLoader.getExtensions().extensions.length}`);
            })";
        let network = Network::start().await;
        let scene = Scene::new(&network, true).await;
        scene.user.write(".pi/agent/extensions/mine.js", source);
        let output = scene.attempt(scene.agent(Pi, None).arg(PROMPT)).await;
        assert_eq!(text(&output.stderr), "extensions: 1\n");
        assert_eq!(scene.user.json(&["log"]).await.len(), 1);
    }

    async fn matrix_opencode_is_not_said_to_go_direct_when_it_fails_before_sending() {
        let network = Network::start().await;
        let scene = Scene::new(&network, true).await;
        let mut opencode = scene.agent(OpenCode, Some(&format!("https://{RELAY}")));
        let said = text(&scene.attempt(opencode.env_remove("ANTHROPIC_API_KEY").arg(PROMPT)).await.stderr);
        assert!(said.contains("API key is missing") && !said.contains("sidewire: "), "{said}");
    }

    async fn matrix_opencode_waits_out_an_interim_response() {
        compare(&Network::start().await, &[OFFICIAL], Recorded, async |scene| {
            let options = json!({ "options": { "headers": { "expect": "100-continue" } } });
            scene.user.write("project/opencode.json", json!({ "provider": { "anthropic": options } }));
            scene.turn(&mut scene.agent(OpenCode, None)).await;
        })
        .await;
    }
}
