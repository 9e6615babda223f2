//! Judges requests: the provider's state and the order of the stages, with no I/O.

use std::collections::HashSet;
use std::io::Read;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::http::{HeaderMap, Method, header};
use bytes::Bytes;
use serde_json::{Value, json};

use crate::alpha::Browser;
use crate::cache::{Cache, Pending};
use crate::exchange::Exchange;
use crate::fault::{Fault, refuse_if};
use crate::handles::{Lane, Responses};
use crate::json::Json;
use crate::messages::Threads;
use crate::options::{Alpha, Options};
use crate::prompt::{Api, Prompt};
use crate::quota::Meter;
use crate::seal::digest;
use crate::stage::{Answer, Event, Reading, Reply, Request};
use crate::turn::{Delivery, Turn};
use crate::{chat, messages, model, responses};

/// The largest request body, before and after decompression.
pub(crate) const BODY_LIMIT: usize = 32 << 20;

pub(crate) struct Provider {
    pub options: Options,
    pub script: Box<dyn FnMut(&Prompt) -> Turn + Send>,
    pub revoked: HashSet<String>,
    pub advanced: Duration,
    pub cache: Cache,
    pub exchanges: Vec<Exchange>,
    pub responses: Responses,
    pub threads: Threads,
    /// How many sockets have been opened.
    pub sockets: u64,
    meter: Meter,
    browser: Browser,
    started: Instant,
}

#[derive(Clone)]
pub(crate) struct Shared(Arc<Mutex<Provider>>);

impl Shared {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Provider::new())))
    }

    /// A script that panics fails its own request only.
    pub fn lock(&self) -> MutexGuard<'_, Provider> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What the transport is to send.
pub(crate) struct Outcome {
    pub status: u16,
    pub payload: Payload,
    pub delivery: Delivery,
    pub pending: Pending,
}

pub(crate) enum Payload {
    Whole(Value),
    Events(Vec<Event>),
}

impl Outcome {
    fn new(status: u16, payload: Payload) -> Self {
        Self { status, payload, delivery: Delivery::default(), pending: Pending::default() }
    }

    fn failed(exchange: &mut Exchange, api: Api, fault: &Fault, streams: bool) -> Self {
        exchange.error = Some(fault.message.clone());
        if !(streams && fault.in_stream) {
            let body = if exchange.socket.is_some() { fault.frame() } else { fault.body(api) };
            return Self::new(fault.status, Payload::Whole(body));
        }
        let events = match api {
            Api::Responses => responses::failure(fault),
            Api::Messages | Api::Chat => vec![Event::new(fault.body(api))],
        };
        Self::new(200, Payload::Events(events))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Endpoint {
    Generate(Api),
    CountTokens,
    Compact,
    Alpha,
}

impl Endpoint {
    fn of(path: &str) -> Option<Self> {
        let path = path.split_once('?').map_or(path, |(path, _)| path);
        let suffixes = [
            ("/messages", Self::Generate(Api::Messages)),
            ("/messages/count_tokens", Self::CountTokens),
            ("/responses", Self::Generate(Api::Responses)),
            ("/responses/compact", Self::Compact),
            ("/alpha/search", Self::Alpha),
            ("/chat/completions", Self::Generate(Api::Chat)),
        ];
        suffixes.into_iter().find(|(suffix, _)| path.ends_with(suffix)).map(|(_, endpoint)| endpoint)
    }

    fn api(self) -> Api {
        match self {
            Self::Generate(api) => api,
            Self::CountTokens => Api::Messages,
            Self::Compact | Self::Alpha => Api::Responses,
        }
    }
}

impl Provider {
    pub fn new() -> Self {
        Self {
            options: Options::default(),
            script: Box::new(model::answer),
            revoked: HashSet::new(),
            advanced: Duration::ZERO,
            cache: Cache::default(),
            exchanges: Vec::new(),
            responses: Responses::default(),
            threads: Threads::default(),
            sockets: 0,
            meter: Meter::default(),
            browser: Browser::default(),
            started: Instant::now(),
        }
    }

    /// Fills in the verdict on `exchange` and records it. Status 101 accepts an upgrade.
    pub fn judge(&mut self, mut exchange: Exchange, lane: Option<&Lane>) -> Outcome {
        let endpoint = Endpoint::of(&exchange.path);
        let api = endpoint.map_or(Api::Responses, Endpoint::api);
        let outcome = self
            .admit(&mut exchange, endpoint, lane)
            .unwrap_or_else(|fault| Outcome::failed(&mut exchange, api, &fault, false));
        exchange.status = outcome.status;
        self.exchanges.push(exchange);
        outcome
    }

    fn admit(
        &mut self,
        exchange: &mut Exchange,
        endpoint: Option<Endpoint>,
        lane: Option<&Lane>,
    ) -> Result<Outcome, Fault> {
        if lane.is_none() {
            let upgrade = exchange.headers.get(header::UPGRADE);
            if upgrade.is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket")) {
                return self.upgrade(&exchange.headers, endpoint);
            }
            exchange.body = decode(&exchange.headers, &exchange.raw)?;
        }
        let endpoint = endpoint
            .filter(|_| exchange.method == Method::POST || lane.is_some())
            .filter(|&endpoint| endpoint != Endpoint::Compact || self.options.compact_endpoint)
            .filter(|&endpoint| endpoint != Endpoint::Alpha || self.options.alpha != Alpha::Missing)
            .ok_or_else(|| Fault::new(404, format!("Not found: {} {}", exchange.method, exchange.path)))?;
        let account = self.account(&exchange.headers, endpoint.api())?;
        let body: Json = serde_json::from_slice(&exchange.body)
            .map_err(|error| Fault::invalid(format!("The request body is not valid JSON: {error}")))?;
        refuse_if(body["model"].str().is_empty(), "model: Field required")?;
        let (headers, options) = (exchange.headers.clone(), self.options.clone());
        let request = Request { body: &body, headers: &headers, account: &account, options: &options };
        match endpoint {
            Endpoint::Generate(api) => Ok(self.generate(exchange, api, &request, lane)),
            Endpoint::Compact => {
                let triggered = responses::compaction::as_triggered(&body)?;
                let options = Options { compacts: true, ..options.clone() };
                let request = Request { body: &triggered, options: &options, ..request };
                let mut outcome = self.generate(exchange, Api::Responses, &request, None);
                if let (200, Payload::Whole(response)) = (outcome.status, &mut outcome.payload) {
                    *response = responses::compaction::as_standalone(&body, response);
                }
                Ok(outcome)
            }
            Endpoint::Alpha => {
                // The script has no say in the output, but may hold or fail it.
                let turn = (self.script)(&Prompt::new(Api::Responses, request.model()));
                let output = turn.fault.map_or_else(|| self.browser.run(&request), Err)?;
                Ok(Outcome { delivery: turn.delivery, ..Outcome::new(200, Payload::Whole(output)) })
            }
            Endpoint::CountTokens => {
                let count = json!({"input_tokens": messages::count(&request)?});
                Ok(Outcome::new(200, Payload::Whole(count)))
            }
        }
    }

    fn upgrade(&mut self, headers: &HeaderMap, endpoint: Option<Endpoint>) -> Result<Outcome, Fault> {
        if !self.options.websockets || endpoint != Some(Endpoint::Generate(Api::Responses)) {
            return Err(Fault::new(426, "WebSockets are not supported. Use HTTP."));
        }
        self.account(headers, Api::Responses)?;
        refuse_if(!headers.contains_key(header::SEC_WEBSOCKET_KEY), "Sec-WebSocket-Key is missing.")?;
        Ok(Outcome::new(101, Payload::Whole(Value::Null)))
    }

    fn account(&self, headers: &HeaderMap, api: Api) -> Result<String, Fault> {
        let value = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let bearer = value("authorization").and_then(|value| value.strip_prefix("Bearer "));
        let key = value("x-api-key").filter(|key| api == Api::Messages && !key.is_empty()).or(bearer);
        match key {
            Some(key) if !key.is_empty() && !self.revoked.contains(key) => {
                Ok(self.options.accounts.get(key).map_or(key, String::as_str).to_owned())
            }
            _ if api == Api::Messages => Err(Fault::new(401, "invalid x-api-key")),
            _ => Err(Fault::new(401, "Incorrect API key provided.").code("invalid_api_key")),
        }
    }

    /// The body that the request stands for, with all that it inherits.
    fn expand(&self, api: Api, request: &Request, lane: Option<&Lane>) -> Result<Json, Fault> {
        match api {
            Api::Messages => self.threads.expand(request),
            Api::Responses => {
                responses::envelope(request.body, lane.is_some())?;
                self.responses.expand(request, lane)
            }
            Api::Chat => Ok(request.body.clone()),
        }
    }

    fn read(&self, api: Api, request: &Request) -> Result<Reading, Fault> {
        let reading = match api {
            Api::Messages => messages::read(request),
            Api::Responses => responses::read(request),
            Api::Chat => chat::read(request),
        }?;
        if reading.plan.tokens > self.options.context_window {
            return Err(Fault::overflow(api, reading.plan.tokens, self.options.context_window));
        }
        Ok(reading)
    }

    fn generate(
        &mut self,
        exchange: &mut Exchange,
        api: Api,
        request: &Request,
        lane: Option<&Lane>,
    ) -> Outcome {
        let streams = lane.is_some() || request.body["stream"].is_true();
        let mut delivery = Delivery::default();
        let answered = self.expand(api, request, lane).and_then(|body| {
            let list = if api == Api::Responses { "input" } else { "messages" };
            exchange.history = body[list].items().iter().map(Json::unordered).collect();
            self.answer(exchange, api, &Request { body: &body, ..*request }, lane, &mut delivery)
        });
        match answered {
            Ok((reply, pending)) => {
                let payload =
                    if streams { Payload::Events(reply.events) } else { Payload::Whole(reply.whole) };
                Outcome { status: 200, payload, delivery, pending }
            }
            Err(fault) => {
                if let Some(lane) = lane {
                    self.responses.evict(lane, request.body);
                }
                Outcome { delivery, ..Outcome::failed(exchange, api, &fault, streams) }
            }
        }
    }

    /// Answers an expanded request. The turn's `delivery` applies even when the turn is an error.
    fn answer(
        &mut self,
        exchange: &mut Exchange,
        api: Api,
        request: &Request,
        lane: Option<&Lane>,
        delivery: &mut Delivery,
    ) -> Result<(Reply, Pending), Fault> {
        let reading = self.read(api, request)?;
        let prepares = lane.is_some() && request.body["generate"].is_false();
        let mut turn = if prepares { Turn::default() } else { (self.script)(&reading.prompt) };
        *delivery = Delivery { alive: Arc::default(), ..std::mem::take(&mut turn.delivery) };
        if let Some(fault) = turn.fault {
            return Err(fault);
        }
        turn.limit(reading.max_output.unwrap_or(u64::MAX));

        let (mut bill, pending) =
            self.cache.read(&reading.plan, self.now(), self.options.renew_shorter_entries);
        bill.usage.output = turn.output_tokens();
        if self.options.hide_writes {
            bill.usage.input += std::mem::take(&mut bill.usage.cache_write);
            bill.long_write = 0;
        }
        exchange.usage = Some(bill.usage);
        // The digest keeps ids unique in a conversation that is resumed against a new simulator.
        let id = format!("sim{}x{}", self.exchanges.len() + 1, &digest(&exchange.body)[..8]);
        let answer = Answer { id: &id, body: request.body, reading: &reading, turn: &turn, bill };
        let mut reply = match api {
            Api::Messages => messages::reply(&answer),
            Api::Responses => responses::reply(&answer),
            Api::Chat => chat::reply(&answer),
        };
        if let Some(plan) = &request.options.subscription {
            let now = self.now();
            let (used, reading) = self.meter.charge(plan, request.account, request.model(), bill.usage, now);
            exchange.quota = used;
            match lane {
                Some(_) => reply.events.insert(0, Event::new(reading.event())),
                None => delivery.headers.extend(reading.headers(api)),
            }
        }
        match api {
            Api::Messages => self.threads.keep(request, &turn, &reply.whole, &delivery.alive),
            Api::Responses => self.responses.keep(request, lane, &reply.whole),
            Api::Chat => {}
        }
        Ok((reply, pending))
    }

    pub fn now(&self) -> Duration {
        self.advanced + if self.options.wall_clock { self.started.elapsed() } else { Duration::ZERO }
    }
}

fn decode(headers: &HeaderMap, raw: &Bytes) -> Result<Bytes, Fault> {
    let too_large = || Fault::new(413, "Request exceeds the maximum allowed number of bytes.");
    if raw.len() > BODY_LIMIT {
        return Err(too_large());
    }
    let unreadable = |error| Fault::invalid(format!("The request body could not be decompressed: {error}"));
    let encoding = headers.get(header::CONTENT_ENCODING).map(|value| value.as_bytes().to_ascii_lowercase());
    let decoder: Box<dyn Read> = match encoding.as_deref() {
        None | Some(b"identity") => return Ok(raw.clone()),
        Some(b"gzip") => Box::new(flate2::read::MultiGzDecoder::new(&raw[..])),
        Some(b"zstd") => Box::new(zstd::Decoder::new(&raw[..]).map_err(unreadable)?),
        Some(_) => return Err(Fault::new(415, "Unsupported content-encoding.")),
    };
    let mut body = Vec::new();
    decoder.take(BODY_LIMIT as u64 + 1).read_to_end(&mut body).map_err(unreadable)?;
    if body.len() > BODY_LIMIT { Err(too_large()) } else { Ok(body.into()) }
}
