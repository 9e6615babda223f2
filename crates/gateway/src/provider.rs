//! Sends the requests that sidewire starts. They go straight upstream, and the engine sees only their records. A
//! record is posted however the request ends, also when the future is dropped.

use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use sidewire_core::call::{Call, OpenCall, Outcome};
use sidewire_core::dialect::reply::Piece;
use sidewire_core::engine::Input;
use sidewire_core::record::Ending;
use tokio_util::sync::CancellationToken;

use crate::analyst::Analyst;
use crate::clock;
use crate::config::Config;
use crate::sockets::Sockets;
use crate::upstream::Upstreams;

#[derive(Clone)]
pub struct ProviderClient {
    pub upstreams: Upstreams,
    pub sockets: Sockets,
    pub analyst: Analyst,
    pub config: Config,
}

/// A call that is closed when this is dropped, unless it has been taken out.
struct Unclosed<'a>(&'a ProviderClient, Option<OpenCall>);

impl Drop for Unclosed<'_> {
    fn drop(&mut self) {
        self.1.take().map(|open| self.0.close(open, Ok(Ending::ClientLeft)));
    }
}

impl ProviderClient {
    pub async fn send(&self, call: &Call) -> Outcome {
        self.stream(call, &CancellationToken::new(), |_| ()).await
    }

    /// Gives what has arrived by `deadline` or `stop`, and whether the deadline passed.
    pub async fn send_within(
        &self,
        call: &Call,
        deadline: Duration,
        stop: &CancellationToken,
    ) -> (Outcome, bool) {
        let stop = stop.child_token();
        let mut sending = pin!(self.stream(call, &stop, |_| ()));
        if let Ok(outcome) = tokio::time::timeout(deadline, &mut sending).await {
            return (outcome, false);
        }
        stop.cancel();
        (sending.await, true)
    }

    /// Calls `say` with each piece of the reply. One that is not streamed has only its text.
    pub async fn stream(
        &self,
        call: &Call,
        stop: &CancellationToken,
        mut say: impl FnMut(Piece<&str>),
    ) -> Outcome {
        let mut unclosed = Unclosed(self, None);
        let (open, mut has_streamed) = (unclosed.1.insert(call.start(clock::now())), false);
        let exchange = async {
            let (head, body) = (&call.head, call.body.clone());
            let response = match call.socket {
                Some(socket) => {
                    self.sockets.send(head, socket, body).await.map_err(|it| it.to_string())?.response
                }
                None => self.upstreams.post(head, body).await?,
            };
            open.response(clock::now(), response.status().as_u16(), response.headers());
            let mut chunks = response.into_body().into_data_stream();
            while let Some(chunk) = chunks.next().await {
                let text = |piece: Piece<&str>| {
                    has_streamed |= matches!(piece, Piece::Text(_));
                    say(piece);
                };
                if !chunk.is_ok_and(|chunk| open.chunk(chunk, text)) {
                    return Ok(Ending::UpstreamCut);
                }
            }
            Ok(Ending::Complete)
        };
        let ending = stop.run_until_cancelled(exchange).await.unwrap_or(Ok(Ending::ClientLeft));
        let outcome = self.close(unclosed.1.take().expect("it was put there above"), ending);
        if !has_streamed {
            let text = outcome.reply.text();
            if !text.is_empty() {
                say(Piece::Text(&text));
            }
        }
        outcome
    }

    fn close(&self, open: OpenCall, ending: Result<Ending, String>) -> Outcome {
        let outcome = open.close(clock::now(), ending, &self.config.current().prices);
        self.analyst.post(Input::Called(Box::new(outcome.record.clone())));
        outcome
    }
}
