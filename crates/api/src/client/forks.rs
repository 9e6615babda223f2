//! The control calls for an agent's own fork of a session.

use super::{Client, Error, Events, Method, answer};
use crate::{ForkExit, ForkJob};

pub struct Forks<'a>(&'a Client);

impl Client {
    pub fn forks(&self) -> Forks<'_> {
        Forks(self)
    }
}

impl Forks<'_> {
    /// Those that a launch's agent was started with, if they are still known.
    pub async fn arguments(&self, launch: &str) -> Result<Option<Vec<String>>, Error> {
        answer(self.0.request(Method::GET, "/launches/arguments").query(&[("launch", launch)])).await
    }

    /// The job, and then nothing until the question is over.
    pub async fn take(&self, ticket: &str) -> Result<Events<ForkJob>, Error> {
        Events::open(self.0.request(Method::POST, "/asides/forks").query(&[("ticket", ticket)])).await
    }

    pub async fn end(&self, exit: &ForkExit) -> Result<(), Error> {
        answer(self.0.request(Method::POST, "/asides/forks/exit").json(exit)).await
    }
}
