//! What happens in each part of the tour, and the figures that it leaves.

use anyhow::{Context, Result, bail};
use serde::Serialize;
use sidewire_api::{Answer, Ask, AskEvent, Client, Compact, Row, Usage, Why};
use sidewire_core::agent::Purpose;
use sidewire_sim::{Exchange, Sim};

use super::agent::{self, Agent, Api, QUESTION};
use crate::commands::scratch::Scratch;

/// The simulator forgets what its sockets hold before this request of the agent's.
const FORGETS_BEFORE: u64 = 4;

#[derive(Serialize)]
pub struct Aside {
    pub model: &'static str,
    pub question: &'static str,
    #[serde(flatten)]
    pub answer: Answer,
    pub saved_usd: Option<f64>,
    /// Of the agent's request after the aside.
    pub next: Usage,
    pub agent_saw_it: bool,
}

#[derive(Serialize)]
pub struct Continuation {
    pub model: &'static str,
    pub attempts: Vec<Attempt>,
    pub agent_bytes: u64,
    /// All that reached the provider, the gateway's probes included.
    pub sent_bytes: u64,
}

/// One of the agent's requests as it reached the provider.
#[derive(Serialize)]
pub struct Attempt {
    pub request: u64,
    pub delta: bool,
    pub agent_bytes: u64,
    pub sent_bytes: u64,
    /// Null if the provider refused it.
    pub billed_tokens: Option<u64>,
}

#[derive(Serialize)]
pub struct Compaction {
    pub usage: Usage,
    pub cost_usd: Option<f64>,
    pub tokens_before: u64,
    pub tokens_after: u64,
    /// The next request carried the provider's own checkpoint.
    pub replayed: bool,
}

pub struct Stage<'a> {
    client: &'a Client,
    scratch: &'a Scratch,
    sim: Sim,
}

impl<'a> Stage<'a> {
    pub fn new(scratch: &'a Scratch, sim: Sim) -> Self {
        sim.script(agent::model);
        sim.configure(|options| options.websockets = true);
        Self { client: &scratch.client, scratch, sim }
    }

    pub async fn aside(&self) -> Result<(Aside, Agent)> {
        let mut agent = self.agent(Api::Messages)?;
        while agent.step().await? {}
        let answer = self.ask().await?;
        let saved_usd = self.newest(Purpose::Aside).await?.saved_usd;
        agent.hear("Go on.");
        agent.step().await?;
        let agent_saw_it = self.sim.exchanges().last().is_some_and(|next| next.text().contains(QUESTION));
        let next = self.last_turn().await?;
        Ok((Aside { model: agent.model(), question: QUESTION, answer, saved_usd, next, agent_saw_it }, agent))
    }

    pub async fn miss(&self, mut agent: Agent) -> Result<Why> {
        agent.today = "Tuesday";
        agent.hear("Good morning. Where were we?");
        agent.step().await?;
        self.client.misses().await?.pop().context("the gateway saw no miss")
    }

    pub async fn continuation(&self) -> Result<(Continuation, Agent)> {
        let (mut agent, start) = (self.agent(Api::Responses)?, self.sim.exchanges().len());
        let (mut attempts, mut total) = (Vec::new(), 0);
        for request in 1.. {
            if request == FORGETS_BEFORE {
                self.sim.forget_on_sockets();
            }
            let (agent_bytes, seen) = (agent.body().len() as u64, self.sim.exchanges().len());
            let goes_on = agent.step().await?;
            total += agent_bytes;
            let arrived = self.sim.exchanges().split_off(seen);
            attempts.extend(arrived.iter().filter_map(|sent| Attempt::of(request, agent_bytes, sent)));
            if !goes_on {
                break;
            }
        }
        let sent_bytes = self.sim.exchanges()[start..].iter().map(|sent| sent.raw.len() as u64).sum();
        Ok((Continuation { model: agent.model(), attempts, agent_bytes: total, sent_bytes }, agent))
    }

    pub async fn compaction(&self, mut agent: Agent) -> Result<Compaction> {
        let tokens_before = self.last_turn().await?.prompt();
        let ticket = "span";
        let wish = Compact {
            session: agent.session().into(),
            loan: Some(ticket.into()),
            last_prompt: None,
            window: 200_000,
            instructions: None,
            summary_only: false,
            previous: None,
        };
        agent.hand_over(ticket).await?;
        let done = self.client.compact(&wish).await?.next().await?.unwrap_or_default();
        let (Some(checkpoint), Some(marker), Some(usage)) = (done.checkpoint, done.summary, done.usage)
        else {
            bail!("the compaction gave no checkpoint: {}", done.error.unwrap_or_default());
        };
        self.client.show(&checkpoint).await?;
        agent.resume(&checkpoint.id, &marker);
        agent.hear("Go on.");
        agent.step().await?;
        let mut replays = self.client.status().await?.conversations.into_iter().filter_map(|it| it.replay);
        let replayed = replays.any(|replay| replay.portable_because.is_none());
        let tokens_after = self.last_turn().await?.prompt();
        Ok(Compaction { usage, cost_usd: done.cost_usd, tokens_before, tokens_after, replayed })
    }

    fn agent(&self, api: Api) -> Result<Agent> {
        Agent::new(format!("{}/simulator", self.client.endpoint().url()), api)
    }

    async fn ask(&self) -> Result<Answer> {
        let mut events = self.client.ask(&Ask { question: QUESTION.into(), ..Ask::default() }).await?;
        loop {
            match events.next().await?.context("the gateway ended before the answer did")? {
                AskEvent::Done { answer } => return Ok(answer),
                AskEvent::Failed { message } => bail!(message),
                _ => {}
            }
        }
    }

    async fn last_turn(&self) -> Result<Usage> {
        self.newest(Purpose::Main).await?.usage.context("the provider reported no usage")
    }

    async fn newest(&self, purpose: Purpose) -> Result<Row> {
        let purpose = purpose.name();
        let newest = self.scratch.rows().await?.into_iter().rfind(|row| row.purpose == purpose);
        newest.with_context(|| format!("the ledger has no {purpose} request"))
    }
}

impl Attempt {
    /// `None` for a probe, which has none of the agent's text.
    fn of(request: u64, agent_bytes: u64, sent: &Exchange) -> Option<Self> {
        let body = sent.json();
        body["tools"].is_array().then(|| Self {
            request,
            delta: body["previous_response_id"].is_string(),
            agent_bytes,
            sent_bytes: sent.raw.len() as u64,
            billed_tokens: sent.usage.map(|usage| usage.prompt()),
        })
    }
}
