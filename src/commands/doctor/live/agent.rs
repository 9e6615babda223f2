//! The scripted agent. Like a real one, it sends its whole history with every request.

use serde_json::Value;
use sidewire_api::random_id;
use sidewire_core::agent::{CHECKPOINT_LABEL, HOST_REQUEST_LABEL, SESSION_LABEL};
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::{End, Reply};
use sidewire_core::dialect::request::Request;
use sidewire_core::reader::ReplyReader;
use sidewire_core::usage::Usage;

use super::body;
use super::check::Setback;
use super::stage::Stage;

/// Room for a reasoning model to think and still answer.
pub const OUTPUT_LIMIT: u64 = 1024;
pub const BRIEF: &str = "Reply with the word OK, and nothing else.";
/// OpenRouter's, Fireworks' and Mistral's.
const AFFINITY: [&str; 3] = ["x-session-id", "x-session-affinity", "x-affinity"];

/// At least so many words, each so common that a tokenizer takes it whole.
pub fn filler(words: u64) -> String {
    const THINGS: [&str; 7] = ["jar", "cup", "box", "pen", "hat", "key", "map"];
    const LOOKS: [&str; 5] = ["red", "blue", "old", "new", "big"];
    const PLACES: [&str; 3] = ["desk", "bed", "door"];
    let line = |at: usize| {
        let (thing, other) = (THINGS[at % 7], THINGS[(at + 3) % 7]);
        format!("The {} {thing} is near the {} with one more {other}.\n", LOOKS[at % 5], PLACES[at % 3])
    };
    (0..words.div_ceil(11) as usize).map(line).collect()
}

#[derive(Clone)]
pub struct Agent<'a> {
    stage: &'a Stage<'a>,
    /// It opens the prompt too, so that nothing of an earlier try is read from the cache.
    pub session: String,
    pub today: &'static str,
    pub limit: u64,
    /// It sends back even reasoning that is only an id, which the provider can find only in a continuation.
    pub is_verbatim: bool,
    words: u64,
    history: Vec<Value>,
    /// A header for the gateway, as a plug-in would add it.
    label: Option<(&'static str, String)>,
}

/// A reply that has begun.
pub struct Open {
    body: Vec<u8>,
    response: reqwest::Response,
    reader: ReplyReader,
}

/// A reply that has succeeded.
pub struct Turn {
    pub reply: Reply,
    /// It ended of itself and called no tool, so the history has it as it was given.
    pub is_whole: bool,
    /// Of its request.
    pub bytes: u64,
}

impl Turn {
    pub fn usage(&self) -> Result<&Usage, Setback> {
        self.reply.progress.usage.as_ref().ok_or_else(|| Setback::new("a reply had no usage"))
    }
}

impl<'a> Agent<'a> {
    /// With so many words of instructions.
    pub fn new(stage: &'a Stage<'a>, words: u64) -> Self {
        let (session, history) = (format!("check-{}", random_id(6)), Vec::new());
        Self {
            stage,
            session,
            today: "Monday",
            limit: OUTPUT_LIMIT,
            is_verbatim: false,
            words,
            history,
            label: None,
        }
    }

    fn api(&self) -> Api {
        self.stage.target.api
    }

    pub async fn say(&mut self, text: &str) -> Result<Turn, Setback> {
        let open = self.begin(text).await?;
        self.finish(open).await
    }

    /// Returns with the reply's first bytes.
    pub async fn begin(&mut self, text: &str) -> Result<Open, Setback> {
        self.history.push(body::user(self.api(), text));
        self.open(self.body()).await
    }

    pub async fn finish(&mut self, open: Open) -> Result<Turn, Setback> {
        let (body, reply) = self.read(open).await?;
        let bytes = body.len() as u64;
        let mut sent: Value = serde_json::from_slice(&body)?;
        if self.is_verbatim {
            // The replay of a stored reply leaves nothing out.
            sent["store"] = true.into();
        }
        let request =
            Request::parse(self.api(), &sent.to_string().into(), None)?.sent_to(self.stage.target.url.path());
        let replay = reply.replay(&request).filter(|replay| replay.calls.is_empty());
        let replay = replay.filter(|_| reply.progress.end == Some(End::Finished));
        match &replay {
            Some(replay) => {
                for item in &replay.items {
                    self.history.push(serde_json::from_slice(item.bytes())?);
                }
            }
            None => self.history.push(body::assistant(self.api(), "OK")),
        }
        Ok(Turn { reply, is_whole: replay.is_some(), bytes })
    }

    /// Adds a made-up turn in which the model has read this note.
    pub fn read_note(&mut self, task: &str, note: &str) {
        self.history.push(body::user(self.api(), task));
        self.history.extend(body::note_read(self.api(), note));
        self.history.push(body::assistant(self.api(), "I have read it."));
    }

    /// Hands the history to the gateway under this ticket, as a plug-in does before a compaction.
    pub async fn hand_over(&self, ticket: &str) -> Result<(), Setback> {
        let mut host = Self { label: Some((HOST_REQUEST_LABEL, ticket.to_owned())), ..self.clone() };
        host.begin("The span ends here.").await.map(drop)
    }

    /// Goes on from a checkpoint's marker, in place of all the history so far.
    pub fn resume(&mut self, checkpoint: &str, marker: &str) {
        self.history = vec![body::user(self.api(), marker)];
        self.label = Some((CHECKPOINT_LABEL, checkpoint.to_owned()));
    }

    fn body(&self) -> Vec<u8> {
        let Self { session, today, .. } = self;
        let system = format!(
            "Session {session}. Today is {today}. You help with a test of this connection. Keep your replies short. \
             The notes that follow are made up, and need no comment.\n{}",
            filler(self.words)
        );
        body::turn(self.stage.target, session, &system, self.history.clone(), self.limit).to_string().into()
    }

    async fn open(&self, body: Vec<u8>) -> Result<Open, Setback> {
        let Stage { target, key, http, scratch, .. } = self.stage;
        let mut request =
            (http.post(format!("{}/{}{}", scratch.client.endpoint().url(), target.route, target.rest)))
                .headers(key.headers.clone())
                .header("content-type", "application/json")
                .header("user-agent", concat!("sidewire/", env!("CARGO_PKG_VERSION")))
                .header(SESSION_LABEL, &self.session);
        request = match self.api() {
            Api::Messages => request.header("anthropic-version", "2023-06-01"),
            Api::Gemini => request.query(&[("alt", "sse")]),
            _ => request,
        };
        // Without these, a host may send each request to another machine, and so to another cache.
        let request = AFFINITY.iter().fold(request, |request, name| request.header(*name, &self.session));
        let request = self.label.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let response = request.body(body.clone()).send().await.map_err(|_| Setback::broke_off())?;
        let reader = ReplyReader::new(self.api(), response.status().as_u16(), response.headers());
        let mut open = Open { body, response, reader };
        open.advance().await?;
        Ok(open)
    }

    async fn read(&self, mut open: Open) -> Result<(Vec<u8>, Reply), Setback> {
        while open.advance().await? {}
        open.reader.finish();
        let ReplyReader { status, reply, .. } = open.reader;
        match reply.failure() {
            Some(failure) => Err(Setback::of(status, failure, self.stage.key)),
            None if reply.succeeded() => Ok((open.body, reply)),
            None => Err(Setback::broke_off()),
        }
    }
}

impl Open {
    /// False at the end.
    async fn advance(&mut self) -> Result<bool, Setback> {
        let chunk = self.response.chunk().await.map_err(|_| Setback::broke_off())?;
        Ok(chunk.map(|chunk| self.reader.push(chunk, |_| ())).is_some())
    }
}
