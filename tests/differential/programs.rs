//! Programs without a profile.

use crate::network::{Network, OPENAI, PUBLIC_ROOT, RELAY};
use crate::proxies::HOME;
use crate::scene::Fate::{Direct, Recorded};
use crate::scene::{Scene, compare};

const BODY: &str = r#"{"model":"gpt-5.5","messages":[{"role":"user","content":"Hello"}]}"#;

situations! {
    async fn a_base_url_from_a_programs_own_file_is_left_alone() {
        let network = Network::start().await;
        for (set, fate) in [(false, Direct("--via proxy")), (true, Recorded)] {
            compare(&network, &["relay.example.com sk-app direct"], fate, async |scene| {
                scene.user.write("project/.env", format!("OPENAI_BASE_URL=https://{RELAY}/v1\n"));
                let options = format!("{{ method: 'POST', headers: {{ authorization: 'Bearer sk-app' }}, body: '{BODY}' }}");
                scene.user.write("project/app.js", format!("fetch(`${{process.env.OPENAI_BASE_URL}}/chat/completions`, {options}).then((it) => it.text())"));
                let mut node = scene.program("node", "--env-file=.env app.js");
                node.envs(set.then(|| ("OPENAI_BASE_URL", format!("https://{RELAY}/v1"))));
                assert!(scene.attempt(&mut node).await.status.success());
            })
            .await;
        }
    }

    async fn via_proxy_attaches_curl_and_python() {
        let network = Network::start().await;
        let url = format!("https://{OPENAI}/v1/chat/completions");
        let python = format!(
            "from urllib.request import *; urlopen('https://{RELAY}/hello').read(); \
             urlopen(Request('{url}', b'{BODY}', {{'authorization': 'Bearer sk-app'}})).read()"
        );
        let curl = ["curl", "-fsS", "-H", "authorization: Bearer sk-app", "-d", BODY, &url];
        for words in [&curl[..], &["python3", "-c", &python]] {
            compare(&network, &["api.openai.com sk-app home"], Recorded, async |scene: &Scene| {
                let mut command = match scene.is_attached {
                    true => scene.user.sidewire(&[&["run", "--via", "proxy"], words].concat()),
                    false => scene.user.command(words[0], &words[1..]),
                };
                let output = scene.attempt(command.env("https_proxy", HOME).env("SSL_CERT_FILE", PUBLIC_ROOT)).await;
                assert!(output.status.success(), "{output:?}");
            })
            .await;
        }
    }
}
