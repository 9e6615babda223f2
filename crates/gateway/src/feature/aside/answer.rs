//! Answers one question on a fork of the gateway's: waits for something to fork, sends each round, and runs the tools
//! that the model calls.

use std::path::Path;
use std::sync::Arc;

use sidewire_api::{Answer, AskEvent, Step};
use sidewire_core::agent::tools::{Refusal, Request};
use sidewire_core::conversation::{HostRequest, Selector};
use sidewire_core::dialect::reply::ToolCall;
use sidewire_core::feature::aside::{Next, Observed, Question, Start, Thread};
use sidewire_core::fork::Outcome;
use tokio_util::sync::CancellationToken;

use super::permission::{Denial, Gate};
use super::sending::{STOPPED_EARLY, send};
use super::{Asides, off_thread, tools};
use crate::analyst::{Analyst, FAILED};
use crate::provider::ProviderClient;

pub async fn run(
    Asides { provider, host_requests, .. }: &Asides,
    gate: &Gate<'_>,
    thread: Option<Thread>,
    stop: &CancellationToken,
) -> Result<(Answer, Option<Thread>), String> {
    let host = gate.ask.loan.as_deref().map(|ticket| host_requests.take(ticket)).transpose()?;
    let thread =
        stop.run_until_cancelled(ready(provider, gate, thread, host)).await.ok_or(STOPPED_EARLY)??;
    let subject = thread.subject();
    gate.aside.set_subject(&subject);
    gate.note_host(subject.agent);
    let mut question = Question::new(thread, gate.ask.quick);
    loop {
        let (call, prediction) = (off_thread(question.call()).await?, question.thread().prediction());
        let outcome = send(provider, gate.aside, stop, (&call, &mut question.tally), prediction).await;
        match question.next(&outcome, stop.is_cancelled())? {
            Next::Finish => break,
            Next::Resend => {}
            Next::Run(calls) => {
                let results = stop.run_until_cancelled(run_tools(gate, question.thread(), &calls)).await;
                let Some(results) = results.filter(|_| !stop.is_cancelled()) else { break };
                question.advance(results);
            }
        }
    }
    Ok(question.finish(gate.aside.id.clone()))
}

/// Nothing has been sent yet, and the user has agreed to whatever needs that.
async fn ready(
    ProviderClient { analyst, config, .. }: &ProviderClient,
    gate: &Gate<'_>,
    thread: Option<Thread>,
    host: Option<HostRequest>,
) -> Result<Thread, String> {
    let (thread, concern) = match thread {
        Some(thread) => {
            let question = gate.ask.question.clone();
            let followed =
                analyst.read(move |engine, now| thread.follow_up(engine.view(now), &question, host.as_ref()));
            (followed.await.ok_or(FAILED)??, None)
        }
        None => {
            let (observed, ask, earlier) =
                (observe(analyst, gate).await?, gate.ask.clone(), gate.aside.discussion());
            let start = Start {
                ask,
                earlier,
                settings: config.current(),
                canonicalize: |path| sidewire_os::file::real(path).ok(),
            };
            off_thread(move || start.thread(observed, host)).await?
        }
    };
    if let Some(concern) = concern {
        gate.send(concern).await?;
    } else if let Some(conversation) = thread.subject().conversation {
        let cache = analyst.read(move |engine, now| engine.cache(now, conversation, None)).await.flatten();
        gate.pay(cache.and_then(|cache| cache.cold), thread.is_subscription()).await?;
    }
    Ok(thread)
}

async fn observe(analyst: &Analyst, Gate { aside, ask, .. }: &Gate<'_>) -> Result<Observed, String> {
    let mut selector = Selector::of(&ask.conversation, &ask.session, &ask.directory, None);
    loop {
        let (mut changes, is_first) = (analyst.changes(), !matches!(selector, Selector::Id(_)));
        match analyst
            .read(move |engine, now| Observed::of(engine.view(now), &selector))
            .await
            .ok_or(FAILED)?
        {
            Ok(observed) => return Ok(observed),
            Err(conversation) => selector = Selector::Id(conversation),
        }
        if is_first {
            aside.emit(AskEvent::Waiting);
        }
        let _ = changes.changed().await;
    }
}

async fn run_tools(gate: &Gate<'_>, thread: &Thread, calls: &[ToolCall]) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    for call in calls {
        let declared = thread.declared_call(call);
        let subject = tools::subject_of(thread.directory().ok(), declared.as_ref().unwrap_or(call));
        let result = run_tool(gate, thread, declared).await;
        let error = result.as_ref().err().map(|denial| denial.for_user.clone());
        gate.aside.emit(AskEvent::Tool(Step { name: call.name.clone(), subject, error }));
        outcomes.push(result.map_err(|denial| denial.for_model));
    }
    outcomes
}

/// Nobody is asked about a call that would be refused anyway.
async fn run_tool(gate: &Gate<'_>, thread: &Thread, declared: Option<ToolCall>) -> Result<String, Denial> {
    let unavailable = || Denial::plain(Refusal::Unavailable);
    let call = declared.ok_or_else(unavailable)?;
    let requests = tools::understand(&call.name, &call.input).map_err(Denial::plain)?;
    let directory = (thread.directory())
        .map_err(|why| Denial { for_user: format!("not available in an aside: {why}"), ..unavailable() })?;
    let job = Arc::new((directory.to_owned(), requests));
    let blocking = async |step: fn(&Path, &[Request]) -> Outcome| {
        let job = job.clone();
        let ran = tokio::task::spawn_blocking(move || step(&job.0, &job.1)).await;
        ran.unwrap_or_else(|_| Err("The tool failed.".into())).map_err(Denial::plain)
    };
    gate.read(&call, &blocking(tools::reach).await?).await?;
    blocking(tools::run).await
}
