//! `asides`: those that are saved, and those that only the gateway has. It needs no gateway.

pub(super) mod promote;

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Write};

use anyhow::{Context, Error, Result};
use sidewire_api::display::{age, inert};
use sidewire_api::saved::{self, Saved};
use sidewire_api::{Aside, Client, Discussion, Home};

use crate::args::Asides;
use crate::output::{self, cell};

const SHOWN: usize = 60;

struct Store<'a> {
    home: &'a Home,
    client: Option<Client>,
    /// Those that the gateway lists. It has the newer word on them.
    current: Vec<Aside>,
}

pub async fn asides(home: &Home, args: Asides) -> Result<()> {
    let client = Client::find(home).ok();
    let current = if let Some(client) = &client { client.asides().await? } else { Vec::new() };
    let store = Store { home, client, current };
    let named =
        args.aside.map(|prefix| saved::by_prefix(&prefix, store.ids())).transpose().map_err(Error::msg)?;
    if args.promote {
        return promote::promote(home, named, args.open).await;
    }
    if args.delete || args.delete_all {
        let ids = named.map_or_else(|| store.ids(), |id| vec![id]);
        for id in &ids {
            store.delete(id).await?;
        }
        output::note(format_args!("Deleted {} aside(s).", ids.len()));
        return Ok(());
    }
    let id = match named {
        Some(id) => id,
        None if args.save.is_some() => store.list().first().context("there is no aside to save")?.id.clone(),
        None => {
            let found = store.search(args.search.as_deref().unwrap_or_default()).await?;
            return Ok(list(found, args.search.is_some(), args.format.json)?);
        }
    };
    let markdown = inert(&store.discussion(&id).await?.markdown());
    match args.save {
        Some(path) => File::create_new(&path)
            .and_then(|mut file| file.write_all(markdown.as_bytes()))
            .with_context(|| format!("cannot create {}", path.display())),
        None => Ok(io::stdout().write_all(markdown.as_bytes())?),
    }
}

impl Store<'_> {
    fn client_for(&self, id: &str) -> Option<&Client> {
        self.client.as_ref().filter(|_| self.current.iter().any(|aside| aside.id == id))
    }

    fn only_saved(&self) -> impl Iterator<Item = String> {
        saved::ids(self.home).into_iter().filter(|id| self.client_for(id).is_none())
    }

    fn ids(&self) -> Vec<String> {
        self.current.iter().map(|aside| aside.id.clone()).chain(self.only_saved()).collect()
    }

    /// Newest first. A file that cannot be read is named, and hides no other.
    fn list(&self) -> Vec<Aside> {
        let read = |id: String| {
            Saved::read(self.home, &id).map_err(|error| output::note(format_args!("Warning: {error}"))).ok()
        };
        let mut all = Vec::from_iter(self.only_saved().filter_map(read).map(|saved| saved.aside));
        all.extend(self.current.clone());
        all.sort_by_key(|aside| Reverse(aside.updated));
        all
    }

    async fn search(&self, words: &str) -> Result<Vec<Aside>> {
        let (words, mut found) =
            (Vec::from_iter(words.split_whitespace().map(str::to_lowercase)), Vec::new());
        for aside in self.list() {
            let text = match words.is_empty() || aside.replying {
                true => aside.question.to_lowercase(),
                false => self.discussion(&aside.id).await?.words().to_lowercase(),
            };
            found.extend(words.iter().all(|word| text.contains(word)).then_some(aside));
        }
        Ok(found)
    }

    async fn discussion(&self, id: &str) -> Result<Discussion> {
        let saved = Saved::read(self.home, id);
        let is_newest = |saved: &Saved| {
            self.current.iter().all(|it| it.id != id || it.questions == saved.aside.questions)
        };
        match self.client_for(id).filter(|_| !saved.as_ref().is_ok_and(is_newest)) {
            Some(client) => Ok(client.discussion(id).await?),
            None => Ok(saved?.events.into_iter().collect()),
        }
    }

    async fn delete(&self, id: &str) -> Result<()> {
        if let Some(client) = self.client_for(id) {
            client.delete_aside(id).await?;
        }
        saved::delete(self.home, id).with_context(|| format!("cannot delete {id}"))
    }
}

fn list(asides: Vec<Aside>, is_search: bool, json: bool) -> io::Result<()> {
    let mut out = io::stdout().lock();
    if json {
        return output::json(&mut out, &asides);
    }
    if asides.is_empty() {
        let none = if is_search {
            "No aside has those words."
        } else {
            "No asides yet. Ask one with `sidewire ask QUESTION`."
        };
        return writeln!(out, "{none}");
    }
    let line = |aside: Aside| {
        let state = if aside.replying { "replying" } else { "idle" };
        let question = aside.question.lines().next().unwrap_or_default().chars().take(SHOWN).collect();
        let project =
            aside.directory.as_deref().and_then(|it| std::path::Path::new(it).file_name()?.to_str());
        let (project, questions) = (cell(project), aside.questions.to_string());
        [aside.id, cell(aside.conversation), project, questions, state.into(), age(aside.updated), question]
    };
    output::table(
        &mut out,
        ["ID", "CONVERSATION", "PROJECT", ">QUESTIONS", "STATE", ">AGE", "FIRST QUESTION"],
        asides.into_iter().map(line).collect(),
    )
}
