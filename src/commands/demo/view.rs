//! The tour in words, for a terminal of 80 columns.

use std::io;

use sidewire_api::display::{count, dollars};
use sidewire_api::{Ink, Line, Usage, labelled};

use super::Tour;
use super::scenes::{Aside, Attempt, Compaction, Continuation};
use crate::agents::{self, claude};
use crate::output::{self, cell};

pub fn print(tour: &Tour) -> io::Result<()> {
    output::inked(&[
        vec![
            (Ink::Label, "The provider is simulated".into()),
            plain(", and the agent and the model's words are scripted."),
        ],
        vec![plain("The gateway is real. Every figure is computed in this run, at list prices.")],
    ])?;
    scene("1. A side question", "sidewire ask", aside(&tour.aside))?;
    let setting = vec![plain("Midnight passes, and the agent puts the new day into its system prompt.")];
    scene("2. A cache miss, explained", "sidewire why", [vec![setting], tour.miss.lines()].concat())?;
    continuation(&tour.continuation)?;
    scene("4. A compaction", "off until you switch it on", compaction(&tour.compaction))?;
    output::inked(&[vec![], labelled("Next", &next_step())])
}

fn next_step() -> String {
    let first = claude::LAUNCHER.program();
    let mut others: Vec<_> = agents::programs().filter(|&program| program != first).collect();
    let last = others.pop().unwrap_or_default();
    format!("sidewire run {first}, or {} or {last}", others.join(", "))
}

fn plain(text: impl Into<String>) -> (Ink, String) {
    (Ink::Plain, text.into())
}

fn scene(title: &str, hint: &str, lines: Vec<Line>) -> io::Result<()> {
    output::inked(&[vec![], vec![(Ink::Label, title.into()), plain(format!(" ({hint})"))]])?;
    output::inked(&lines)
}

fn read(usage: Usage) -> String {
    format!("read {} of {} tokens from the cache", count(usage.cache_read), count(usage.prompt()))
}

fn aside(aside: &Aside) -> Vec<Line> {
    let sight = if aside.agent_saw_it { "saw" } else { "never saw" };
    vec![
        vec![plain(format!("An agent on {} has read some files. You ask, on the side:", aside.model))],
        labelled("Question", aside.question),
        labelled("Answer", &aside.answer.answer),
        labelled("Request", &aside.answer.summary()),
        labelled("Saved", &format!("about {} by reading the agent's cache", dollars(aside.saved_usd))),
        labelled("Next turn", &format!("{}; it {sight} the question", read(aside.next))),
    ]
}

fn continuation(continuation: &Continuation) -> io::Result<()> {
    let Continuation { model, attempts, agent_bytes, sent_bytes } = continuation;
    let setting = [
        format!("An agent on {model} sends its whole history each time, and sidewire only"),
        "what is new, over a socket. Nothing is stored. Midway, the provider forgets.".into(),
    ];
    scene("3. Continuation", "off until you switch it on", setting.map(|text| vec![plain(text)]).into())?;
    let headings = [">REQUEST", ">AGENT'S BYTES", ">SENT BYTES", ">BILLED TOKENS", "SENT AS"];
    output::table(&mut io::stdout(), headings, attempts.iter().map(attempt).collect())?;
    let (sent, whole) = (count(*sent_bytes), count(*agent_bytes));
    output::inked(&[
        labelled("Upload", &format!("{sent} bytes instead of {whole}, and the agent saw no error")),
        labelled("Tokens", "none saved: the whole history is billed either way"),
    ])
}

fn attempt(attempt: &Attempt) -> [String; 5] {
    let form = if attempt.delta { "delta" } else { "full" };
    [
        attempt.request.to_string(),
        count(attempt.agent_bytes),
        count(attempt.sent_bytes),
        cell(attempt.billed_tokens.map(count)),
        if attempt.billed_tokens.is_some() { form.into() } else { format!("{form}, refused") },
    ]
}

fn compaction(compaction: &Compaction) -> Vec<Line> {
    let (before, after) = (count(compaction.tokens_before), count(compaction.tokens_after));
    let carried = if compaction.replayed { "the provider's checkpoint" } else { "plain-text history" };
    vec![
        vec![plain("That agent's plug-in has the provider compact the conversation.")],
        labelled("Request", &format!("{} · {}", read(compaction.usage), dollars(compaction.cost_usd))),
        labelled("Next turn", &format!("{after} tokens instead of {before}, with {carried}")),
    ]
}
