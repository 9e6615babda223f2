//! A minimal agent for each route of a cloud or reseller.

use serde_json::{Value, json};
use sidewire_sim::{Api, Sim};

use crate::common::dialogue::Dialogue;
use crate::common::{Gateway, http, route};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// With the model in the body, and this header to say whose host it is.
    Plain(Api, &'static str),
    Deployment,
    Vertex,
    Invoke,
    Converse,
    Gemini,
    CodeAssist,
}

#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub form: Form,
    /// `{}` stands for the model.
    pub path: &'static str,
    pub model: &'static str,
}

const fn at(form: Form, path: &'static str, model: &'static str) -> Route {
    Route { form, path, model }
}

const AZURE: &str = "api-key";
pub const COPILOT: &str = "copilot-integration-id";
const ON_BEDROCK: &str = "us.anthropic.claude-sonnet-4-5-20250929-v1:0";
const FLASH: &str = "gemini-3-flash-preview";
pub const CONVERSE: Route = at(Form::Converse, "/model/{}/converse-stream", ON_BEDROCK);
pub const INVOKE: Route = at(Form::Invoke, "/model/{}/invoke-with-response-stream", ON_BEDROCK);
pub const GEMINI: Route = at(Form::Gemini, "/v1beta/models/{}:streamGenerateContent?alt=sse", FLASH);
pub const VERTEX: Route = at(
    Form::Vertex,
    "/v1/projects/p/locations/global/publishers/anthropic/models/{}:streamRawPredict",
    "claude-sonnet-4-5@20250929",
);

pub const STREAMED: [Route; 13] = [
    at(Form::Plain(Api::Responses, AZURE), "/openai/v1/responses", "gpt-6.2-sol"),
    at(Form::Deployment, "/openai/deployments/{}/chat/completions?api-version=2024-10-21", "gpt-5-mini"),
    at(Form::Plain(Api::Messages, AZURE), "/anthropic/v1/messages", "claude-sonnet-5-5"),
    at(Form::Plain(Api::Messages, COPILOT), "/v1/messages", "claude-sonnet-4.6"),
    at(Form::Plain(Api::Responses, COPILOT), "/responses", "gpt-6.2-sol"),
    at(Form::Plain(Api::Chat, COPILOT), "/chat/completions", "gpt-5-mini"),
    VERTEX,
    INVOKE,
    CONVERSE,
    GEMINI,
    at(Form::Gemini, "/v1beta/models/{}:streamGenerateContent", FLASH),
    at(
        Form::Gemini,
        "/v1/projects/p/locations/global/publishers/google/models/{}:streamGenerateContent?alt=sse",
        FLASH,
    ),
    at(Form::CodeAssist, "/v1internal:streamGenerateContent?alt=sse", FLASH),
];

pub const WHOLE: [Route; 4] = [
    Route { path: "/model/{}/invoke", ..INVOKE },
    Route { path: "/model/{}/converse", ..CONVERSE },
    Route { path: "/v1beta/models/{}:generateContent", ..GEMINI },
    at(Form::CodeAssist, "/v1internal:generateContent", FLASH),
];

pub struct Agent {
    pub route: Route,
    /// Every field but the history.
    pub fields: Value,
    pub history: Vec<Value>,
    /// What ends the last message on Converse.
    pub point: Option<Value>,
    base: String,
}

/// With a system prompt of some 25,000 tokens, which ends in "Monday".
pub async fn set_up(way: Route) -> (Sim, Gateway, Agent) {
    let sim = Sim::start().await;
    let gateway = Gateway::start(&(route(&sim.url()) + "reuse_login = true\n")).await;
    let system = format!("Work with care. {}It is Monday", "Read before you write. ".repeat(4000));
    let schema = json!({"type": "object", "properties": {"path": {"type": "string"}}});
    let plain = |api| {
        let Dialogue { mut fields, history, .. } = Dialogue::with_system(&gateway, api, &system);
        fields["model"] = way.model.into();
        fields.as_object_mut().unwrap().retain(|key, _| api != Api::Chat || key != "thinking");
        (fields, history)
    };
    let thinking = json!({"type": "enabled", "budget_tokens": 1024});
    let (mut fields, history) = match way.form {
        Form::Plain(api, _) => plain(api),
        Form::Deployment => plain(Api::Chat),
        Form::Vertex | Form::Invoke => plain(Api::Messages),
        Form::Converse => {
            let tools = ["read", "bash"]
                .map(|name| json!({"toolSpec": {"name": name, "inputSchema": {"json": schema}}}));
            let fields = json!({"system": [{"text": system}, point()], "toolConfig": {"tools": tools},
                "inferenceConfig": {"maxTokens": 4096}, "additionalModelRequestFields": {"thinking": thinking}});
            (fields, vec![])
        }
        Form::Gemini | Form::CodeAssist => {
            let tools = ["read", "bash"].map(|name| json!({"name": name, "parametersJsonSchema": schema}));
            let fields = json!({"systemInstruction": {"parts": [{"text": system}]}, "tools": [{"functionDeclarations": tools}],
                "generationConfig": {"thinkingConfig": {"includeThoughts": true}}});
            (fields, vec![])
        }
    };
    if let Form::Vertex | Form::Invoke = way.form {
        fields["thinking"] = thinking;
        fields["anthropic_version"] =
            if way.form == Form::Vertex { "vertex-2023-10-16" } else { "bedrock-2023-05-31" }.into();
    }
    fields.as_object_mut().unwrap().retain(|key, _| match key.as_str() {
        "model" => !way.path.contains("{}"),
        key => key != "stream" || way.form != Form::Invoke,
    });
    let base = format!("{}/up", gateway.url);
    (sim, gateway, Agent { route: way, fields, history, point: Some(point()), base })
}

fn point() -> Value {
    json!({"cachePoint": {"type": "default"}})
}

impl Agent {
    pub fn is_gemini(&self) -> bool {
        matches!(self.route.form, Form::Gemini | Form::CodeAssist)
    }

    pub fn push(&mut self, role: &str, text: &str) {
        self.history.push(match self.route.form {
            Form::Converse => json!({"role": role, "content": [{"text": text}]}),
            _ if self.is_gemini() => {
                json!({"role": role.replace("assistant", "model"), "parts": [{"text": text}]})
            }
            Form::Plain(Api::Responses, _) => json!({"role": role, "content": text}),
            _ => json!({"role": role, "content": [{"type": "text", "text": text}]}),
        });
    }

    fn body(&self) -> Value {
        let (mut body, mut history) = (self.fields.clone(), self.history.clone());
        let last = history.last_mut().unwrap();
        match self.route.form {
            Form::Converse => last["content"].as_array_mut().unwrap().extend(self.point.clone()),
            Form::Plain(Api::Messages, _) | Form::Vertex | Form::Invoke => {
                last["content"][0]["cache_control"] = json!({"type": "ephemeral"});
            }
            _ => {}
        }
        let list = match self.route.form {
            Form::Plain(Api::Responses, _) => "input",
            _ if self.is_gemini() => "contents",
            _ => "messages",
        };
        body[list] = history.into();
        if self.route.form != Form::CodeAssist {
            return body;
        }
        json!({"model": self.route.model, "project": "p", "user_prompt_id": self.history.len().to_string(), "request": body})
    }

    pub fn request(&mut self, prompt: &str) -> reqwest::RequestBuilder {
        self.push("user", prompt);
        let path = self.route.path.replace("{}", &self.route.model.replace(':', "%3A"));
        let request = http().post(format!("{}{path}", self.base)).bearer_auth("key").json(&self.body());
        match self.route.form {
            Form::Plain(_, header) => request.header(header, "key").header("anthropic-version", "2023-06-01"),
            _ => request,
        }
    }

    /// Sends a prompt and reads the reply, for which a few words stand in the history.
    pub async fn say(&mut self, prompt: &str) {
        let response = self.request(prompt).send().await.unwrap();
        let (status, body) = (response.status(), response.text().await.unwrap());
        assert_eq!(status, 200, "{:?}: {body}", self.route);
        self.push("assistant", "Done.");
    }
}
