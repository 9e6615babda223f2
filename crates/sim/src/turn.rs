//! What the model does with a request, and how the reply is delivered.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio_tungstenite::tungstenite::Message;

use crate::fault::Fault;
use crate::plan::{BYTES_PER_TOKEN, tokens};

/// The value that a script returns.
#[derive(Clone, Debug, Default)]
pub struct Turn {
    pub(crate) thinking: Option<String>,
    pub(crate) text: String,
    pub(crate) calls: Vec<Call>,
    /// The pages that a hosted search finds, the first of which the text cites.
    pub(crate) found: Vec<String>,
    pub(crate) truncated: bool,
    pub(crate) fault: Option<Fault>,
    pub(crate) delivery: Delivery,
}

#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub name: String,
    pub input: String,
    pub custom: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Delivery {
    pub headers: Vec<(String, String)>,
    pub holds: Vec<(Hold, Gate)>,
    pub cut_after: Option<usize>,
    pub pace: Option<Duration>,
    /// Lives until the reply has been sent or abandoned.
    pub alive: Arc<()>,
}

/// What a lane or a test asks of a socket.
#[derive(Clone)]
pub(crate) enum Step {
    Send(Message),
    Close,
    Cut,
    Silence,
}

impl Turn {
    pub fn text(text: impl Into<String>) -> Self {
        Self::default().with_text(text)
    }

    /// A tool call. The arguments are a `serde_json::Value`, or JSON text that streams as written.
    pub fn call(name: impl Into<String>, arguments: impl Display) -> Self {
        Self::default().and_call(name, arguments)
    }

    /// A further call, in parallel with the earlier ones.
    pub fn and_call(mut self, name: impl Into<String>, arguments: impl Display) -> Self {
        self.calls.push(Call { name: name.into(), input: arguments.to_string(), custom: false });
        self
    }

    /// A call with free-form input. Messages has no such call and gets `{"input": …}`.
    pub fn custom_call(name: impl Into<String>, input: impl Into<String>) -> Self {
        let call = Call { name: name.into(), input: input.into(), custom: true };
        Self { calls: vec![call], ..Self::default() }
    }

    /// An HTTP error in the API's own shape.
    pub fn error(status: u16, code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { fault: Some(Fault::new(status, message).code(code)), ..Self::default() }
    }

    /// An error inside a 200, before any output. A request that does not stream gets a 500.
    pub fn stream_error(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { fault: Some(Fault::new(500, message).code(code).in_stream()), ..Self::default() }
    }

    pub fn with_text(mut self, text: impl Into<String>) -> Self {
        self.text = text.into();
        self
    }

    pub fn with_thinking(mut self, thinking: impl Into<String>) -> Self {
        self.thinking = Some(thinking.into());
        self
    }

    /// On Responses, a hosted search that finds these pages comes first. The text cites the first one, twice.
    pub fn with_search(mut self, urls: &[&str]) -> Self {
        self.found = urls.iter().map(|url| (*url).to_owned()).collect();
        self
    }

    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.delivery.headers.push((name.into(), value.into()));
        self
    }

    /// Aborts the connection after this many events. A reply that does not stream is one event.
    pub fn cut_after(mut self, events: usize) -> Self {
        self.delivery.cut_after = Some(events);
        self
    }

    /// Stops the reply at `hold` until the gate is open.
    pub fn held(mut self, hold: Hold, gate: &Gate) -> Self {
        self.delivery.holds.push((hold, gate.clone()));
        self
    }

    /// Waits this long after each text delta.
    pub fn paced(mut self, pause: Duration) -> Self {
        self.delivery.pace = Some(pause);
        self
    }

    pub(crate) fn thinking_tokens(&self) -> u64 {
        self.thinking.as_deref().map_or(0, tokens)
    }

    pub(crate) fn output_tokens(&self) -> u64 {
        let calls: u64 = self.calls.iter().map(|call| tokens(&call.name) + tokens(&call.input)).sum();
        self.thinking_tokens() + tokens(&self.text) + calls
    }

    /// A turn over the limit keeps only as much of its text as fits.
    pub(crate) fn limit(&mut self, max_tokens: u64) {
        if self.output_tokens() > max_tokens {
            let end = self.text.floor_char_boundary(max_tokens as usize * BYTES_PER_TOKEN);
            self.text.truncate(end);
            self.thinking = None;
            self.calls.clear();
            self.truncated = true;
        }
    }
}

/// Where a reply waits for its [`Gate`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    BeforeHead,
    /// The head is sent, but the reply has not begun, so its cache entries are not yet readable.
    BeforeFirstEvent,
    /// After the first text delta; in a reply without text, after the first event.
    AfterFirstText,
}

/// Lets a test know that a reply is waiting, and let it go on. Once open, it stays open.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    reached: watch::Sender<bool>,
    open: watch::Sender<bool>,
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns once a reply has arrived at the gate.
    pub async fn reached(&self) {
        raised(&self.reached).await;
    }

    pub fn open(&self) {
        self.open.send_replace(true);
    }
}

async fn raised(flag: &watch::Sender<bool>) {
    flag.subscribe().wait_for(|raised| *raised).await.expect("the sender is borrowed, so it lives");
}

impl Delivery {
    pub async fn pass(&self, point: Hold) {
        for (_, gate) in self.holds.iter().filter(|(hold, _)| *hold == point) {
            gate.reached.send_replace(true);
            raised(&gate.open).await;
        }
    }
}
