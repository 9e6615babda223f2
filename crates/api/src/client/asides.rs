//! The control calls for asides.

use super::{Client, Error, Events, Method, answer};
use crate::{Aside, Ask, AskEvent, Decision, SentBack};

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

    /// Stops the reply under way, and keeps what has arrived.
    pub async fn stop_aside(&self, aside: &str) -> Result<Aside, Error> {
        answer(self.request(Method::POST, "/asides/stop").query(&[("aside", aside)])).await
    }

    /// Answers a `permission` event.
    pub async fn decide(&self, decision: &Decision) -> Result<Decision, Error> {
        answer(self.request(Method::POST, "/asides/decisions").json(decision)).await
    }

    pub async fn send_back(&self, aside: &str) -> Result<SentBack, Error> {
        answer(self.request(Method::POST, "/asides/send-back").query(&[("aside", aside)])).await
    }
}
