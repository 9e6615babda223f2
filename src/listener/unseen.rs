//! Signs of model requests that the gateway does not get: on an API that it does not know, or inside a tunnel.

use std::io;
use std::sync::{Mutex, PoisonError};

use http::header::{ACCEPT, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderMap, Method};
use sidewire_core::dialect::Api;
use sidewire_upstream::Io;
use tokio_util::io::{InspectReader, InspectWriter};

/// How the paths of other model APIs end.
const OTHER_APIS: [&str; 7] =
    ["/completions", "/interactions", "/api/chat", "/api/generate", "/generation", "/v2/chat", "awPredict"];
const STREAMS: [&str; 3] =
    ["text/event-stream", "application/vnd.amazon.eventstream", "application/x-ndjson"];

/// An agent's instructions and tools alone are larger.
const PROMPT: usize = 12 << 10;
/// An upload of telemetry gets a smaller answer.
const ANSWER: usize = 2 << 10;
/// HTTP/2's acknowledgements, which go against the flow, are smaller.
const CHATTER: usize = 256;

/// A request to a provider whose path is none of a known API.
pub struct Suspect {
    is_certain: bool,
}

impl Suspect {
    /// `None` if it cannot be a model request. MCP servers stream too, and their clients accept both forms of answer.
    pub fn of(request: &Parts) -> Option<Self> {
        let accepted = request.headers.get(ACCEPT).and_then(|it| it.to_str().ok()).unwrap_or_default();
        let is_mcp = accepted.contains("application/json") && accepted.contains(STREAMS[0]);
        let path = request.uri.path();
        let is_known = Api::of_path(path).is_some() || Api::counts_tokens(path);
        let is_certain = OTHER_APIS.iter().any(|end| path.ends_with(end));
        (request.method == Method::POST && !is_known && (is_certain || !is_mcp))
            .then_some(Self { is_certain })
    }

    pub fn is_confirmed_by(&self, reply: &HeaderMap) -> bool {
        let kind = reply.get(CONTENT_TYPE).map_or(&[][..], |kind| kind.as_bytes());
        self.is_certain || STREAMS.iter().any(|stream| kind.starts_with(stream.as_bytes()))
    }
}

/// A long document for an MCP server has the shape of a prompt, and most of those servers go by that name.
pub fn may_serve_models(host: &str) -> bool {
    !host.split(['.', '-']).any(|word| word == "mcp")
}

/// The sizes of the latest upload in a tunnel, and of what has come back since.
#[derive(Default)]
struct Bursts {
    up: usize,
    down: usize,
}

impl Bursts {
    fn send(&mut self, size: usize) {
        if size > CHATTER {
            *self = Self { up: size + if self.down > CHATTER { 0 } else { self.up }, down: 0 };
        }
    }

    /// True once for each exchange that has the shape of a model's.
    fn receive(&mut self, size: usize) -> bool {
        let before = self.down;
        self.down += size;
        self.up >= PROMPT && before < ANSWER && self.down >= ANSWER
    }
}

/// Copies both ways, and calls `found` when a large upload gets more than an acknowledgement.
pub async fn tunnel(client: impl Io, mut upstream: impl Io, found: impl Fn()) -> io::Result<()> {
    let bursts = Mutex::<Bursts>::default();
    let bursts = || bursts.lock().unwrap_or_else(PoisonError::into_inner);
    let client = InspectReader::new(client, |bytes| bursts().send(bytes.len()));
    let mut client = InspectWriter::new(client, |bytes| {
        if bursts().receive(bytes.len()) {
            found();
        }
    });
    tokio::io::copy_bidirectional(&mut client, &mut upstream).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Positive sizes go up, and negative ones come down.
    fn found(sizes: &[isize]) -> usize {
        let mut bursts = Bursts::default();
        let mut step = |&size: &isize| match size {
            1.. => {
                bursts.send(size.unsigned_abs());
                false
            }
            _ => bursts.receive(size.unsigned_abs()),
        };
        sizes.iter().filter(|size| step(size)).count()
    }

    #[test]
    fn a_prompt_with_a_streamed_answer_is_found_whatever_http2_says_in_between() {
        assert_eq!(found(&[500, -5000, 80, 8192, -40, 8192, -600, 40, -900, -900, -900]), 1);
    }

    #[test]
    fn an_mcp_server_is_not_taken_for_a_provider() {
        let hosts =
            ["mcp.notion.com", "mcp-proxy.anthropic.com", "bindings.mcp.cloudflare.com", "llm.mcpherson.com"];
        assert_eq!(hosts.map(may_serve_models), [false, false, false, true]);
    }

    #[test]
    fn telemetry_and_downloads_are_not() {
        assert_eq!(found(&[500, -5000, 80, 30_000, -700, 30_000, -700, 30_000, -700, 30_000, -700]), 0);
        assert_eq!(found(&[[900, -100_000]; 20].concat()), 0);
    }
}
