//! What a request of sidewire's may offer the model, and what of the agent's it must leave alone.

use serde_json::{Value, json};
use sidewire_core::agent::side;
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::dialect::request::Request;
use sidewire_core::feature::checkpoint::compaction::{self, Span};
use sidewire_core::fork::Mismatch;

use crate::wire::{fork, request, sent, whole};

fn body(request: &Request) -> Value {
    serde_json::from_slice(&request.to_bytes()).unwrap()
}

fn with_tool(api: Api, model: &str, tool: &Value) -> Value {
    let read = json!({"type": "function", "name": "read"});
    let key = if api == Api::Responses { "input" } else { "messages" };
    json!({"model": model, "tools": [read, tool], key: [{"role": "user", "content": "Hello"}]})
}

#[test]
fn a_tool_that_can_act_is_never_callable_in_a_fork_or_a_refresh() {
    let hosted_shell = json!({"type": "shell", "environment": {"type": "container_auto"}});
    for (api, model, tool, keeps_cache) in [
        (Api::Responses, "gpt-5.5", json!({"type": "mcp", "server_label": "tracker"}), true),
        (Api::Responses, "gpt-6-sol", json!({"type": "code_interpreter"}), true),
        (Api::Responses, "gpt-6-sol", hosted_shell, true),
        (Api::Responses, "grok-5", json!({"type": "mcp", "server_label": "tracker"}), false),
        (
            Api::Messages,
            "claude-opus-5-5",
            json!({"type": "mcp_toolset", "mcp_server_name": "tracker"}),
            false,
        ),
        (Api::Messages, "claude-opus-5-5", json!({"type": "web_fetch_20260318", "name": "web_fetch"}), false),
        (Api::Chat, "glm-5", json!({"type": "mcp", "mcp": {"server_label": "tracker"}}), false),
        (Api::Chat, "glm-5", json!({"type": "not_invented_yet"}), false),
    ] {
        let observed = with_tool(api, model, &tool);
        assert!(matches!(fork(api, &observed, &Reply::new(api)).body(), Err(Mismatch::Acts(_))), "{tool}");
        let mut copy = request(api, &observed);
        let refresh = copy.refresh().ok().map(|refresh| Request::parse(api, &refresh, None).unwrap());
        assert_eq!(refresh.map(|refresh| refresh.acting_tools()), keeps_cache.then(Vec::new), "{tool}");
        assert_eq!(copy.disable_acting_tools().is_none(), keeps_cache, "{tool}");
        let fork = sent(&fork(api, body(&copy), &Reply::new(api)));
        let read = json!([observed["tools"][0]]);
        let (tools, choice) = match api {
            _ if keeps_cache => {
                (&observed["tools"], json!({"type": "allowed_tools", "mode": "auto", "tools": read}))
            }
            Api::Messages => (&observed["tools"], json!({"type": "none"})),
            _ => (&read, Value::Null),
        };
        assert_eq!((&fork["tools"], &fork["tool_choice"]), (tools, &choice));
    }
}

#[test]
fn searches_and_the_clients_own_tools_change_nothing() {
    for (api, tool) in [
        (Api::Messages, json!({"type": "web_search_20260318", "name": "web_search"})),
        (Api::Messages, json!({"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"})),
        (Api::Messages, json!({"type": "bash_20250124", "name": "bash"})),
        (Api::Messages, json!({"name": "mcp__tracker__close"})),
        (Api::Responses, json!({"type": "shell", "environment": {"type": "local"}})),
        (
            Api::Responses,
            json!({"type": "namespace", "name": "mcp", "tools": [{"type": "custom", "name": "exec"}]}),
        ),
        (Api::Chat, json!({"type": "builtin_function", "function": {"name": "$web_search"}})),
    ] {
        let observed = with_tool(api, "gpt-6-sol", &tool);
        let mut copy = request(api, &observed);
        assert_eq!((copy.disable_acting_tools(), body(&copy)), (None, observed));
    }
}

#[test]
fn a_tool_is_found_wherever_it_is_declared_and_the_agents_own_choice_is_only_narrowed() {
    let (server, read) =
        (json!({"type": "mcp", "server_label": "a"}), json!({"type": "function", "name": "read"}));
    let allowed = |tools| json!({"type": "allowed_tools", "mode": "auto", "tools": tools});
    for (fields, choice) in [
        (json!({"input": [{"type": "additional_tools", "tools": [server]}]}), json!("none")),
        (json!({"input": [{"type": "tool_search_output", "tools": [server, read]}]}), allowed(json!([read]))),
        (json!({"input": [], "prompt": {"id": "pmpt_1"}}), json!("none")),
        (
            json!({"input": [], "tools": [server, read], "tool_choice": allowed(json!([server]))}),
            json!("none"),
        ),
        (json!({"input": [], "tools": [server, read], "tool_choice": server}), allowed(json!([read]))),
    ] {
        let mut fields = fields;
        fields["model"] = "gpt-6-sol".into();
        let mut copy = request(Api::Responses, &fields);
        assert_eq!((copy.disable_acting_tools(), &body(&copy)["tool_choice"]), (None, &choice), "{fields}");
    }
}

#[test]
fn a_tool_that_the_history_adds_or_withdraws_is_declared_accordingly() {
    let call =
        json!({"type": "tool_use", "id": "t1", "name": "read", "input": {"path": "a", "file_path": "b"}});
    let reply = whole(Api::Messages, json!({"content": [call]}));
    let read = json!({"name": "read", "input_schema": {"properties": {"path": {}}}});
    let added = json!({"type": "tool_addition", "tool": {"type": "tool_definition", "definition": read}});
    let named = |kind| json!({"type": kind, "tool": {"type": "tool_reference", "name": "read"}});
    for (changes, is_declared) in [
        (json!([]), false),
        (json!([added]), true),
        (json!([added, named("tool_removal")]), false),
        (json!([added, named("tool_removal"), named("tool_addition")]), true),
    ] {
        let copy = request(Api::Messages, json!({"messages": [{"role": "system", "content": changes}]}));
        let declared = fork(Api::Messages, body(&copy), &Reply::new(Api::Messages))
            .declared_call(&reply.replay(&copy).unwrap().calls[0]);
        assert_eq!(
            declared.map(|call| format!("{:?}", call.input)).as_deref(),
            is_declared.then_some(r#"{"path":"a"}"#)
        );
    }
}

#[test]
fn a_reply_that_pauses_work_is_left_out_and_a_request_that_resumes_it_is_not_repeated() {
    let call = json!({"type": "tool_use", "id": "t1", "name": "read", "input": {}});
    let result = json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t1"}]});
    for (kind, name) in [("server_tool_use", "code_execution"), ("mcp_tool_use", "close_ticket")] {
        let paused = json!([{"type": kind, "id": "s1", "name": name, "input": {}}, call]);
        let prompt = json!({"role": "user", "content": "Go"});
        let pausing = whole(Api::Messages, json!({"content": paused}));
        let before = sent(&fork(Api::Messages, json!({"messages": [prompt]}), &pausing));
        assert!(!before.to_string().contains("t1"), "{before}");

        let resuming = json!({"messages": [prompt, {"role": "assistant", "content": paused}, result]});
        assert_eq!(fork(Api::Messages, &resuming, &Reply::new(Api::Messages)).body(), Err(Mismatch::Paused));
        assert!(request(Api::Messages, &resuming).refresh().unwrap_err().contains("resume"));
        let ended =
            whole(Api::Messages, json!({"content": [{"type": "mcp_tool_result", "tool_use_id": "s1"}]}));
        assert!(fork(Api::Messages, &resuming, &ended).body().is_ok());
    }
    for (opening, closing) in [
        (
            json!({"type": "mcp_approval_response", "approval_request_id": "a1", "approve": true}),
            json!({"type": "mcp_call", "approval_request_id": "a1"}),
        ),
        (json!({"type": "program", "call_id": "p1"}), json!({"type": "program_output", "call_id": "p1"})),
    ] {
        let resuming = json!({"input": [opening]});
        assert_eq!(
            fork(Api::Responses, &resuming, &Reply::new(Api::Responses)).body(),
            Err(Mismatch::Paused)
        );
        assert!(
            fork(Api::Responses, &resuming, &whole(Api::Responses, json!({"output": [closing]})))
                .body()
                .is_ok()
        );
    }
}

#[test]
fn a_summary_cannot_call_a_remote_server_either() {
    let observed =
        request(Api::Messages, json!({"mcp_servers": [{"name": "a"}], "messages": ["One", "Two"]}));
    let span = Span::of_host_request(observed.clone()).unwrap();
    let summary = compaction::summary_after(&observed, &Reply::new(Api::Messages), &span, 100_000, None);
    assert!(Request::parse(Api::Messages, &summary.unwrap(), None).unwrap().forbids_tools());
}

#[test]
fn what_holds_for_one_request_is_cut_out_and_the_rest_keeps_its_bytes() {
    let beside = |api, text: &str| side::request(request(api, text)).to_bytes();
    assert_eq!(
        beside(
            Api::Messages,
            r#"{"container":{"id":"c","skills":[1.0]},"system":"x-anthropic-billing-header: v=1; cch=a\n\u00e9 cch=b;","messages":[]}"#
        ),
        r#"{"container":{"skills":[1.0]},"system":"x-anthropic-billing-header: v=1;\n\u00e9 cch=b;","messages":[]}"#
    );
    assert_eq!(
        beside(Api::Messages, r#"{"container":"c","system":"cch=b;","messages":[]}"#),
        r#"{"system":"cch=b;","messages":[]}"#
    );
    assert_eq!(
        beside(
            Api::Responses,
            r#"{"prompt_cache_options":{"ttl":"12h","comparison_response_id":"r"},"input":[]}"#
        ),
        r#"{"prompt_cache_options":{"ttl":"12h"},"input":[]}"#
    );
}
