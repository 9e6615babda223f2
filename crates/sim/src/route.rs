//! What a path asks for, and how the service behind it wraps requests, replies and refusals.
//!
//! A cloud's request is first put in the form that has `model` and `stream` in the body. Claude's is then an ordinary
//! Messages request, as it is inside the real clouds.

use axum::http::{HeaderMap, header};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::exchange::Exchange;
use crate::fault::Fault;
use crate::framing::Framing;
use crate::gemini::{self, Site};
use crate::json::Json;
use crate::options::Options;
use crate::prompt::Api;
use crate::stage::{Answer, Event, Reply};
use crate::{azure, bedrock, copilot, hosted, responses};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Plain(Api),
    Gemini(Site),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Endpoint {
    Generate,
    CountTokens,
    Compact,
    Alpha,
    /// A verb of Code Assist that calls no model.
    Account,
    Unknown,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Service {
    /// The dialect's own provider, or any other that adds nothing to it.
    Native,
    Azure,
    Copilot,
    VertexClaude,
    Invoke,
    Converse,
}

pub(crate) struct Route {
    pub service: Service,
    pub dialect: Dialect,
    pub endpoint: Endpoint,
    /// The model or deployment in the path.
    model: Option<String>,
    /// The last word of the path.
    pub verb: String,
    is_sse: bool,
    /// Azure's content filter shows in replies under `/openai`, and not in those of Foundry's other models.
    is_filtered: bool,
}

const MESSAGES: Dialect = Dialect::Plain(Api::Messages);
const RESPONSES: Dialect = Dialect::Plain(Api::Responses);

impl Route {
    pub fn of(exchange: &Exchange, options: &Options) -> Self {
        let path = exchange.path.split('?').next().unwrap_or_default();
        let path = percent_decode_str(path).decode_utf8_lossy();
        let (stem, verb) = path.rsplit_once(['/', ':']).unwrap_or_default();
        let after = |mark| stem.split_once(mark).map(|(_, name)| name);
        let (service, dialect, endpoint, model) = if let Some(model) = after("/publishers/anthropic/models/")
        {
            let endpoint = match verb {
                "rawPredict" if model == "count-tokens" => Endpoint::CountTokens,
                "rawPredict" | "streamRawPredict" => Endpoint::Generate,
                _ => Endpoint::Unknown,
            };
            (Service::VertexClaude, MESSAGES, endpoint, Some(model))
        } else if let Some(site) = Site::of(stem).filter(|_| path[stem.len()..].starts_with(':')) {
            let endpoint = match verb {
                "generateContent" | "streamGenerateContent" => Endpoint::Generate,
                "countTokens" => Endpoint::CountTokens,
                _ if site == Site::CodeAssist => Endpoint::Account,
                _ => Endpoint::Unknown,
            };
            (Service::Native, Dialect::Gemini(site), endpoint, after("/models/"))
        } else if let Some((model, (service, endpoint))) = after("/model/").zip(bedrock_verb(verb)) {
            (service, MESSAGES, endpoint, Some(model))
        } else {
            let (dialect, endpoint) = plain(&path);
            let deployment = after("/openai/deployments/").and_then(|rest| rest.split('/').next());
            (reseller(&exchange.headers, deployment.is_some(), options), dialect, endpoint, deployment)
        };
        let is_filtered = path.contains("/openai/");
        let is_sse = exchange.query("alt") == Some("sse");
        Self {
            service,
            dialect,
            endpoint,
            model: model.map(str::to_owned),
            verb: verb.to_owned(),
            is_sse,
            is_filtered,
        }
    }

    fn streams(&self) -> bool {
        self.verb.starts_with("stream") || self.verb.ends_with("-stream")
    }

    pub fn framing(&self) -> Framing {
        match (self.service, self.dialect) {
            (Service::Invoke | Service::Converse, _) => Framing::Binary,
            (_, Dialect::Gemini(_)) if self.is_sse => Framing::Crlf,
            (_, Dialect::Gemini(_)) => Framing::Array,
            _ => Framing::Sse,
        }
    }

    /// The request in its dialect's form. Betas move from the body to `headers`.
    pub fn unwrap(&self, body: Json, headers: &mut HeaderMap, options: &Options) -> Result<Json, Fault> {
        let named = self.model.as_deref().unwrap_or(body["model"].str());
        let model = options.deployments.get(named).map_or(named, String::as_str).to_owned();
        let counts = self.endpoint == Endpoint::CountTokens;
        let body = match (self.service, self.dialect) {
            (_, Dialect::Gemini(site)) => gemini::unwrap(site, &body, &model, self.streams())?,
            (Service::VertexClaude, _) if counts => hosted::vertex_count(body),
            (Service::VertexClaude, _) => hosted::vertex(body, &model)?,
            (Service::Invoke, _) if counts => bedrock::counted(&body, &model, options)?,
            (Service::Invoke, _) => bedrock::invoke::request(body, &model, self.streams())?,
            (Service::Converse, _) => bedrock::converse::request(&body, &model, self.streams(), options)?,
            (Service::Azure, _) => return Ok(body.with("model", Json::string(&model))),
            (Service::Native | Service::Copilot, _) => return Ok(body),
        };
        hosted::move_betas(body, headers)
    }

    /// The dialect's reply as the service sends it, and the headers that go with it.
    pub fn wrap(&self, reply: Reply, answer: &Answer, headers: &mut Vec<(String, String)>) -> Reply {
        match (self.service, self.dialect) {
            (Service::Azure, Dialect::Plain(Api::Chat)) if self.is_filtered => azure::chat(reply),
            (Service::Copilot, Dialect::Plain(api)) => copilot::reply(reply, api, answer),
            (Service::Invoke, _) => {
                headers.extend(bedrock::invoke::headers(answer).into_iter().filter(|_| !self.streams()));
                bedrock::invoke::reply(reply, answer)
            }
            (Service::Converse, _) => bedrock::converse::reply(&reply, answer),
            _ => reply,
        }
    }

    pub fn count(&self, tokens: u64) -> Value {
        let name = match (self.service, self.dialect) {
            (_, Dialect::Gemini(_)) => "totalTokens",
            (Service::Invoke, _) => "inputTokens",
            _ => "input_tokens",
        };
        serde_json::json!({name: tokens})
    }

    pub fn overflow(&self, tokens: u64, window: u64) -> Fault {
        match (self.service, self.dialect) {
            (Service::Invoke | Service::Converse, _) => {
                Fault::invalid("Input is too long for requested model.")
            }
            (_, Dialect::Plain(api)) => Fault::overflow(api, tokens, window),
            (_, Dialect::Gemini(_)) => Fault::invalid(format!(
                "The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window})."
            )),
        }
    }

    /// The body of an HTTP error, and the headers that go with it.
    pub fn refusal(&self, fault: &Fault, headers: &mut Vec<(String, String)>) -> Value {
        match (self.service, self.dialect) {
            (Service::Invoke | Service::Converse, _) => bedrock::refusal(fault, headers),
            _ if fault.is_aws() => bedrock::refusal(fault, headers),
            // Google's front end answers these before Claude sees the request.
            (Service::VertexClaude, _) if matches!(fault.status, 401 | 403 | 404 | 429) => {
                gemini::refusal(fault)
            }
            (_, Dialect::Gemini(_)) if self.streams() && !self.is_sse => vec![gemini::refusal(fault)].into(),
            (_, Dialect::Gemini(_)) => gemini::refusal(fault),
            (_, Dialect::Plain(api)) => fault.body(api),
        }
    }

    /// An error inside a 200.
    pub fn failure(&self, fault: &Fault) -> Vec<Event> {
        match (self.service, self.dialect) {
            (Service::Invoke | Service::Converse, _) => vec![bedrock::exception(fault)],
            (_, Dialect::Gemini(_)) => vec![Event::new(gemini::refusal(fault))],
            (_, Dialect::Plain(Api::Responses)) => responses::failure(fault),
            (_, Dialect::Plain(api)) => vec![Event::new(fault.body(api))],
        }
    }
}

fn bedrock_verb(verb: &str) -> Option<(Service, Endpoint)> {
    match verb {
        "invoke" | "invoke-with-response-stream" => Some((Service::Invoke, Endpoint::Generate)),
        "converse" | "converse-stream" => Some((Service::Converse, Endpoint::Generate)),
        "count-tokens" => Some((Service::Invoke, Endpoint::CountTokens)),
        _ => None,
    }
}

fn plain(path: &str) -> (Dialect, Endpoint) {
    let suffixes = [
        ("/messages", (MESSAGES, Endpoint::Generate)),
        ("/messages/count_tokens", (MESSAGES, Endpoint::CountTokens)),
        ("/responses", (RESPONSES, Endpoint::Generate)),
        ("/responses/compact", (RESPONSES, Endpoint::Compact)),
        ("/alpha/search", (RESPONSES, Endpoint::Alpha)),
        ("/chat/completions", (Dialect::Plain(Api::Chat), Endpoint::Generate)),
    ];
    let found = suffixes.into_iter().find(|(suffix, _)| path.ends_with(suffix));
    found.map_or((RESPONSES, Endpoint::Unknown), |(_, target)| target)
}

/// Azure and Copilot have the plain paths too, so their hosts and headers tell.
fn reseller(headers: &HeaderMap, has_deployment: bool, options: &Options) -> Service {
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    if has_deployment || headers.contains_key("api-key") || host.contains(".azure.com") {
        Service::Azure
    } else if options.copilot
        || headers.contains_key("copilot-integration-id")
        || host.contains(".githubcopilot.com")
    {
        Service::Copilot
    } else {
        Service::Native
    }
}
