//! Answers one question: sends the fork, runs the tools that the model calls, and goes on until there is an answer.

use std::path::Path;
use std::sync::Arc;

use sidewire_api::{Answer, AsideRequest, Ask, AskEvent, Row, Step};
use sidewire_core::agent::tools::{Refusal, Request};
use sidewire_core::agent::{Agent, Purpose};
use sidewire_core::dialect::reply::{Reply, ToolCall};
use sidewire_core::fork::Outcome;
use sidewire_core::model::cacheable;
use tokio_util::sync::CancellationToken;

use super::permission::{Denial, Gate};
use super::thread::Thread;
use super::tools;
use super::{Aside, Owner};
use crate::call::Call;
use crate::state::{State, lock};

const ROUNDS: usize = 8;
const RETRIES: u32 = 4;
const ANSWER_NOW: &str = "No more tools will run. Answer the side question now, from what you have.";

pub async fn run(
    state: Arc<State>,
    aside: Arc<Aside>,
    ask: Ask,
    thread: Option<Thread>,
    stop: CancellationToken,
) -> Result<(Answer, Thread), String> {
    let loan = ask.loan.as_deref().map(|ticket| state.loans.take(ticket)).transpose()?;
    let lender = loan.as_ref().and_then(|loan| loan.head.launch.clone());
    let gate = Gate { state: &state, aside: &aside, ask: &ask };
    let ready = async {
        match thread {
            Some(thread) => thread.follow_up(&state, &ask.question, loan).await,
            None => Thread::start(gate, loan).await,
        }
    };
    let mut thread = stop.run_until_cancelled(ready).await.ok_or("stopped before anything was sent")??;
    if ask.quick {
        thread.fork.lower_effort();
    }
    lock(&aside.inner).owner = Owner {
        conversation: thread.basis.conversation.clone(),
        session: thread.basis.session(),
        launch: lender.or(thread.basis.turn.head.launch.clone()).map(|launch| launch.id.clone()),
        is_hosted: false,
    };
    gate.note_host(thread.basis.agent.as_deref().and_then(Agent::named));
    Answering {
        state: &state,
        aside: &aside,
        gate,
        stop: &stop,
        thread,
        text: String::new(),
        requests: Vec::new(),
    }
    .finish()
    .await
}

struct Answering<'a> {
    state: &'a State,
    aside: &'a Aside,
    gate: Gate<'a>,
    stop: &'a CancellationToken,
    thread: Thread,
    text: String,
    requests: Vec<AsideRequest>,
}

impl Answering<'_> {
    async fn finish(mut self) -> Result<(Answer, Thread), String> {
        for round in 0..=ROUNDS {
            let reply = self.send().await?;
            let calls = self.thread.fork.open_calls(&reply);
            let mut outcomes = Vec::new();
            if round < ROUNDS {
                self.stop.run_until_cancelled(self.run_tools(&calls, &mut outcomes)).await;
            }
            if calls.is_empty() || self.stop.is_cancelled() {
                return Ok((self.answer(!calls.is_empty() || !reply.succeeded()), self.thread));
            }
            let mut outcomes = outcomes.into_iter();
            let outcome =
                |_: &ToolCall| outcomes.next().unwrap_or_else(|| Err("This call was not run.".into()));
            self.thread.fork.advance(&reply, outcome, (round + 1 == ROUNDS).then_some(ANSWER_NOW));
        }
        Err(format!(
            "the model called tools for {ROUNDS} rounds and then still gave no answer; ask something narrower"
        ))
    }

    async fn run_tools(&self, calls: &[ToolCall], outcomes: &mut Vec<Outcome>) {
        for call in calls {
            let declared = self.thread.fork.declared_call(call);
            let subject =
                tools::subject_of(self.thread.directory.as_deref().ok(), declared.as_ref().unwrap_or(call));
            let result = self.run_tool(declared).await;
            let error = result.as_ref().err().map(|denial| denial.for_user.clone());
            self.aside.emit(AskEvent::Tool(Step { name: call.name.clone(), subject, error }));
            outcomes.push(result.map_err(|denial| denial.for_model));
        }
    }

    /// Nobody is asked about a call that would be refused anyway.
    async fn run_tool(&self, declared: Option<ToolCall>) -> Result<String, Denial> {
        let unavailable = || Denial::plain(Refusal::Unavailable);
        let call = declared.ok_or_else(unavailable)?;
        let requests = tools::understand(&call.name, &call.input).map_err(Denial::plain)?;
        let directory = self.thread.directory.clone();
        let directory = directory.map_err(|why| Denial {
            for_user: format!("not available in an aside: {why}"),
            ..unavailable()
        })?;
        let job = Arc::new((directory, requests));
        let blocking = async |step: fn(&Path, &[Request]) -> Outcome| {
            let job = job.clone();
            let ran = tokio::task::spawn_blocking(move || step(&job.0, &job.1)).await;
            ran.unwrap_or_else(|_| Err("The tool failed.".into())).map_err(Denial::plain)
        };
        self.gate.read(&call, &blocking(tools::reach).await?).await?;
        blocking(tools::run).await
    }

    /// One round's reply, which is unfinished only if the user stopped it.
    async fn send(&mut self) -> Result<Reply, String> {
        let body =
            self.thread.fork.body().map_err(|mismatch| format!("the aside was not sent: {mismatch}"))?;
        let (head, api) = (self.thread.basis.head(), self.thread.basis.turn.request.api);
        let (mut said, mut retries) = (String::new(), 0);
        loop {
            let entry = self.thread.basis.entry(Purpose::Aside, self.state.settings());
            let say = |piece: &str| {
                let separator = if said.is_empty() && !self.text.is_empty() { "\n\n" } else { "" };
                said.push_str(piece);
                self.text.extend([separator, piece]);
                self.aside.emit(AskEvent::Text { text: format!("{separator}{piece}") });
            };
            let outcome = Call { state: self.state, head: &head, api, entry, stop: self.stop }
                .send(body.clone(), say)
                .await;
            self.count(&outcome.row).await;
            if let Some(pause) = outcome.pause(retries).filter(|_| said.is_empty() && retries < RETRIES) {
                self.aside.emit(AskEvent::Retrying { delay_ms: pause.as_millis() as u64 });
                retries += 1;
                if self.stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_some() {
                    continue;
                }
            }
            if outcome.reply.succeeded() || self.stop.is_cancelled() {
                self.thread.last = Some((outcome.reply.clone(), said));
                return Ok(outcome.reply);
            }
            let remedy = match outcome.row.status {
                Some(401 | 403) => {
                    "It may have expired. Send the agent a prompt, so that it uses a fresh one, and ask again."
                }
                Some(400..=407 | 409..=428) => {
                    "The agent's conversation is untouched; ask again after its next request."
                }
                _ => "Ask again in a moment.",
            };
            return Err(format!("{}\n{remedy}", outcome.explain("aside")));
        }
    }

    /// Reports a request that the provider accepted, and may therefore bill.
    async fn count(&mut self, row: &Row) {
        if !row.status.is_some_and(|status| (200..300).contains(&status)) {
            return;
        }
        let Thread { basis, last, forked, .. } = &self.thread;
        let own = last.as_ref().and_then(|(reply, _)| reply.progress.usage.as_ref());
        let predicted_read = match own {
            Some(usage) => Some(cacheable(row.model.as_deref().unwrap_or_default(), usage.last())),
            // The main reply may have ended, and reported its usage, since the fork was made.
            None => {
                let id = basis.turn.id;
                self.state
                    .analyst
                    .call(move |registry| registry.cacheable(id))
                    .await
                    .flatten()
                    .or(basis.turn.cacheable())
            }
        };
        let request = AsideRequest {
            tier: self.thread.tier(),
            model: row.model.clone(),
            predicted_read,
            usage: row.usage,
            cost_usd: row.cost_usd,
            forked: forked.clone(),
        };
        self.aside.emit(AskEvent::Request(request.clone()));
        self.requests.push(request);
    }

    fn answer(&self, stopped: bool) -> Answer {
        let billed: Vec<&AsideRequest> =
            self.requests.iter().filter(|request| request.usage.is_some()).collect();
        Answer {
            answer: self.text.clone(),
            aside: self.aside.id.clone(),
            conversation: self.thread.basis.conversation.clone(),
            tier: self.thread.tier(),
            reason: self.thread.reason(),
            cacheable: self.requests.first().and_then(|request| request.predicted_read),
            usage: billed.first().and_then(|request| request.usage),
            cost_usd: billed.first().and(billed.iter().map(|request| request.cost_usd).sum()),
            stopped,
            quick: self.thread.fork.is_quick(),
        }
    }
}
