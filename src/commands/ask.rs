//! `ask`: puts a question together, finds its session, and has it answered. Without a question, it opens the panel.

mod answer;
mod send_back;

use std::io::{self, Write};
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use sidewire_api::saved::{self, Saved};
use sidewire_api::{Aside, Client, Home, Session, with_input};
use sidewire_tui::Agents;
use tokio::time::timeout;

use crate::args::Ask;
use crate::input::{self, Keyboard, Piped};
use crate::sessions::{self, Place};
use crate::{daemon, fork, output};

/// How long standard input may be silent at its start, and after that.
const FIRST_SILENCE: Duration = Duration::from_secs(3);
const LATER_SILENCE: Duration = Duration::from_secs(10);

/// What the panel needs of the agents.
pub const AGENTS: Agents = Agents {
    fitting: |all| Place::here().fitting(all),
    with_name: sessions::with_name,
    fork: |ticket| fork::start(ticket).map(drop).map_err(io::Error::other),
};

pub async fn ask(home: &Home, args: Ask) -> Result<()> {
    let args = args.with_trailing_options(std::env::args_os().map(|arg| arg.to_string_lossy().into_owned()));
    ensure!(args.send_back || !(args.last || args.edit), "--last and --edit go with --send-back");
    let question =
        if args.question.is_empty() && args.send_back { None } else { question(&args.question).await? };
    let (client, place, mut keyboard) = (gateway(home).await?, Place::here(), Keyboard::find());
    let (all, wanted) = (client.sessions().await?, args.conversation.as_deref());
    if wanted.is_none() && args.aside.is_none() && place.origin(&all).is_none() {
        let is_inside = client.status().await?.attached.iter().any(|launch| place.is_inside(launch));
        ensure!(
            !is_inside,
            "this session has sent no request yet; send it a prompt first, or name another with -c"
        );
    }
    let mut ask = sidewire_api::Ask {
        conversation: args.conversation.clone(),
        directory: super::directory(),
        aside: args.aside.clone(),
        quick: args.quick,
        files: args.files,
        uncached: args.uncached,
        interactive: keyboard.is_some(),
        can_fork: true,
        ..Default::default()
    };
    let opens_panel = question.is_none() && !args.send_back;
    ensure!(!(opens_panel && args.format.json), "the question is empty");
    let follows = args.follow || (args.send_back && question.is_none());
    let mut session = None;
    if wanted.is_some() || !(follows || opens_panel || args.aside.is_some()) {
        session = choose(sessions::candidates(&place, &all, wanted)?, keyboard.as_mut()).await?;
        ask.conversation = session.as_ref().map(|it| it.conversation.clone()).or(ask.conversation);
    }
    if follows || args.aside.is_some() {
        let asides = client.asides().await?;
        let aside = match &args.aside {
            Some(prefix) => named_aside(home, &asides, prefix)?,
            None => last_aside(&place, &asides, &all, session.as_ref())?,
        };
        (session, ask.aside) = (Some(aside.session_among(&all)), Some(aside.id));
    }
    if opens_panel {
        return panel(client, ask).await;
    }
    session.iter().for_each(|session| output::note(sessions::with_name(session).title()));
    let aside = match question {
        Some(question) => {
            let ask = sidewire_api::Ask { question, ..ask };
            answer::show(&client, &ask, args.format.json, keyboard).await?
        }
        None => ask.aside.context("there is no aside to send back")?,
    };
    if args.send_back { send_back::send(&client, &aside, &args).await } else { Ok(()) }
}

/// A gateway that has ended may have left sessions that their agents can fork.
pub async fn gateway(home: &Home) -> Result<Client> {
    match Client::find(home) {
        Err(_) if home.ledger_file().exists() => daemon::ensure_gateway(home).await,
        found => Ok(found?),
    }
}

/// The words with what is piped in.
async fn question(words: &[String]) -> Result<Option<String>> {
    let words = Some(words.join(" ")).filter(|_| !words.is_empty());
    let mut reading = pin!(input::piped(FIRST_SILENCE, LATER_SILENCE));
    let piped = match timeout(2 * FIRST_SILENCE, &mut reading).await {
        Ok(piped) => piped?,
        Err(_) => {
            output::note("Waiting for standard input to end.");
            reading.await?
        }
    };
    let text = match piped {
        Piped::Nothing => return Ok(words),
        Piped::Silent => {
            output::note(
                "Standard input is open but silent, and is left out. For a slow command, use a file.",
            );
            return Ok(words);
        }
        Piped::Text { text, is_whole: true } => text,
        Piped::Text { text, .. } => {
            output::note("Standard input has fallen silent without ending. What has come so far is used.");
            text + "\n(The input had not ended.)"
        }
    };
    Ok(Some(words.map(|words| with_input(&words, &text)).unwrap_or(text)))
}

async fn choose(found: Vec<Session>, keyboard: Option<&mut Keyboard>) -> Result<Option<Session>> {
    let Some(keyboard) = keyboard.filter(|_| found.len() > 1) else { return sessions::only(found) };
    output::note("Several sessions fit:");
    (1..).zip(&found).for_each(|(number, it)| {
        output::note(format_args!("{number:3}  {}", sessions::with_name(it).entry()))
    });
    loop {
        write!(io::stderr(), "Which one? [1-{}] ", found.len())?;
        let typed = keyboard.line().await?;
        ensure!(!typed.is_empty(), "no session was chosen");
        if let Some(chosen) = typed.parse().ok().and_then(|number: usize| found.get(number.checked_sub(1)?)) {
            return Ok(Some(chosen.clone()));
        }
    }
}

/// That of the `named` session. Else that of the session that runs this command, or of this project.
pub fn last_aside(
    place: &Place,
    asides: &[Aside],
    all: &[Session],
    named: Option<&Session>,
) -> Result<Aside> {
    let found = match named.or(place.origin(all)) {
        Some(session) => asides.iter().find(|aside| aside.is_about(session)),
        None => (asides.iter().find(|aside| place.has(aside, all)))
            .or_else(|| asides.iter().find(|aside| aside.directory.is_none())),
    };
    found.cloned().context("there is no aside to follow up on here; `sidewire asides` lists all")
}

/// It may be older than all of `asides`, which the gateway lists.
pub fn named_aside(home: &Home, asides: &[Aside], prefix: &str) -> Result<Aside> {
    let ids = asides.iter().map(|aside| aside.id.clone()).chain(saved::ids(home));
    let id = saved::by_prefix(prefix, ids).map_err(anyhow::Error::msg)?;
    asides.iter().find(|aside| aside.id == id).cloned().map_or_else(|| Ok(Saved::read(home, &id)?.aside), Ok)
}

async fn panel(client: Client, template: sidewire_api::Ask) -> Result<()> {
    match sidewire_tui::panel(client, template, AGENTS).await {
        Ok(left) => left.replying.iter().for_each(|aside| {
            output::note(format_args!("The reply goes on; `sidewire ask --aside {aside}` reopens it."));
        }),
        Err(sidewire_tui::Error::NoTerminal) => bail!("give a question, or open the panel in a terminal"),
        Err(error) => super::after_view(error)?,
    }
    Ok(())
}
