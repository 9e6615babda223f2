//! `asides`: the asides in the gateway's memory, and one of them as Markdown.

use std::fs::File;
use std::io::{self, Write};

use anyhow::Context;
use sidewire_api::display::{age, inert};
use sidewire_api::{Aside, Client, Discussion, Home};

use crate::args::Asides;
use crate::output::{self, cell};

const SHOWN: usize = 60;

pub async fn asides(home: &Home, args: Asides) -> anyhow::Result<()> {
    let client = Client::find(home)?;
    let id = match args.aside {
        Some(id) => id,
        None if args.save.is_some() => {
            client.asides().await?.first().context("there is no aside to save")?.id.clone()
        }
        None => return Ok(list(client.asides().await?, args.format.json)?),
    };
    let (mut events, mut discussion) = (client.reopen(&id).await?, Discussion::default());
    while let Some(event) = events.next().await? {
        discussion.apply(event);
    }
    let markdown = inert(&discussion.markdown());
    match args.save {
        Some(path) => File::create_new(&path)
            .and_then(|mut file| file.write_all(markdown.as_bytes()))
            .with_context(|| format!("cannot create {}", path.display())),
        None => Ok(io::stdout().write_all(markdown.as_bytes())?),
    }
}

fn list(asides: Vec<Aside>, json: bool) -> io::Result<()> {
    let mut out = io::stdout().lock();
    if json {
        return output::json(&mut out, &asides);
    }
    if asides.is_empty() {
        return writeln!(out, "No asides yet. Ask one with `sidewire ask QUESTION`.");
    }
    let line = |aside: Aside| {
        let state = if aside.replying { "replying" } else { "idle" };
        let question = aside.question.chars().take(SHOWN).collect();
        [
            aside.id,
            cell(aside.conversation),
            aside.questions.to_string(),
            state.into(),
            age(aside.updated),
            question,
        ]
    };
    output::table(
        &mut out,
        ["ID", "CONVERSATION", ">QUESTIONS", "STATE", ">AGE", "FIRST QUESTION"],
        asides.into_iter().map(line).collect(),
    )
}
