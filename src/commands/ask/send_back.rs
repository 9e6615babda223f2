//! `ask --send-back`.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};
use sidewire_api::Client;
use sidewire_api::display::inert;
use sidewire_os::IS_WINDOWS;

use crate::args::Ask;
use crate::{input, launch, output};

pub async fn send(client: &Client, aside: &str, args: &Ask) -> Result<()> {
    let discussion = client.discussion(aside).await?;
    let mut text = match args.last {
        true => discussion.last_answer().context("the aside has no answer")?.to_owned(),
        false => discussion.without_input().markdown(),
    };
    if args.edit {
        text = edited(&inert(&text))?;
    }
    let sent = client.send_back(aside, Some(text.clone())).await;
    if !sent.as_ref().is_ok_and(|sent| sent.delivered) && args.edit {
        output::note(&text);
    }
    let sent = sent?;
    ensure!(
        sent.delivered,
        "this agent cannot take it, or has not run `sidewire hook` yet; `sidewire asides {aside}` prints it for you to paste"
    );
    output::note(sent.summary());
    Ok(())
}

fn edited(text: &str) -> Result<String> {
    let chosen = ["VISUAL", "EDITOR"]
        .into_iter()
        .filter_map(|name| std::env::var(name).ok())
        .find(|it| !it.is_empty());
    let editor = chosen.unwrap_or_else(|| if IS_WINDOWS { "notepad" } else { "vi" }.into());
    // There a backslash is a part of a path.
    let words = shlex::split(&if IS_WINDOWS { editor.replace('\\', "/") } else { editor.clone() })
        .filter(|words| !words.is_empty());
    let words = words.with_context(|| format!("the editor {editor:?} is no command"))?;
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("aside.md");
    std::fs::write(&file, text)?;
    let mut command = launch::command(&words[0]);
    if let (false, Ok(terminal)) = (io::stdin().is_terminal(), sidewire_os::file::terminal()) {
        command.stdin(terminal);
    }
    let status =
        command.args(&words[1..]).arg(&file).status().with_context(|| format!("cannot run {editor}"))?;
    ensure!(status.success(), "nothing was sent back: the editor ended with {status}");
    let saved = std::fs::read(&file)?;
    let text = input::text(&saved).context("nothing was sent back: the text was not saved as UTF-8")?;
    ensure!(!text.trim().is_empty(), "nothing was sent back: the text is empty");
    Ok(text)
}
