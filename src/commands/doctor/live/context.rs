//! The checks of what the provider holds in the agent's place: continuation, and native compaction.

use sidewire_api::display::count;
use sidewire_api::{Compact, Compacted, random_id};
use sidewire_core::agent::Purpose;
use sidewire_core::dialect::continuation::Via;
use sidewire_core::socket::may_upgrade_later;
use tokio::time::sleep;

use super::agent::{Agent, BRIEF, filler};
use super::check::{Finding, Setback, Verdict};
use super::stage::{POLL, Stage};

/// Enough that a lost history shows in the count. No cache is needed.
pub const WORDS: u64 = 200;
/// Room for a reasoning model to write a summary.
pub const LIMIT: u64 = 4096;
/// It speaks of no secret, which a summary may leave out on purpose.
const TASK: &str = "Read the note. I will ask you about it later, so remember its first line exactly.";
const QUESTION: &str = "What is the code word? Answer from memory, and call no tool.";

pub async fn continuation(stage: &Stage<'_>, via: Via) -> Result<Finding, Setback> {
    let mut agent = Agent::new(stage, WORDS);
    agent.is_verbatim = true;
    let first = agent.say(BRIEF).await?;
    stage.row(Purpose::Main, 1).await?;
    let off = async || anyhow::Ok(stage.scratch.client.status().await?.continuation.off.pop());
    if stage.conversation(&agent).await?.continuation.via.as_deref() != Some(via.into()) {
        return stage.fair(without(via, off().await?)?).await;
    }
    if !first.is_whole {
        return Err(Setback::new("the model did not finish its first reply"));
    }
    let refused_probe = loop {
        // In this order, so that the probe which has switched the route off is among them.
        let (is_off, probes) = (off().await?.is_some(), stage.rows(Purpose::Probe).await?);
        let trouble = probes.iter().find_map(|row| stage.trouble(row));
        if trouble.is_some() || probes.len() >= 2 || is_off {
            break trouble;
        }
        sleep(POLL).await;
    };
    if let Some(trouble) = refused_probe {
        return stage.fair(Finding::new(Verdict::NotOffered, trouble.got).saying(off().await?)).await;
    }

    let second = agent.say(BRIEF).await?;
    stage.row(Purpose::Main, 2).await?;
    let counts = stage.conversation(&agent).await?.continuation;
    let (before, after) = (first.usage()?.last().prompt(), second.usage()?.last().prompt());
    let finding = match off().await? {
        Some(_) if counts.delta == 0 => {
            Finding::new(Verdict::Fails, "the probes showed no history behind a response id")
        }
        _ if counts.delta == 0 => Finding::new(Verdict::Fails, "the second turn went in full"),
        _ if counts.retries > 0 || counts.full > 1 => {
            Finding::new(Verdict::Fails, "the delta had to be sent again in full")
        }
        _ => Finding::holds_if(
            after > before,
            format!("a delta counted {} tokens, after {}", count(after), count(before)),
        ),
    };
    let why = counts.last_reason.filter(|_| finding.verdict == Verdict::Fails);
    stage.fair(finding.saying(why)).await
}

/// Of a first turn that went as the agent sent it. `off` is the gateway's reason, if it has given up on the route.
fn without(via: Via, off: Option<String>) -> Result<Finding, Setback> {
    let upgrade = |why: &str| why.rsplit_once("(status ")?.1.trim_end_matches(')').parse::<u16>().ok();
    let got = match (via, &off) {
        (Via::Stored, _) => "the route refuses to store".into(),
        (Via::Socket, None) => {
            return Ok(Finding::new(Verdict::Fails, "a turn that HTTP takes was refused there"));
        }
        (Via::Socket, Some(why)) => match upgrade(why) {
            None => return Err(Setback::new("the upgrade got no answer")),
            Some(status) if may_upgrade_later(status) => {
                return Err(Setback::new(format!("the upgrade met an outage or a limit (status {status})")));
            }
            Some(status) => format!("the route has no socket (status {status})"),
        },
    };
    Ok(Finding::new(Verdict::NotOffered, got))
}

pub async fn compaction(stage: &Stage<'_>, findings: &mut Vec<Finding>) -> Result<Finding, Setback> {
    // A checkpoint keeps messages in plain words and no tool result, so only the provider's part can hold this.
    // It has no hyphen, which models like to replace with a typographic one.
    let code = format!("heron{}", random_id(2));
    let mut agent = Agent::new(stage, 0);
    agent.limit = LIMIT;
    agent.read_note(TASK, &format!("The code word is {code}.\n{}", filler(WORDS)));
    agent.say(BRIEF).await?;
    let mut uncompacted = agent.clone();

    let done = compact(stage, &agent).await?;
    let (Some(checkpoint), Some(marker)) = (&done.checkpoint, &done.summary) else {
        let last = stage.rows(Purpose::Compaction).await?.pop();
        let finding = match last.map(|row| stage.trouble(&row)) {
            _ if done.summary.is_some() => Finding::new(Verdict::NotOffered, "only an ordinary summary"),
            Some(Some(trouble)) => Finding::new(Verdict::NotOffered, trouble.got),
            // The last form on Messages is an ordinary summary.
            Some(None) if !stage.target.api.continues() => {
                Finding::new(Verdict::NotOffered, "no checkpoint came")
            }
            Some(None) => Finding::new(Verdict::Fails, "the reply held no checkpoint"),
            None => return Err(anyhow::anyhow!(done.error.unwrap_or_default()).into()),
        };
        return without_recall(stage.fair(finding.saying(done.error)).await?, findings);
    };
    stage.scratch.client.show(checkpoint).await?;
    agent.resume(&checkpoint.id, marker);
    let turn = agent.say(QUESTION).await?;
    let replay = stage.conversation(&agent).await?.replay;
    if let Some(why) = replay.map_or(Some("it was not shown".into()), |replay| replay.portable_because) {
        let finding = Finding::new(Verdict::Fails, "a checkpoint was made, and its replay refused");
        return without_recall(stage.fair(finding.saying(Some(why))).await?, findings);
    }
    findings.push(Finding::new(Verdict::Holds, "made and replayed"));

    let has_code = |text: String| text.to_lowercase().contains(&code);
    match turn.reply {
        reply if has_code(reply.text()) => Ok(Finding::new(Verdict::Holds, "the model gave it")),
        _ if !turn.is_whole => Err(Setback::new("the model called a tool, or did not finish its answer")),
        _ if has_code(uncompacted.say(QUESTION).await?.reply.text()) => {
            Ok(Finding::new(Verdict::Fails, "the model gives it only without the compaction"))
        }
        _ => Err(Setback::new("the model does not give it even without a compaction")),
    }
}

fn without_recall(compaction: Finding, findings: &mut Vec<Finding>) -> Result<Finding, Setback> {
    let verdict =
        if compaction.verdict == Verdict::NotOffered { Verdict::NotOffered } else { Verdict::NotChecked };
    findings.push(compaction);
    Ok(Finding::new(verdict, "it needs a compaction"))
}

/// Leaves at the first outage, before the gateway pays for another try.
async fn compact(stage: &Stage<'_>, agent: &Agent<'_>) -> Result<Compacted, Setback> {
    let ticket = "span";
    agent.hand_over(ticket).await?;
    let wish = Compact {
        session: agent.session.clone(),
        loan: Some(ticket.into()),
        last_prompt: None,
        window: stage.target.tariff().context_window().unwrap_or(128_000),
        instructions: None,
        summary_only: false,
        previous: None,
    };
    let mut events = stage.scratch.client.compact(&wish).await?;
    loop {
        tokio::select! {
            done = events.next() => return Ok(done?.unwrap_or_default()),
            () = sleep(POLL * 4) => stage.has_had_no_outage().await?,
        }
    }
}
