//! A refresh limits its output with a field that the model accepts.

use serde_json::{Value, json};
use sidewire_core::dialect::Api;

use crate::wire::request;

#[test]
fn on_chat_it_keeps_the_agents_field_or_takes_the_models() {
    for (model, given, field) in [
        ("gpt-5.5", None, "max_completion_tokens"),
        ("deepseek-v4-pro", None, "max_tokens"),
        ("gpt-4.1", Some("max_tokens"), "max_tokens"),
        ("deepseek-v4-pro", Some("max_completion_tokens"), "max_completion_tokens"),
    ] {
        let mut body = json!({"model": model, "messages": [{"role": "user", "content": "Hello"}]});
        if let Some(given) = given {
            body[given] = 4096.into();
        }
        let refresh = request(Api::Chat, &body).refresh().unwrap();
        body[field] = 1.into();
        assert_eq!(serde_json::from_slice::<Value>(&refresh).unwrap(), body);
    }
}
