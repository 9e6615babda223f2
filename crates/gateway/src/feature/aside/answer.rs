//! Answers one question: waits for something to fork, sends each round, and runs the tools that the model calls.

use std::path::Path;
use std::sync::Arc;

use sidewire_api::{Answer, Ask, AskEvent, Step};
use sidewire_core::agent::tools::{Refusal, Request};
use sidewire_core::conversation::{HostRequest, Lookup, Selector, Snapshot, Unavailable};
use sidewire_core::dialect::reply::ToolCall;
use sidewire_core::feature::aside::{Next, Question, Start, Subject, Thread};
use sidewire_core::fork::Outcome;
use tokio_util::sync::CancellationToken;

use super::log::Aside;
use super::permission::{Denial, Gate};
use super::{Asides, tools};
use crate::analyst::{Analyst, FAILED};
use crate::provider::ProviderClient;

pub async fn run(
    asides: Arc<Asides>,
    aside: Arc<Aside>,
    ask: Ask,
    thread: Option<Thread>,
    stop: CancellationToken,
) -> Result<(Answer, Thread), String> {
    let Asides { provider, host_requests, permissions, lifecycle, .. } = &*asides;
    let host = ask.loan.as_deref().map(|ticket| host_requests.take(ticket)).transpose()?;
    let hosts_launch = host.as_ref().and_then(|host| host.head().launch_id());
    let gate =
        Gate { permissions, closing: &lifecycle.closing, aside: &aside, ask: &ask, is_hosted: false.into() };
    let ready = async {
        let Some(thread) = thread else { return start(provider, &gate, host).await };
        let question = ask.question.clone();
        let followed = provider
            .analyst
            .read(move |engine, now| thread.follow_up(engine.view(now), &question, host.as_ref()));
        followed.await.ok_or(FAILED)?
    };
    let thread = stop.run_until_cancelled(ready).await.ok_or("stopped before anything was sent")??;
    let subject = thread.subject();
    aside.set_subject(Subject { launch: hosts_launch.or(subject.launch), ..subject });
    gate.note_host(subject.agent);
    let mut question = Question::new(thread, ask.quick);
    answer(provider, &gate, &stop, &mut question).await?;
    Ok(question.finish(aside.id.clone()))
}

/// Nothing has been sent yet, and the user has agreed to whatever needs that.
async fn start(
    provider: &ProviderClient,
    gate: &Gate<'_>,
    host: Option<HostRequest>,
) -> Result<Thread, String> {
    let observed = wait_for_snapshot(&provider.analyst, gate.aside, gate.ask).await;
    let start = Start {
        ask: gate.ask,
        settings: &provider.config.current(),
        canonicalize: |path| path.canonicalize().ok(),
    };
    let (thread, concern) = start.thread(observed, host)?;
    if let Some(concern) = concern {
        gate.send(concern).await?;
    }
    Ok(thread)
}

async fn wait_for_snapshot(analyst: &Analyst, aside: &Aside, ask: &Ask) -> Result<Snapshot, Unavailable> {
    let mut selector = Selector::of(&ask.conversation, &ask.session, &ask.directory, None);
    loop {
        let (mut changes, is_first) = (analyst.changes(), !matches!(selector, Selector::Id(_)));
        let lookup = analyst.read(move |engine, now| engine.view(now).snapshot(&selector)).await;
        let failed =
            || Unavailable::new("the gateway failed to look up the conversation", "see `sidewire status`");
        match lookup.ok_or_else(failed)?? {
            Lookup::Ready(snapshot) => return Ok(*snapshot),
            Lookup::Waiting(conversation) => selector = Selector::Id(conversation),
        }
        if is_first {
            aside.emit(AskEvent::Waiting);
        }
        let _ = changes.changed().await;
    }
}

async fn answer(
    provider: &ProviderClient,
    gate: &Gate<'_>,
    stop: &CancellationToken,
    question: &mut Question,
) -> Result<(), String> {
    let (aside, mut call) = (gate.aside, question.call()?);
    loop {
        let outcome = provider
            .stream(&call, stop, |piece| aside.emit(AskEvent::Text { text: question.say(piece) }))
            .await;
        let prediction = question.thread().prediction();
        let predicted_read =
            provider.analyst.read(|engine, now| prediction(engine.view(now))).await.flatten();
        question
            .count(&outcome.record, predicted_read)
            .into_iter()
            .for_each(|it| aside.emit(AskEvent::Request(it)));
        match question.next(&outcome, stop.is_cancelled())? {
            Next::Finish => return Ok(()),
            Next::Repeat(pause) => {
                aside.emit(AskEvent::Retrying { delay_ms: pause.as_millis() as u64 });
                if stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() {
                    return question.next(&outcome, true).map(drop);
                }
            }
            Next::Run(calls) => {
                let results = stop.run_until_cancelled(run_tools(gate, question.thread(), &calls)).await;
                let Some(results) = results.filter(|_| !stop.is_cancelled()) else { return Ok(()) };
                question.advance(results);
                call = question.call()?;
            }
        }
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
