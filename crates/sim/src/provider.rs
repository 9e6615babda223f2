//! Judges requests: the provider's state and the order of the stages, with no I/O.

use std::collections::HashSet;
use std::io::Read;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::http::{HeaderMap, Method, header};
use bytes::Bytes;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;

use crate::alpha::Browser;
use crate::cache::{Cache, Pending};
use crate::exchange::Exchange;
use crate::fault::{Fault, refuse_if};
use crate::framing::Framing;
use crate::handles::{Lane, Responses};
use crate::json::Json;
use crate::messages::Threads;
use crate::options::{Alpha, Broken, Options};
use crate::prompt::{Api, Prompt};
use crate::quota::Meter;
use crate::route::{Dialect, Endpoint, Route, Service};
use crate::seal::digest;
use crate::stage::{Answer, Event, Reading, Reply, Request};
use crate::turn::{Delivery, Step, Turn};
use crate::{chat, credential, gemini, messages, model, responses};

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
    /// Every socket that has been opened. The channel of one that has ended is closed.
    pub sockets: Vec<UnboundedSender<Step>>,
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
    Events(Vec<Event>, Framing),
}

impl Outcome {
    fn new(status: u16, payload: Payload) -> Self {
        Self { status, payload, delivery: Delivery::default(), pending: Pending::default() }
    }

    fn failed(
        exchange: &mut Exchange,
        route: &Route,
        fault: &Fault,
        streams: bool,
        mut delivery: Delivery,
    ) -> Self {
        exchange.error = Some(fault.message.clone());
        let (status, payload) = if streams && fault.in_stream {
            (200, Payload::Events(route.failure(fault), route.framing()))
        } else if exchange.socket.is_some() {
            (fault.status, Payload::Whole(fault.frame()))
        } else {
            (fault.status, Payload::Whole(route.refusal(fault, &mut delivery.headers)))
        };
        Self { delivery, ..Self::new(status, payload) }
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
            sockets: Vec::new(),
            meter: Meter::default(),
            browser: Browser::default(),
            started: Instant::now(),
        }
    }

    /// Fills in the verdict on `exchange` and records it. Status 101 accepts an upgrade.
    pub fn judge(&mut self, mut exchange: Exchange, lane: Option<&Lane>) -> Outcome {
        let route = Route::of(&exchange, &self.options);
        let outcome = self.admit(&mut exchange, &route, lane).unwrap_or_else(|fault| {
            Outcome::failed(&mut exchange, &route, &fault, false, Delivery::default())
        });
        exchange.status = outcome.status;
        self.exchanges.push(exchange);
        outcome
    }

    fn admit(
        &mut self,
        exchange: &mut Exchange,
        route: &Route,
        lane: Option<&Lane>,
    ) -> Result<Outcome, Fault> {
        if lane.is_none() {
            let upgrade = exchange.headers.get(header::UPGRADE);
            if upgrade.is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket")) {
                return self.upgrade(exchange, route);
            }
            exchange.body = decode(&exchange.headers, &exchange.raw)?;
        }
        let missing = Fault::new(404, format!("Not found: {} {}", exchange.method, exchange.path));
        if !self.serves(route.endpoint, exchange.method == Method::POST || lane.is_some()) {
            return Err(missing);
        }
        let account = self.account(exchange, route)?;
        if route.endpoint == Endpoint::Account {
            return Ok(Outcome::new(200, Payload::Whole(gemini::account(&route.verb).ok_or(missing)?)));
        }
        let body: Json = serde_json::from_slice(&exchange.body)
            .map_err(|error| Fault::invalid(format!("The request body is not valid JSON: {error}")))?;
        let options = Options { copilot: route.service == Service::Copilot, ..self.options.clone() };
        let mut headers = exchange.headers.clone();
        let body = route.unwrap(body, &mut headers, &options)?;
        refuse_if(body["model"].str().is_empty(), "model: Field required")?;
        let request = Request { body: &body, headers: &headers, account: &account, options: &options };
        match route.endpoint {
            Endpoint::Compact => {
                let triggered = responses::compaction::as_triggered(&body)?;
                let options = Options { compacts: true, ..options.clone() };
                let request = Request { body: &triggered, options: &options, ..request };
                let mut outcome = self.generate(exchange, route, &request, None);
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
                let tokens = match route.dialect {
                    Dialect::Gemini(_) => gemini::count(&request),
                    Dialect::Plain(_) => messages::count(&request)?,
                };
                Ok(Outcome::new(200, Payload::Whole(route.count(tokens))))
            }
            _ => Ok(self.generate(exchange, route, &request, lane)),
        }
    }

    fn serves(&self, endpoint: Endpoint, is_post: bool) -> bool {
        match endpoint {
            Endpoint::Generate | Endpoint::CountTokens => is_post,
            Endpoint::Compact => is_post && self.options.compact_endpoint,
            Endpoint::Alpha => is_post && self.options.alpha != Alpha::Missing,
            Endpoint::Account => true,
            Endpoint::Unknown => false,
        }
    }

    fn upgrade(&mut self, exchange: &Exchange, route: &Route) -> Result<Outcome, Fault> {
        let is_responses =
            route.endpoint == Endpoint::Generate && route.dialect == Dialect::Plain(Api::Responses);
        if let Some(status) = self.options.refuse_upgrade {
            return Err(Fault::new(status, "The upgrade was refused."));
        }
        if !self.options.websockets || !is_responses {
            return Err(Fault::new(426, "WebSockets are not supported. Use HTTP."));
        }
        self.account(exchange, route)?;
        refuse_if(
            !exchange.headers.contains_key(header::SEC_WEBSOCKET_KEY),
            "Sec-WebSocket-Key is missing.",
        )?;
        Ok(Outcome::new(101, Payload::Whole(Value::Null)))
    }

    fn account(&self, exchange: &Exchange, route: &Route) -> Result<String, Fault> {
        let key = credential::key(exchange, route, &self.revoked)?;
        Ok(self.options.accounts.get(key).map_or(key, String::as_str).to_owned())
    }

    /// The body that the request stands for, with all that it inherits.
    fn expand(&self, dialect: Dialect, request: &Request, lane: Option<&Lane>) -> Result<Json, Fault> {
        match dialect {
            Dialect::Plain(Api::Messages) => self.threads.expand(request),
            Dialect::Plain(Api::Responses) => {
                responses::envelope(request.body, lane.is_some())?;
                self.responses.expand(request, lane)
            }
            _ => Ok(request.body.clone()),
        }
    }

    fn read(&self, route: &Route, request: &Request) -> Result<Reading, Fault> {
        let mut reading = match route.dialect {
            Dialect::Plain(Api::Messages) => messages::read(request),
            Dialect::Plain(Api::Responses) => responses::read(request),
            Dialect::Plain(Api::Chat) => chat::read(request),
            Dialect::Gemini(_) => gemini::read(request),
        }?;
        if reading.plan.tokens > self.options.context_window {
            return Err(route.overflow(reading.plan.tokens, self.options.context_window));
        }
        if let Some(broken) = self.options.broken {
            broken.read(&request.scope(), &mut reading)?;
        }
        Ok(reading)
    }

    fn generate(
        &mut self,
        exchange: &mut Exchange,
        route: &Route,
        request: &Request,
        lane: Option<&Lane>,
    ) -> Outcome {
        let streams = lane.is_some() || request.body["stream"].is_true();
        let mut delivery = Delivery::default();
        let answered = self.expand(route.dialect, request, lane).and_then(|body| {
            let list = match route.dialect {
                Dialect::Plain(Api::Responses) => "input",
                Dialect::Plain(_) => "messages",
                Dialect::Gemini(_) => "contents",
            };
            exchange.history = body[list].items().iter().map(Json::unordered).collect();
            self.answer(exchange, route, &Request { body: &body, ..*request }, lane, &mut delivery)
        });
        match answered {
            Ok((reply, pending)) => {
                let payload = if streams {
                    Payload::Events(reply.events, route.framing())
                } else {
                    Payload::Whole(reply.whole)
                };
                Outcome { status: 200, payload, delivery, pending }
            }
            Err(fault) => {
                if let Some(lane) = lane {
                    self.responses.evict(lane, request.body);
                }
                Outcome::failed(exchange, route, &fault, streams, delivery)
            }
        }
    }

    /// Answers an expanded request. The turn's `delivery` applies even when the turn is an error.
    fn answer(
        &mut self,
        exchange: &mut Exchange,
        route: &Route,
        request: &Request,
        lane: Option<&Lane>,
        delivery: &mut Delivery,
    ) -> Result<(Reply, Pending), Fault> {
        let reading = self.read(route, request)?;
        let prepares = lane.is_some() && request.body["generate"].is_false();
        let mut turn = if prepares { Turn::default() } else { (self.script)(&reading.prompt) };
        *delivery = Delivery { alive: Arc::default(), ..std::mem::take(&mut turn.delivery) };
        if let Some(fault) = turn.fault {
            return Err(fault);
        }
        if self.options.broken == Some(Broken::NoSearch) {
            turn.found.clear();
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
        // Their fixed length keeps token counts the same from run to run.
        let id = format!("sim{:04}x{}", self.exchanges.len() + 1, &digest(&exchange.body)[..8]);
        let answer = Answer { id: &id, body: request.body, reading: &reading, turn: &turn, bill };
        let mut reply = match route.dialect {
            Dialect::Plain(Api::Messages) => messages::reply(&answer),
            Dialect::Plain(Api::Responses) => responses::reply(&answer),
            Dialect::Plain(Api::Chat) => chat::reply(&answer),
            Dialect::Gemini(site) => gemini::reply(&answer, site),
        };
        if let (Some(plan), Dialect::Plain(api)) = (&request.options.subscription, route.dialect) {
            let now = self.now();
            let (used, reading) = self.meter.charge(plan, request.account, request.model(), bill.usage, now);
            exchange.quota = used;
            match lane {
                Some(_) => reply.events.insert(0, Event::new(reading.event())),
                None => delivery.headers.extend(reading.headers(api)),
            }
        }
        match route.dialect {
            Dialect::Plain(Api::Messages) => self.threads.keep(request, &turn, &reply.whole, &delivery.alive),
            Dialect::Plain(Api::Responses) => self.responses.keep(request, lane, &reply.whole),
            _ => {}
        }
        let mut reply = route.wrap(reply, &answer, &mut delivery.headers);
        if let Some(broken) = self.options.broken {
            broken.report(bill.usage.prompt(), &mut reply, &mut delivery.headers);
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
