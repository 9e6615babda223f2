//! Runs an aside: waits for the main reply to begin, forks, and answers the fork's tool calls until it has an answer.
//!
//! Its requests go straight upstream and never through the registry, so they cannot become an observation.

use std::sync::Arc;

use bytes::Bytes;
use sidewire_api::{Answer, Ask, AskEvent, Row, Tier};
use sidewire_core::agent::Purpose;
use sidewire_core::fork::Fork;
use sidewire_core::reply::Reply;
use sidewire_core::request::Request;
use tokio::sync::mpsc::UnboundedSender;

use crate::exchange::{Ending, Entry};
use crate::reading::Reading;
use crate::registry::{Basis, Lookup};
use crate::state::State;
use crate::upstream;

const ROUNDS: usize = 8;
const NOTICE: &str = "<aside>\nThe user has stepped out of the session to ask you a side question. This is a temporary \
side conversation: the agent that is doing the work carries on separately and will not see it. Do not continue the \
task. Tools are not available here, so answer from what you already know.\n</aside>";

pub async fn run(state: Arc<State>, ask: Ask, events: UnboundedSender<AskEvent>) {
    let outcome = tokio::select! {
        outcome = answer(&state, ask, &events) => outcome,
        () = events.closed() => return,
    };
    let _ = events.send(
        outcome.map_or_else(|message| AskEvent::Failed { message }, |answer| AskEvent::Done { answer }),
    );
}

async fn answer(state: &State, ask: Ask, events: &UnboundedSender<AskEvent>) -> Result<Answer, String> {
    if ask.question.trim().is_empty() {
        return Err("the question is empty".into());
    }
    let basis = wait_for_basis(state, &ask, events).await?;
    let mut fork =
        Fork::new(forkable(state, &basis)?, &basis.turn.reply, &format!("{NOTICE}\n\n{}", ask.question));
    let (mut text, mut rows) = (String::new(), Vec::<Row>::new());
    for _ in 0..ROUNDS {
        let body = fork.body().map_err(|mismatch| format!("the aside was not sent: {mismatch}"))?;
        let mut separator = if text.is_empty() { "" } else { "\n\n" };
        let mut say = |piece: &str| {
            let piece = format!("{}{piece}", std::mem::take(&mut separator));
            text.push_str(&piece);
            let _ = events.send(AskEvent::Text { text: piece });
        };
        let (reply, row) = send(state, &basis, body, &mut say).await?;
        rows.push(row);
        let calls = fork.open_calls(&reply);
        if calls.is_empty() {
            let id = basis.turn.id;
            let cacheable = state.analyst.call(move |registry| registry.cacheable(id)).await.flatten();
            return Ok(Answer {
                answer: text,
                aside: String::new(),
                stopped: false,
                quick: false,
                conversation: Some(basis.conversation.clone()),
                tier: Tier::Exact,
                reason: None,
                cacheable: cacheable.or(basis.turn.cacheable()),
                usage: rows[0].usage,
                cost_usd: rows.iter().map(|row| row.cost_usd).sum(),
            });
        }
        calls.into_iter().for_each(|call| {
            drop(events.send(AskEvent::Tool(sidewire_api::Step {
                name: call.name,
                subject: String::new(),
                error: Some("not available in an aside".into()),
            })))
        });
        fork.advance(&reply, |_| Err("This tool is not available in an aside.".into()), None);
    }
    Err(format!(
        "the model called tools for {ROUNDS} rounds and gave no answer; ask something that it can answer from the conversation"
    ))
}

async fn wait_for_basis(
    state: &State,
    ask: &Ask,
    events: &UnboundedSender<AskEvent>,
) -> Result<Box<Basis>, String> {
    let (mut wanted, mut told) = (ask.conversation.clone(), false);
    loop {
        let (prefix, directory) = (wanted.clone(), ask.directory.clone());
        let lookup =
            state.analyst.call(move |registry| registry.basis(prefix.as_deref(), directory.as_deref())).await;
        match lookup.ok_or("the gateway failed to look up the conversation; see `sidewire status`")?? {
            Lookup::Ready(basis) => return Ok(basis),
            Lookup::Waiting { conversation, mut changed } => {
                if !std::mem::replace(&mut told, true) {
                    let _ = events.send(AskEvent::Waiting);
                }
                wanted = Some(conversation);
                let _ = changed.changed().await;
            }
        }
    }
}

/// The observed request on its own, if an aside may be built on it.
fn forkable(state: &State, basis: &Basis) -> Result<Arc<Request>, String> {
    let (route, mut request) = (&basis.turn.head.route, Request::clone(&basis.turn.request));
    if request.parent().is_some() || request.uses_provider_conversation() {
        return Err("cannot fork this conversation: the agent sent only what was new, continuing a history that the gateway has not seen; ask again once it has sent a whole request".into());
    }
    let allowed = state.settings().routes.get(route.as_str()).is_some_and(|route| route.reuse_login);
    if basis.credential.is_login(route) && !allowed {
        return Err(format!(
            "this conversation uses a subscription login, and the provider's terms may restrict its use by other programs; to allow it, put `reuse_login = true` under [routes.{route}] in config.toml"
        ));
    }
    request.detach();
    Ok(Arc::new(request))
}

/// One request of an aside. Its row is written however it ends, also when the asker leaves.
struct Attempt<'a> {
    state: &'a State,
    entry: Option<Entry>,
    reading: Option<Reading>,
}

impl Attempt<'_> {
    fn close(&mut self, ending: Ending) -> Option<Row> {
        let mut entry = self.entry.take()?;
        entry.row.status = self.reading.as_ref().map(|reading| reading.status);
        let row = entry.close(ending, self.reading.as_ref().map(|reading| &reading.reply));
        self.state.ledger.record(row.clone());
        Some(row)
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        self.close(Ending::ClientLeft);
    }
}

async fn send(
    state: &State,
    basis: &Basis,
    body: Bytes,
    say: &mut impl FnMut(&str),
) -> Result<(Reply, Row), String> {
    let Basis { turn, .. } = basis;
    let route = &turn.head.route;
    let mut entry = Entry::new(&turn.head, Purpose::Aside, state.settings());
    entry.row.conversation = Some(basis.conversation.clone());
    (entry.row.agent, entry.row.directory) = (basis.agent.clone(), basis.directory.clone());
    (entry.row.model, entry.row.sent_bytes) = (turn.request.model(), body.len() as u64);
    let headers = upstream::outbound(&basis.headers());
    let request =
        state.upstreams.client(&turn.head.url)?.post(turn.head.url.clone()).headers(headers).body(body);
    let mut attempt = Attempt { state, entry: Some(entry), reading: None };
    let mut response = request.send().await.map_err(|error| {
        attempt.close(Ending::Unreachable);
        format!("route {route} cannot be reached: {}", upstream::cause(error))
    })?;
    let reading = attempt.reading.insert(Reading::new(
        turn.request.api,
        response.status().as_u16(),
        response.headers(),
    ));
    let mut streamed = false;
    let ending = loop {
        match response.chunk().await {
            Ok(Some(chunk)) => reading.push(chunk, |piece| {
                if let Some(piece) = piece.text().filter(|piece| !piece.is_empty()) {
                    streamed = true;
                    say(&piece);
                }
            }),
            Ok(None) => break Ending::Complete,
            Err(_) => break Ending::UpstreamCut,
        }
    };
    reading.finish();
    let (status, reply) = (reading.status, reading.reply.clone());
    let row = attempt.close(ending).unwrap_or_default();
    if !reply.succeeded() {
        return Err(explain(route, status, &reply));
    }
    if !streamed && !reply.text().is_empty() {
        say(&reply.text());
    }
    Ok((reply, row))
}

fn explain(route: &str, status: u16, reply: &Reply) -> String {
    let Some(failure) = reply.failure() else {
        return format!("the reply from route {route} broke off (status {status}); ask again");
    };
    let code = failure.code.as_ref().map(|code| format!(", {code}")).unwrap_or_default();
    let said = format!("(status {status}{code}): {}", failure.message);
    match status {
        401 | 403 => format!(
            "route {route} refused the conversation's credential {said}\nIt may have expired. Send the agent a prompt, so that it uses a fresh one, and ask again."
        ),
        200 | 408 | 429 | 500.. => format!("route {route} could not answer {said}\nAsk again in a moment."),
        _ => format!(
            "route {route} refused the aside {said}\nThe agent's conversation is untouched; ask again after its next request."
        ),
    }
}
