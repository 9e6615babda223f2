//! An engine with its clock, a client that keeps a history, and a provider's replies.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use serde_json::{Value, json};
use sidewire_api::{Ask, Conversation, Launch, LaunchEvent};
use sidewire_core::budget::from_heap;
use sidewire_core::call::{Call, Outcome};
use sidewire_core::conversation::{Attempt, Selector, Setback, Traffic};
use sidewire_core::dialect::Api;
use sidewire_core::effect::Effect;
use sidewire_core::engine::{Answer, Command, Engine, Input, Output, Stored, Ticket};
use sidewire_core::feature::aside::{Observed, Question, Start};
use sidewire_core::head::Head;
use sidewire_core::id::{CallId, RelayId};
use sidewire_core::reader::ReplyReader;
use sidewire_core::record::{Ending, Record};
use sidewire_core::settings::Settings;
use sidewire_core::time::Time;
use sidewire_core::wire::document::{Collector, MAX_BODY};

pub struct World {
    pub engine: Engine,
    pub now: Time,
    /// The fingerprints, as a ledger would have them.
    pub stored: Vec<String>,
    pub records: Vec<Record>,
    pub calls: VecDeque<(CallId, Call)>,
    pub notices: Vec<LaunchEvent>,
    answers: HashMap<Ticket, Answer>,
    settings: Arc<Settings>,
    ids: u64,
}

impl World {
    pub fn new(settings: Value) -> Self {
        Self::seeded(settings, b"seed")
    }

    pub fn seeded(settings: Value, seed: &[u8]) -> Self {
        let settings = Arc::new(serde_json::from_value::<Settings>(settings).unwrap());
        let now = Time { wall: "2030-01-01T00:00:00Z".parse().unwrap(), uptime: Duration::ZERO };
        let (records, calls, notices, answers) = Default::default();
        Self {
            engine: Engine::new(settings.clone(), seed, from_heap),
            now,
            stored: Vec::new(),
            records,
            calls,
            notices,
            answers,
            settings,
            ids: 0,
        }
    }

    /// Replaces the engine with one that knows only what this one has stored.
    pub fn restart(&mut self) {
        self.engine = Engine::new(self.settings.clone(), b"another seed", from_heap);
        let stored = self
            .stored
            .iter()
            .map(|json| {
                serde_json::from_str(json)
                    .map(Stored::Fingerprint)
                    .or_else(|_| serde_json::from_str(json).map(Stored::Session))
                    .unwrap()
            })
            .collect();
        self.give(Input::Restored(stored, Vec::new()));
    }

    /// The cause of each request's miss, or a dash.
    pub fn causes(&self) -> String {
        let causes = self.records.iter().map(|it| it.miss.as_ref().map_or("-", |miss| &miss.finding.cause));
        causes.collect::<Vec<_>>().join(" ")
    }

    pub fn give(&mut self, input: Input) {
        self.engine.handle(self.now, input);
        while let Some(output) = self.engine.poll() {
            match output {
                Output::Store(Stored::Session(known)) => {
                    self.stored.push(serde_json::to_string(&known).unwrap())
                }
                Output::Store(Stored::Fingerprint(fingerprint)) => {
                    self.stored.push(serde_json::to_string(&fingerprint).unwrap())
                }
                Output::Recorded(record) => self.records.push(*record),
                Output::Answer(ticket, answer) => assert!(self.answers.insert(ticket, answer).is_none()),
                Output::Effect(Effect::Send(id, call)) => self.calls.push_back((id, *call)),
                Output::Effect(Effect::Notify(_, event)) => self.notices.push(event),
                Output::Effect(Effect::Warn(_)) => {}
            }
        }
    }

    /// Lets time pass with its ticks, but no further than to a new call of the engine's.
    pub fn wait(&mut self, seconds: u64) {
        let (end, calls) = (self.now.uptime + Duration::from_secs(seconds), self.calls.len());
        while self.now.uptime < end && self.calls.len() == calls {
            let next = self.engine.deadline().map_or(end, |deadline| deadline.min(end));
            self.now = Time { wall: self.now.wall + (next - self.now.uptime), uptime: next };
            self.give(Input::Tick);
        }
    }

    pub fn open(&mut self, client: &Client) -> RelayId {
        self.open_with(client.head(), client.body())
    }

    pub fn open_with(&mut self, head: Head, body: Bytes) -> RelayId {
        let mut copy = Collector::new(&self.engine.budget(), MAX_BODY).expecting(body.len());
        copy.push(&body);
        self.ids += 1;
        let (relay, size) = (RelayId(self.ids), body.len() as u64);
        self.give(Input::Traffic(relay, Traffic::Request(Arc::new(head))));
        self.give(Input::Traffic(relay, Traffic::Body { body: copy.finish(), size }));
        relay
    }

    pub fn respond(&mut self, relay: RelayId, (status, body): Response) {
        self.give(Input::Traffic(relay, Traffic::Response { status, headers: HeaderMap::new() }));
        self.give(Input::Traffic(relay, Traffic::Chunk(Some(body))));
        self.give(Input::Traffic(relay, Traffic::Close(Ending::Complete)));
    }

    /// One whole turn, in which the provider read and wrote these tokens.
    pub fn turn(&mut self, client: &mut Client, prompt: &str, tokens: [u64; 2]) {
        let relay = self.open(client.say(prompt));
        self.respond(relay, client.answered("fine", tokens));
    }

    pub fn submit(&mut self, command: Command) -> Ticket {
        self.ids += 1;
        self.give(Input::Command(Ticket(self.ids), Box::new(command)));
        Ticket(self.ids)
    }

    pub fn answer(&mut self, ticket: Ticket) -> Option<Answer> {
        self.answers.remove(&ticket)
    }

    pub fn command(&mut self, command: Command) -> Answer {
        let ticket = self.submit(command);
        self.answer(ticket).expect("it is answered at once")
    }

    pub fn plan(&mut self, relay: RelayId) -> Attempt {
        attempt(self.command(Command::Plan(relay))).unwrap()
    }

    pub fn retry(&mut self, relay: RelayId, (status, body): Response) -> Option<Attempt> {
        let mut reader = ReplyReader::new(Api::Responses, status, &HeaderMap::new());
        reader.push(body, drop);
        reader.finish();
        attempt(self.command(Command::Retry(relay, Setback::Refused(reader.into()))))
    }

    pub fn send(&mut self, call: &Call, (status, body): Response) -> Outcome {
        let mut open = call.start(self.now);
        open.response(self.now, status, &HeaderMap::new());
        open.chunk(body, |_| ());
        let outcome = open.close(self.now, Ok(Ending::Complete), &self.settings.prices);
        self.give(Input::Called(Box::new(outcome.record.clone())));
        outcome
    }

    /// Answers the oldest call of the engine's, and returns its body.
    pub fn answer_call(&mut self, response: Response) -> Value {
        let (id, call) = self.calls.pop_front().expect("the engine has asked for a call");
        let outcome = self.send(&call, response);
        self.give(Input::Answered(id, Box::new(outcome)));
        parsed(&call.body)
    }

    pub fn conversations(&self) -> Vec<Conversation> {
        self.engine.status(self.now).conversations
    }

    pub fn only(&self) -> Conversation {
        let [only] = self.conversations().try_into().expect("there is one conversation");
        only
    }

    /// A side question to a session, or why there can be none now.
    pub fn ask(&self, session: &str) -> Result<Question, String> {
        let ask = Ask { question: "why?".into(), session: Some(session.into()), ..Ask::default() };
        let selector = Selector::of(&None, &ask.session, &None, None);
        let observed = Observed::of(self.engine.view(self.now), &selector).map_err(|_| "waiting")?;
        let start = Start {
            ask,
            earlier: Default::default(),
            settings: self.settings.clone(),
            canonicalize: |_| None,
        };
        Ok(Question::new(start.thread(observed, None)?.0, false))
    }

    /// The body of an aside on a session.
    pub fn fork(&self, session: &str) -> String {
        String::from_utf8(self.ask(session).unwrap().call()().unwrap().body.into()).unwrap()
    }
}

pub fn attempt(answer: Answer) -> Option<Attempt> {
    let Answer::Attempt(attempt) = answer else { panic!("it answers another command") };
    attempt
}

pub fn parsed(body: &Bytes) -> Value {
    serde_json::from_slice(body).unwrap()
}

#[derive(Clone)]
pub struct Client {
    api: Api,
    headers: HeaderMap,
    pub launch: Option<Arc<Launch>>,
    pub history: Vec<Value>,
    pub options: Value,
}

impl Client {
    pub fn claude(session: &str) -> Self {
        let options =
            json!({"model": "claude-sonnet-4-5", "max_tokens": 1000, "cache_control": {"type": "ephemeral"}});
        Self::new(Api::Messages, options).header("x-sidewire-session", session)
    }

    pub fn gpt(session: &str) -> Self {
        Self::new(Api::Responses, json!({"model": "gpt-5.5", "store": false}))
            .header("x-sidewire-session", session)
    }

    pub fn chat(model: &str) -> Self {
        Self::new(Api::Chat, json!({"model": model})).header("x-sidewire-session", "s")
    }

    fn new(api: Api, options: Value) -> Self {
        Self { api, headers: HeaderMap::new(), launch: None, history: Vec::new(), options }
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.insert(name, value.parse().unwrap());
        self
    }

    pub fn unlabelled(mut self) -> Self {
        self.headers.remove("x-sidewire-session");
        self
    }

    pub fn launched(self, id: &str) -> Self {
        let launch = Launch {
            id: id.into(),
            agent: "script".into(),
            directory: "/project".into(),
            ..Launch::default()
        };
        Self { launch: Some(Arc::new(launch)), ..self }
    }

    pub fn say(&mut self, prompt: &str) -> &Self {
        self.history.push(json!({"role": "user", "content": prompt}));
        self
    }

    pub fn head(&self) -> Head {
        let (route, url) = match self.api {
            Api::Messages => ("anthropic", "https://api.anthropic.com/v1/messages"),
            Api::Chat => ("local", "http://localhost/v1/chat/completions"),
            Api::Responses => ("openai", "https://api.openai.com/v1/responses"),
            Api::Converse | Api::Gemini => unreachable!("these scenes do not speak it"),
        };
        let (headers, launch, api) = (self.headers.clone(), self.launch.clone(), Some(self.api));
        Head { route: route.into(), url: url.parse().unwrap(), headers, api, launch, egress: Arc::default() }
    }

    pub fn body(&self) -> Bytes {
        let mut body = self.options.clone();
        body[if self.api == Api::Responses { "input" } else { "messages" }] = json!(self.history);
        body.to_string().into()
    }

    /// The provider's reply, which joins the history. Its handle names the length of that.
    pub fn answered(&mut self, text: &str, [read, written]: [u64; 2]) -> Response {
        if self.api == Api::Messages {
            self.history.push(json!({"role": "assistant", "content": [{"type": "text", "text": text}]}));
            return message(&[text], [read, written]);
        }
        if self.api == Api::Chat {
            let message = json!({"role": "assistant", "content": text});
            self.history.push(message.clone());
            // Like Groq, it leaves out a count that is 0.
            let details = (read > 0).then(|| json!({"cached_tokens": read}));
            let usage = json!({"prompt_tokens": read + written, "prompt_tokens_details": details});
            let choices = json!([{"message": message, "finish_reason": "stop"}]);
            return (200, json!({"choices": choices, "usage": usage}).to_string().into());
        }
        self.history.push(output_text(text));
        response(&format!("resp_{}", self.history.len()), output_text(text), [read, written])
    }
}

/// A status and a body.
pub type Response = (u16, Bytes);

/// A streamed reply on Messages, with an event for each piece.
pub fn message(pieces: &[&str], [read, written]: [u64; 2]) -> Response {
    let usage =
        json!({"input_tokens": 3, "cache_read_input_tokens": read, "cache_creation_input_tokens": written});
    let piece = |text| json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}});
    let opening = [
        json!({"type": "message_start", "message": {"id": "msg_1", "content": [], "usage": usage}}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
    ];
    let closing = [
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 5}}),
        json!({"type": "message_stop"}),
    ];
    let events = opening.into_iter().chain(pieces.iter().map(piece)).chain(closing);
    (200, events.map(|event| format!("data: {event}\n\n")).collect::<String>().into())
}

pub fn output_text(text: &str) -> Value {
    json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
}

/// A whole reply on Responses.
pub fn response(id: &str, item: Value, [read, fresh]: [u64; 2]) -> Response {
    let usage = json!({"input_tokens": read + fresh, "input_tokens_details": {"cached_tokens": read}, "output_tokens": 5});
    (200, json!({"id": id, "status": "completed", "output": [item], "usage": usage}).to_string().into())
}

pub fn refusal(status: u16, code: &str) -> Response {
    (status, json!({"error": {"code": code, "message": "No."}}).to_string().into())
}
