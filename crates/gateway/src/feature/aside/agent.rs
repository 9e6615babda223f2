//! Answers one question through the agent's own process, whose requests come here instead of to the relay.

use std::path::PathBuf;
use std::time::Duration;

use axum::body::Body;
use sidewire_api::display::agent_title;
use sidewire_api::{Answer, AskEvent, Session, Step};
use sidewire_core::conversation::HostRequest;
use sidewire_core::feature::aside::{Admission, AgentFork, Concern, Response, Withheld};
use sidewire_core::id::ConversationId;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::permission::Gate;
use super::sending::{STOPPED_EARLY, send};
use super::{off_thread, tools};
use crate::forks::{Message, Ticket};
use crate::provider::ProviderClient;
use crate::upstream;

/// For the agent to start, with its MCP servers, and for it to run a round of tools.
const PATIENCE: Duration = Duration::from_mins(3);
const LOST_RULES: &str = " (the options that the session was started with are no longer known)";

/// `has_lost_rules` if the fork lacks options that limited what the session could read.
pub async fn run(
    provider: &ProviderClient,
    gate: &Gate<'_>,
    mut fork: AgentFork,
    mut ticket: Ticket,
    has_lost_rules: bool,
    stop: &CancellationToken,
) -> Result<Answer, String> {
    let agent = agent_title(fork.session.agent.as_deref().unwrap_or_default()).to_owned();
    let (mut cacheable, mut refusal, mut has_sent) = (None, None, false);
    loop {
        let message = tokio::select! {
            () = stop.cancelled() => break has_sent.then_some(()).ok_or(STOPPED_EARLY)?,
            () = gate.closing.cancelled() => return Err("the gateway is ending; ask again".into()),
            message = timeout(PATIENCE, ticket.messages.recv()) => message.ok().flatten(),
        };
        let (head, body, to_agent) = match message {
            Some(Message::Request(head, body, to_agent)) => (head, body, to_agent),
            Some(Message::Exit(why)) => {
                return Err(refusal.unwrap_or_else(|| format!("{agent} did not answer: {why}")));
            }
            None => return Err(format!("{agent} sent no request for {} minutes", PATIENCE.as_secs() / 60)),
        };
        let admitted = off_thread(move || {
            let held =
                HostRequest::read(*head, body.clone()).map_err(|why| format!("nothing was sent: {why}"))?;
            let admission = fork.admit(&held)?;
            let call = (!matches!(admission, Admission::Unrelated)).then(|| fork.call(&held, body));
            Ok((fork, held, admission, call))
        });
        let (held, admission, call);
        (fork, held, admission, call) = admitted.await?;
        let Some(call) = call else { continue };
        if let Admission::First(concern) = admission {
            let agreed = agree(provider, gate, &fork, &held, concern);
            cacheable = stop.run_until_cancelled(agreed).await.ok_or(STOPPED_EARLY)??;
        }
        let outcome = send(provider, gate.aside, stop, (&call, &mut fork.tally), move |_| cacheable).await;
        has_sent = true;
        let Some(mut response) = fork.next(held.request(), &outcome, stop.is_cancelled())? else { break };
        if stop.run_until_cancelled(judge(gate, &fork.session, has_lost_rules, &mut response)).await.is_none()
        {
            break;
        }
        let response = off_thread(move || response.withhold(held.request())).await?;
        refusal.clone_from(&response.refusal);
        let _ = to_agent.send(passed_on(response));
    }
    Ok(fork.finish(gate.aside.id.clone()))
}

/// Gets the user's yes where the first request needs it. Returns what the session has left in the cache.
async fn agree(
    provider: &ProviderClient,
    gate: &Gate<'_>,
    fork: &AgentFork,
    held: &HostRequest,
    concern: Option<Concern>,
) -> Result<Option<u64>, String> {
    if let Some(concern) = concern {
        gate.send(concern).await?;
    }
    let (conversation, request) = (ConversationId::parse(&fork.session.conversation), held.request().clone());
    let cache = provider.analyst.read(move |engine, now| engine.cache(now, conversation?, Some(&request)));
    let (tokens, cold) = cache.await.flatten().map(|cache| (cache.tokens, cache.cold)).unzip();
    gate.pay(cold.flatten(), held.head().subscription().is_some()).await.map(|()| tokens.flatten())
}

/// Withholds the reads that no aside may make, and shows each call.
async fn judge(gate: &Gate<'_>, session: &Session, has_lost_rules: bool, response: &mut Response) {
    let directory = PathBuf::from(session.directory.clone().unwrap_or_default());
    for (_, verdict) in &mut response.calls {
        let Ok(requests) = verdict else { continue };
        let (directory, requests) = (directory.clone(), requests.clone());
        let allowed = match off_thread(move || tools::reach_of_all(&directory, &requests)).await {
            Ok(reach) if has_lost_rules => {
                gate.read_unchecked(&reach, LOST_RULES).await.map_err(|it| it.for_user)
            }
            reach => reach.map(drop),
        };
        allowed.err().into_iter().for_each(|why| *verdict = Err(Withheld::Denied(why)));
    }
    for (call, verdict) in &response.calls {
        let has_withheld_twin =
            response.calls.iter().any(|(other, it)| other.name == call.name && it.is_err());
        let error = match verdict {
            Ok(_) => has_withheld_twin.then(|| "not run, since another call to this tool was refused".into()),
            Err(Withheld::Refused(refusal)) => {
                refusal.to_string().split_inclusive("aside.").next().map(Into::into)
            }
            Err(Withheld::Denied(why)) => Some(why.clone()),
            Err(Withheld::TooLate) => Some("not run, after too many rounds".into()),
        };
        let subject = tools::subject_of(Some(&directory), call);
        gate.aside.emit(AskEvent::Tool(Step { name: call.name.clone(), subject, error }));
    }
}

fn passed_on(Response { status, headers, body, .. }: Response) -> http::Response<Body> {
    let mut response = http::Response::new(Body::from(body));
    *response.status_mut() = status.try_into().unwrap_or_default();
    *response.headers_mut() = upstream::inbound(&headers);
    response
}
