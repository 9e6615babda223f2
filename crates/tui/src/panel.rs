//! The aside panel. `view` turns keys into actions and draws; this module performs the actions.
//!
//! Actions run one at a time and in the order of their keys, so a question that is followed at once by Esc is still
//! asked. Every question is detached: leaving an aside never stops its reply.

mod editor;
mod switcher;
#[cfg(test)]
mod tests;
mod transcript;
mod view;

use std::time::Duration;

use sidewire_api::display::inert;
use sidewire_api::{Aside, Ask, AskEvent, Client, Events, Session};
use tokio::time::{Instant, sleep_until, timeout};

use crate::{Agents, Error, Screen};
use view::{Action, View};

/// Events that arrive within this time are drawn together.
const FRAME: Duration = Duration::from_millis(25);
/// Keys wait while the gateway is being called, so no call may take longer.
const PATIENCE: Duration = Duration::from_secs(5);
/// How many sessions the switcher has.
const OFFERED: usize = 30;

pub struct Panel {
    client: Client,
    template: Ask,
    agents: Agents,
    view: View,
    /// Of the aside on show, until its newest question is over.
    events: Option<Events<AskEvent>>,
}

/// How the user left the panel.
#[derive(Debug)]
pub struct Left {
    /// The aside on show, if its reply goes on.
    pub replying: Option<String>,
}

impl Panel {
    /// Questions are asked with the conversation, directory, effort and permissions of `template`. Without a
    /// conversation, each new aside goes to the session that fits then. Its `aside` is one to reopen.
    pub async fn open(client: Client, template: Ask, agents: Agents) -> Result<Self, Error> {
        let mut panel = Self { client, template, agents, view: View::default(), events: None };
        patiently(async {
            panel.list().await?;
            match panel.template.aside.clone() {
                Some(aside) => panel.show(&aside).await,
                None => panel.find_session(false).await.map(drop),
            }
        })
        .await?;
        Ok(panel)
    }

    pub async fn run(mut self, screen: &mut Screen) -> Result<Left, Error> {
        let mut due = Some(Instant::now());
        loop {
            let outcome = tokio::select! {
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                    screen.draw(|frame| self.view.draw(frame))?;
                    due = None;
                    continue;
                }
                input = screen.input() => match self.view.handle(input?) {
                    Some(Action::Leave) => break,
                    Some(action) => screen.during(patiently(self.perform(action))).await?,
                    None => Ok(None),
                },
                event = next(&mut self.events) => screen.during(patiently(self.receive(event))).await?.map(|()| None),
            };
            match outcome {
                Ok(Some(text)) => screen.copy(&inert(&text))?,
                Ok(None) => {}
                Err(error) => self.view.warn(error),
            }
            due.get_or_insert(Instant::now() + FRAME);
        }
        Ok(Left { replying: self.view.aside().filter(|_| self.view.is_replying()).map(String::from) })
    }

    /// Returns what is to be copied.
    async fn perform(&mut self, action: Action) -> Result<Option<String>, Error> {
        match action {
            Action::Ask { question, refork } => self.ask(question, refork).await?,
            Action::Decide(decision) => _ = self.client.decide(&decision).await?,
            Action::Stop(aside) => _ = self.client.stop_aside(&aside).await?,
            Action::Copy(text) => {
                self.view.tell("Copied, if this terminal lets programs set the clipboard.");
                return Ok(Some(text));
            }
            Action::SendBack(aside, text) => {
                let sent = self.client.send_back(&aside, text).await?;
                self.view.sent_back();
                if !sent.delivered {
                    self.view
                        .tell("This agent cannot take it, so it was copied. Paste it into your next prompt.");
                    return Ok(Some(sent.text));
                }
                self.view.tell(sent.summary());
            }
            Action::New => {
                self.events = None;
                self.view.clear();
                self.find_session(false).await?;
            }
            Action::ListSessions => self.offer(self.client.sessions().await?),
            Action::Choose(conversation) => {
                (self.template.conversation, self.events) = (Some(conversation), None);
                self.view.clear();
                self.list().await?;
                self.find_session(false).await?;
            }
            Action::Switch { older } => {
                self.list().await?;
                match self.view.neighbour(older) {
                    Some(aside) => self.show(&aside).await?,
                    None => self.view.tell("There is no other aside."),
                }
            }
            Action::Leave => {}
        }
        Ok(None)
    }

    async fn receive(&mut self, event: Result<Option<AskEvent>, sidewire_api::Error>) -> Result<(), Error> {
        if let Ok(Some(event)) = event {
            self.view.apply(event);
            return Ok(());
        }
        self.events = None;
        if self.view.is_replying() {
            let cause =
                event.err().map_or("the gateway ended before the answer did".into(), |e| e.to_string());
            self.view.apply(AskEvent::Failed { message: cause });
            return Ok(());
        }
        self.list().await?;
        // What is copied or sent back must be what is on show, also when another client has followed up.
        match self.view.aside().filter(|_| self.view.is_behind()).map(String::from) {
            Some(aside) => self.show(&aside).await,
            None => Ok(()),
        }
    }

    async fn show(&mut self, aside: &str) -> Result<(), Error> {
        let (first, events) = started(self.client.reopen(aside).await?).await?;
        self.view.clear();
        self.view.apply(first);
        self.events = Some(events);
        let shown = self.view.asides.iter().find(|it| Some(&*it.id) == self.view.aside());
        let sessions = self.client.sessions().await?;
        self.view.session = shown.map(|aside| (self.agents.with_name)(&aside.session_among(&sessions)));
        Ok(())
    }

    async fn ask(&mut self, question: String, refork: bool) -> Result<(), Error> {
        let aside = self.view.aside().map(String::from);
        if aside.is_none() && !self.find_session(true).await? {
            return Ok(());
        }
        let conversation = self.view.session.as_ref().map(|it| it.conversation.clone());
        let conversation = conversation.or(self.template.conversation.clone());
        let (detached, interactive, can_fork) = (true, true, true);
        let ask = Ask {
            question,
            conversation,
            aside,
            refork,
            detached,
            interactive,
            can_fork,
            ..self.template.clone()
        };
        let (first, events) = started(self.client.ask(&ask).await?).await?;
        if let AskEvent::Question { fork: Some(ticket), .. } = &first {
            (self.agents.fork)(ticket).map_err(Error::Fork)?;
        }
        self.view.asked(first);
        self.events = Some(events);
        self.list().await
    }

    /// Shows the session of a new aside. False if the user has to choose it first.
    async fn find_session(&mut self, is_needed: bool) -> Result<bool, Error> {
        let all = self.client.sessions().await?;
        let fitting = match &self.template.conversation {
            Some(chosen) => all.iter().filter(|it| it.conversation == *chosen).cloned().collect(),
            None => (self.agents.fitting)(&all),
        };
        let is_elsewhere = fitting.is_empty() && !all.is_empty() && self.template.conversation.is_none();
        self.view.session = None;
        if fitting.len() > 1 || (is_elsewhere && is_needed) {
            self.offer(if is_elsewhere { all } else { fitting });
            return Ok(false);
        }
        self.view.session = fitting.first().map(self.agents.with_name);
        Ok(true)
    }

    fn offer(&mut self, mut sessions: Vec<Session>) {
        sessions.retain(|session| !session.subagent);
        sessions.sort_by_key(|session| !session.live);
        let named = sessions.iter().take(OFFERED).map(self.agents.with_name).collect();
        self.view.offer(named);
    }

    async fn list(&mut self) -> Result<(), Error> {
        let wanted = self.template.conversation.as_deref().unwrap_or_default().trim().to_lowercase();
        let belongs = |aside: &Aside| aside.conversation.as_deref().unwrap_or_default().starts_with(&wanted);
        self.view.asides = self.client.asides().await?.into_iter().filter(belongs).collect();
        Ok(())
    }
}

/// The first event comes at once and names the aside, which the very next key may need.
async fn started(mut events: Events<AskEvent>) -> Result<(AskEvent, Events<AskEvent>), Error> {
    Ok((events.next().await?.ok_or(Error::Silent)?, events))
}

async fn next(events: &mut Option<Events<AskEvent>>) -> Result<Option<AskEvent>, sidewire_api::Error> {
    match events {
        Some(events) => events.next().await,
        None => std::future::pending().await,
    }
}

async fn patiently<T>(call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    timeout(PATIENCE, call).await.unwrap_or(Err(Error::Silent))
}
