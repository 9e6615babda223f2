//! The control calls for asides.

use super::{Client, Error, Events, Method, answer};
use crate::{Aside, Ask, AskEvent, Decision, Discussion, SendBack, SentBack, Session};

impl Client {
    /// The events of this one question.
    pub async fn ask(&self, ask: &Ask) -> Result<Events<AskEvent>, Error> {
        Events::open(self.request(Method::POST, "/asides").json(ask)).await
    }

    /// Newest first.
    pub async fn asides(&self) -> Result<Vec<Aside>, Error> {
        answer(self.request(Method::GET, "/asides")).await
    }

    /// An aside's events from its start, until its newest question is over.
    pub async fn reopen(&self, aside: &str) -> Result<Events<AskEvent>, Error> {
        Events::open(self.request(Method::GET, "/asides/events").query(&[("aside", aside)])).await
    }

    /// A whole aside, once its newest question is over.
    pub async fn discussion(&self, aside: &str) -> Result<Discussion, Error> {
        let (mut events, mut discussion) = (self.reopen(aside).await?, Discussion::default());
        while let Some(event) = events.next().await? {
            discussion.apply(event);
        }
        Ok(discussion)
    }

    /// Stops the reply under way, and keeps what has arrived.
    pub async fn stop_aside(&self, aside: &str) -> Result<Aside, Error> {
        answer(self.request(Method::POST, "/asides/stop").query(&[("aside", aside)])).await
    }

    /// Answers a `permission` event.
    pub async fn decide(&self, decision: &Decision) -> Result<Decision, Error> {
        answer(self.request(Method::POST, "/asides/decisions").json(decision)).await
    }

    /// Sends `text`, or without one the whole discussion.
    pub async fn send_back(&self, aside: &str, text: Option<String>) -> Result<SentBack, Error> {
        let request = self.request(Method::POST, "/asides/send-back").query(&[("aside", aside)]);
        answer(request.json(&SendBack { text })).await
    }

    pub async fn delete_aside(&self, aside: &str) -> Result<Aside, Error> {
        answer(self.request(Method::DELETE, "/asides").query(&[("aside", aside)])).await
    }

    /// Newest first.
    pub async fn sessions(&self) -> Result<Vec<Session>, Error> {
        answer(self.request(Method::GET, "/sessions")).await
    }
}
