//! Prometheus metrics.

use sidewire_sim::Api;

use crate::common::http;
use crate::misses::{change_the_day, set_up};

#[tokio::test]
async fn counters_follow_the_ledger_and_no_label_holds_a_clients_text() {
    let (sim, gateway, mut agent) = set_up(Api::Messages).await;
    change_the_day(&mut agent);
    agent.say("two").await;
    for model in 0..3 {
        agent.fields["model"] = format!("private-{model}").into();
        agent.say("more").await;
    }
    gateway.rows(5).await;
    let text = gateway.run(&["metrics"]).await.stdout;
    let labels = r#"agent="opencode",route="up",model="claude-sonnet-5-5",purpose="main""#;
    let written: u64 = sim.exchanges()[..2].iter().map(|it| it.usage.unwrap().cache_write).sum();
    for line in [
        format!("sidewire_tokens_total{{{labels},kind=\"cache_write\"}} {written}.0\n"),
        r#"sidewire_misses_total{agent="opencode",cause="system_text"} 1.0"#.into(),
        r#"sidewire_lost_usd_total{agent="opencode",cause="expiry"} 0.0"#.into(),
        r#"model="other",purpose="main",outcome="ok"} 3.0"#.into(),
    ] {
        assert!(text.contains(&line), "{line} is not in {text}");
    }
    assert!(!text.contains("private") && !text.contains("# EOF"));
    for (name, _) in text.lines().filter_map(|line| line.split_once('{')) {
        assert!(
            text.contains(&format!("# HELP {name} ")) && text.contains(&format!("# TYPE {name} counter\n"))
        );
    }
    assert_eq!(
        http().get(format!("{}/_sidewire/v1/metrics", gateway.url)).send().await.unwrap().status(),
        401
    );
}
