//! The checks of usage and price, and of all that rests on the prompt cache.

use std::time::Duration;

use jiff::Timestamp;
use sidewire_api::display::{count, dollars};
use sidewire_api::{Ask, AskEvent, Row, Tier, Warm};
use sidewire_core::agent::Purpose;
use sidewire_core::cause::Cause;
use sidewire_core::usage::Usage;
use tokio::time::sleep;

use super::agent::{Agent, BRIEF, OUTPUT_LIMIT, Turn};
use super::check::{Finding, Setback, Verdict};
use super::scene::Take;
use super::stage::Stage;

/// Some providers take seconds to build an entry.
const PATIENCE: Duration = Duration::from_secs(4);
/// What a provider may add to a prompt, such as its words about tools.
const ADDED: u64 = 1000;
/// A relay's own arithmetic rounds.
const PRICE_TOLERANCE: f64 = 0.02;
const LONG: &str = "Count from 1 to 100, with commas between the numbers.";
const QUESTION: &str = "Which day is it? Reply with one word.";

/// A conversation after its first turn.
async fn opened<'a>(stage: &'a Stage<'a>, take: Take) -> Result<(Agent<'a>, Turn), Setback> {
    let mut agent = Agent::new(stage, take.words);
    let turn = agent.say(BRIEF).await?;
    if take.is_patient {
        sleep(PATIENCE).await;
    }
    Ok((agent, turn))
}

/// Whether a request has read what `before` left in the cache.
fn hit(stage: &Stage<'_>, before: &Turn, read: u64) -> Result<Finding, Setback> {
    let expectation = stage.target.expectation();
    let left = expectation.left_by(before.usage()?.last());
    let got = format!("read {} tokens; {} expected", count(read), count(left));
    Ok(Finding::holds_if(expectation.is_hit(left, read), got))
}

/// A miss shows something only where an ordinary turn hits.
async fn goes_on_reading(stage: &Stage<'_>, agent: &mut Agent<'_>, before: &Turn) -> Result<(), Setback> {
    let read = agent.say(BRIEF).await?.usage()?.last().cache_read;
    match hit(stage, before, read)?.verdict {
        Verdict::Holds => Ok(()),
        _ => Err(Setback::new("an ordinary turn missed the cache too")),
    }
}

pub async fn basics(stage: &Stage<'_>, take: Take, findings: &mut Vec<Finding>) -> Result<Finding, Setback> {
    let (mut agent, first) = opened(stage, take).await?;
    findings.push(usage(&first, take.words));
    if findings[0].verdict != Verdict::Holds {
        return Err(Setback::new("it needs usage"));
    }
    let (usage, expectation) = (first.usage()?, stage.target.expectation());
    findings.push(price(stage, usage, &stage.row(Purpose::Main, 1).await?));
    let (written, prompt) = (usage.last().cache_write, usage.last().prompt());
    let got = format!("wrote {} of {} tokens", count(written), count(prompt));
    let write = match written {
        0 if !expectation.reports_writes => Finding::new(Verdict::NotOffered, "this model reports no writes"),
        _ => Finding::holds_if(expectation.is_hit(prompt, usage.last().cache_read + written), got),
    };
    let is_unwritten = write.verdict == Verdict::Fails;
    findings.push(write);

    let second = agent.say(BRIEF).await?;
    match second.usage()?.last().cache_read {
        0 if is_unwritten => Err(Setback::new("it needs a cache write")),
        0 if !expectation.is_known && !usage.counts_cache && !second.usage()?.counts_cache => {
            Ok(Finding::new(Verdict::NotOffered, "replies count no cached tokens"))
        }
        read => hit(stage, &first, read),
    }
}

/// Of a first turn with so many words.
fn usage(turn: &Turn, words: u64) -> Finding {
    let Ok(usage) = turn.usage() else { return Finding::new(Verdict::Fails, "the reply has no usage") };
    let (prompt, output) = (usage.last().prompt(), usage.last().output);
    let got = format!("{} tokens in, {} out", count(prompt), count(output));
    let (least, most) = (words * 3 / 4, turn.bytes / 2 + ADDED);
    match prompt {
        _ if !(least..=most).contains(&prompt) => {
            Finding::new(Verdict::Fails, format!("{got}; {} to {} were sent", count(least), count(most)))
        }
        _ if usage.lacks_output || !(1..=OUTPUT_LIMIT).contains(&output) => {
            Finding::new(Verdict::Fails, format!("{got}; the limit was {}", count(OUTPUT_LIMIT)))
        }
        _ => Finding::new(Verdict::Holds, got),
    }
}

fn price(stage: &Stage<'_>, usage: &Usage, row: &Row) -> Finding {
    let target = stage.target;
    let tariff = target.tariff_of(row.model.as_deref().unwrap_or(&target.model));
    let computed = tariff.cost(&Usage { reported_cost: None, ..usage.clone() });
    let shown = |cost: f64| if cost == 0.0 { dollars(Some(cost)) } else { format!("${cost:.6}") };
    match (computed, usage.reported_cost) {
        (Some(computed), Some(stated)) => Finding::holds_if(
            (computed - stated).abs() <= PRICE_TOLERANCE * computed.max(stated),
            format!("{} computed, {} stated", shown(computed), shown(stated)),
        ),
        (Some(computed), None) => {
            Finding::new(Verdict::Holds, format!("{} computed, none stated", shown(computed)))
        }
        (None, Some(stated)) => Finding::new(Verdict::Holds, format!("{} stated", shown(stated))),
        (None, None) if target.tariff().listed().is_some() || target.tariff().overridden_as().is_some() => {
            Finding::new(
                Verdict::Fails,
                "the model has a price, but none for this reply's model, service tier or tokens",
            )
        }
        (None, None) => Finding::new(Verdict::NotChecked, "no price is known; set one under [prices]"),
    }
}

pub async fn idle_aside(stage: &Stage<'_>, take: Take) -> Result<Finding, Setback> {
    let (agent, turn) = opened(stage, take).await?;
    let asked = ask(stage, agent.session).await?;
    judge_aside(stage, &turn, asked).await
}

pub async fn mid_turn_aside(stage: &Stage<'_>, take: Take) -> Result<Finding, Setback> {
    let mut agent = Agent::new(stage, take.words);
    let (open, session) = (agent.begin(LONG).await?, agent.session.clone());
    let (turn, asked) = tokio::join!(agent.finish(open), ask(stage, session));
    let finding = judge_aside(stage, &turn?, asked?).await?;
    let main = stage.row(Purpose::Main, 1).await?;
    let end = main.time + Duration::from_millis(main.duration_ms);
    match stage.rows(Purpose::Aside).await?.first() {
        Some(aside) if aside.time >= end => Err(Setback::new("the turn ended before the aside was sent")),
        _ => Ok(finding),
    }
}

/// The tokens that an exact aside read, or what the gateway said in place of an answer.
type Asked = Result<u64, String>;

/// Leaves before a second request, which ends the aside.
async fn ask(stage: &Stage<'_>, session: String) -> Result<Asked, Setback> {
    let ask = Ask { question: QUESTION.into(), session: Some(session), uncached: true, ..Ask::default() };
    let mut events = stage.scratch.client.ask(&ask).await?;
    while let Some(event) = events.next().await? {
        match event {
            AskEvent::Request(request) if request.tier != Tier::Exact => {
                return Ok(Err("it was rebuilt".into()));
            }
            AskEvent::Request(request) if let Some(usage) = request.usage => return Ok(Ok(usage.cache_read)),
            AskEvent::Failed { message } => return Ok(Err(message)),
            AskEvent::Retrying { .. } | AskEvent::Tool(_) => break,
            _ => {}
        }
    }
    Ok(Err("its reply had no usage".into()))
}

async fn judge_aside(stage: &Stage<'_>, turn: &Turn, asked: Asked) -> Result<Finding, Setback> {
    let finding = match asked {
        Ok(read) => hit(stage, turn, read)?,
        Err(said) => match stage.rows(Purpose::Aside).await?.first().and_then(|row| stage.trouble(row)) {
            Some(trouble) => Finding::new(Verdict::Fails, trouble.got).saying(Some(said)),
            None => Finding::new(Verdict::Fails, "no exact aside was answered").saying(Some(said)),
        },
    };
    stage.fair(finding).await
}

pub async fn miss(stage: &Stage<'_>, take: Take) -> Result<Finding, Setback> {
    let (mut agent, first) = opened(stage, take).await?;
    // The gateway speaks of a miss only on a route that it has seen to cache.
    goes_on_reading(stage, &mut agent, &first).await?;
    agent.today = "Tuesday";
    let tokens = agent.say(BRIEF).await?.usage()?.last();
    let read = format!("read {} of {} tokens", count(tokens.cache_read), count(tokens.prompt()));
    let cause = stage.row(Purpose::Main, 3).await?.miss.and_then(|miss| Cause::named(&miss.finding.cause));
    let named = cause.map_or("no miss was seen", Cause::in_words);
    Ok(Finding::holds_if(cause == Some(Cause::SystemText), format!("{read}; {named}")))
}

pub async fn keep_warm(stage: &Stage<'_>, take: Take) -> Result<Finding, Setback> {
    let (mut agent, turn) = opened(stage, take).await?;
    let (used, id) = (stage.row(Purpose::Main, 1).await?.time, stage.conversation(&agent).await?.id);
    let age = || Duration::try_from(Timestamp::now().duration_since(used)).unwrap_or_default();
    let wish = Warm { conversation: Some(id), max_time_ms: Some(3_600_000), ..Warm::default() };
    // A refresh is due in the last tenth of a lifetime, so the gateway is told one that is at that point now. On a
    // busy machine it may run out first, and the next is longer.
    let mut pause = Duration::from_millis(300).saturating_sub(age());
    let started = loop {
        sleep(pause).await;
        let lifetime = age().div_f64(0.905);
        stage.set_cache_lifetime(lifetime);
        let started = stage.scratch.client.warm(&wish).await;
        if started.is_ok() || age() < lifetime {
            break started;
        }
        pause = lifetime;
    };
    stage.set_cache_lifetime(Duration::from_hours(1));
    if let Err(why) = started {
        return Ok(
            Finding::new(Verdict::NotOffered, "sidewire would not refresh it").saying(Some(why.to_string()))
        );
    }
    let row = stage.row(Purpose::Warm, 1).await?;
    let finding = match (stage.trouble(&row), row.usage) {
        (Some(trouble), _) => Finding::new(Verdict::Fails, trouble.got),
        (None, None) => Finding::new(Verdict::Fails, "the refresh had no usage"),
        (None, Some(usage)) => {
            let finding = hit(stage, &turn, usage.cache_read)?;
            if finding.verdict == Verdict::Fails {
                goes_on_reading(stage, &mut agent, &turn).await?;
            }
            finding
        }
    };
    stage.fair(finding).await
}
