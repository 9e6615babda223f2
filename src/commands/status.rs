//! `status`: the gateway and its conversations.

use std::io::{self, Write};

use sidewire_api::display::{age, count};
use sidewire_api::{Client, Conversation, Home};

use crate::args::Format;
use crate::output::{self, cell};

pub async fn status(home: &Home, format: Format) -> anyhow::Result<()> {
    let status = Client::find(home)?.status().await?;
    let mut out = io::stdout().lock();
    if format.json {
        return Ok(output::json(&mut out, &status)?);
    }
    writeln!(
        out,
        "sidewire {} on {}, pid {}, {} attached",
        status.version,
        status.url,
        status.pid,
        status.attached.len()
    )?;
    if status.conversations.is_empty() {
        writeln!(out, "No conversations yet. Start an agent with `sidewire run AGENT`.")?;
    } else {
        let headings = ["ID", "AGENT", "PURPOSE", "MODEL", ">TOKENS", "STATE", ">AGE", "DIRECTORY"];
        output::table(&mut out, headings, status.conversations.into_iter().map(line).collect())?;
    }
    status.problems.iter().for_each(|problem| output::note(format_args!("Warning: {problem}")));
    Ok(())
}

fn line(conversation: Conversation) -> [String; 8] {
    let Conversation {
        id,
        agent,
        directory,
        model,
        purpose,
        state,
        context_tokens,
        context_window,
        updated,
        ..
    } = conversation;
    let size = context_tokens.map(|tokens| match context_window.filter(|&window| window > 0) {
        Some(window) => format!("{} ({}%)", count(tokens), tokens.saturating_mul(100) / window),
        None => count(tokens),
    });
    [id, cell(agent), purpose, cell(model), cell(size), state, age(updated), cell(directory)]
}
