//! The control API's OpenAPI document, from which the plug-ins' types are generated.

use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use crate::*;

#[derive(Default)]
struct Document {
    paths: Map<String, Value>,
    schemas: Map<String, Value>,
}

impl Document {
    fn of<T: ToSchema>(&mut self) -> Value {
        let mut all = vec![(T::name().into_owned(), T::schema())];
        T::schemas(&mut all);
        self.schemas.extend(all.into_iter().map(|(name, schema)| (name, json!(schema))));
        json!({"$ref": format!("#/components/schemas/{}", T::name())})
    }

    fn add(&mut self, call: &str, summary: &str, body: Option<Value>, (kind, answer): (&str, Value)) {
        let success = json!({"description": "The answer", "content": {kind: {"schema": answer}}});
        self.operation(call, summary, body, ("200", success));
    }

    /// `call` is the method and path, then `?` and the name of a query parameter if it has one.
    fn operation(
        &mut self,
        call: &str,
        summary: &str,
        body: Option<Value>,
        (status, success): (&str, Value),
    ) {
        let (method, target) = call.split_once(' ').unwrap_or_default();
        let (path, parameter) = target.split_once('?').unwrap_or((target, ""));
        let refusal = self.of::<Refusal>();
        let mut operation = json!({"summary": summary, "responses": {
            status: success,
            "default": {"description": "A refusal", "content": {WHOLE: {"schema": refusal}}},
        }});
        if let Some(body) = body {
            operation["requestBody"] = json!({"required": true, "content": {WHOLE: {"schema": body}}});
        }
        if !parameter.is_empty() {
            operation["parameters"] =
                json!([{"name": parameter, "in": "query", "schema": {"type": "string"}}]);
        }
        self.paths.entry(path).or_insert(json!({}))[method.to_lowercase()] = operation;
    }

    fn without_answer(&mut self, call: &str, summary: &str, body: Option<Value>) {
        self.operation(call, summary, body, ("204", json!({"description": "Done"})));
    }

    fn without_body<Answer: ToSchema>(&mut self, call: &str, kind: &str, summary: &str) {
        let answer = self.of::<Answer>();
        self.add(call, summary, None, (kind, answer));
    }

    fn list<Each: ToSchema>(&mut self, call: &str, summary: &str) {
        let answer = json!({"type": "array", "items": self.of::<Each>()});
        self.add(call, summary, None, (WHOLE, answer));
    }

    fn with_body<Body: ToSchema, Answer: ToSchema>(&mut self, call: &str, kind: &str, summary: &str) {
        let (body, answer) = (self.of::<Body>(), self.of::<Answer>());
        self.add(call, summary, Some(body), (kind, answer));
    }
}

const WHOLE: &str = "application/json";
/// One event a line. Hanging up cancels the work.
const EVENTS: &str = "application/x-ndjson";

pub fn openapi() -> Value {
    let mut api = Document::default();
    api.without_body::<Status>("GET /status", WHOLE, "The gateway and its conversations");
    api.without_body::<HostSettings>("GET /settings", WHOLE, "What plug-ins need of the configuration");
    api.without_body::<ContextViews>("GET /context?session", WHOLE, "One session's context, in words");
    api.without_body::<Status>("POST /stop", EVENTS, "Finish open streams and exit");
    api.with_body::<RouteRequest, Route>("POST /routes", WHOLE, "Find or register the route for a URL");
    let forward = Some(api.of::<Forward>());
    api.without_answer("POST /forward", "Relay this connection's later requests to an origin", forward);
    api.without_answer("GET /proof", "Answer x-sidewire-challenge in x-sidewire-proof; needs no token", None);
    let handover = Some(api.of::<Handover>());
    api.add(
        "POST /handover",
        "Pass the address on to a new gateway",
        handover,
        (WHOLE, json!({"type": "null"})),
    );
    api.of::<Redirect>();
    api.with_body::<Launch, LaunchEvent>(
        "POST /launches",
        EVENTS,
        "Attach an agent while the stream is open",
    );
    api.with_body::<SessionEvent, SessionReply>("POST /sessions", WHOLE, "Report what the wire shows late");
    api.with_body::<Ask, AskEvent>("POST /asides", EVENTS, "Ask a side question");
    api.list::<Aside>("GET /asides", "The asides in memory, newest first");
    api.list::<Activity>("GET /activity", "The conversations with their newest requests");
    api.list::<Why>("GET /misses", "The newest cache misses, with their excerpts");
    api.with_body::<Warm, Conversation>("POST /warm", WHOLE, "Switch keep-warm for a conversation");
    api.add("GET /metrics", "Prometheus metrics", None, ("text/plain", json!({"type": "string"})));
    api.without_body::<AskEvent>("GET /asides/events?aside", EVENTS, "An aside from its start");
    api.without_body::<Aside>("POST /asides/stop?aside", WHOLE, "Stop a reply");
    api.add(
        "GET /asides/framed?aside",
        "An aside as its agent gets it",
        None,
        (WHOLE, json!({"type": "string"})),
    );
    api.without_body::<SentBack>("POST /asides/send-back?aside", WHOLE, "Send an aside to its agent");
    api.with_body::<HookOffer, HookCheck>(
        "POST /asides/hooks",
        EVENTS,
        "Judge a session's reads while the stream is open",
    );
    api.with_body::<Decision, Decision>("POST /asides/decisions", WHOLE, "Answer a permission or a check");
    api.with_body::<Compact, Compacted>("POST /compactions", EVENTS, "Compact a span");
    let checkpoint = Some(api.of::<Checkpoint>());
    api.add(
        "POST /checkpoints",
        "Show a checkpoint for replay",
        checkpoint,
        (WHOLE, json!({"type": "null"})),
    );
    api.with_body::<Search, Searched>("POST /searches", EVENTS, "Run a hosted search");
    api.with_body::<Browse, Browsed>("POST /browse", EVENTS, "Probe or use the stateful search protocol");
    json!({
        "openapi": "3.1.0",
        "info": {"title": "sidewire control API", "version": "1"},
        "servers": [{"url": PREFIX}],
        "security": [{"token": []}],
        "paths": api.paths,
        "components": {"schemas": api.schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    })
}
