//! Joins a question to the agent's process that answers it. The question has a ticket, which is also the id of that
//! process's launch.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use bytes::Bytes;
use http::Response;
use sidewire_api::{ForkJob, random_id};
use sidewire_core::head::Head;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::sync::lock;

/// What the agent's process does.
pub enum Message {
    /// A model request, with its body as it came. One whose sender is dropped is refused.
    Request(Box<Head>, Bytes, oneshot::Sender<Response<Body>>),
    Exit(String),
}

struct Waiting {
    job: Option<ForkJob>,
    messages: mpsc::UnboundedSender<Message>,
    over: CancellationToken,
}

#[derive(Clone, Default)]
pub struct Forks(Arc<Mutex<HashMap<String, Waiting>>>);

/// The question's end. Dropping it ends the agent's process.
pub struct Ticket {
    pub id: String,
    pub messages: mpsc::UnboundedReceiver<Message>,
    forks: Forks,
}

/// The end of the process that runs the agent. Dropping it fails the question.
pub struct Taken {
    messages: mpsc::UnboundedSender<Message>,
    pub over: CancellationToken,
}

impl Forks {
    pub fn offer(&self, job: ForkJob) -> Ticket {
        let (id, (sender, messages)) = (random_id(8), mpsc::unbounded_channel());
        let waiting = Waiting { job: Some(job), messages: sender, over: CancellationToken::new() };
        lock(&self.0).insert(id.clone(), waiting);
        Ticket { id, messages, forks: self.clone() }
    }

    /// A job is given out once.
    pub fn take(&self, ticket: &str) -> Option<(ForkJob, Taken)> {
        let mut all = lock(&self.0);
        let Waiting { job, messages, over } = all.get_mut(ticket)?;
        Some((job.take()?, Taken { messages: messages.clone(), over: over.clone() }))
    }

    pub fn tell(&self, ticket: &str, message: Message) {
        lock(&self.0).get(ticket).map(|waiting| waiting.messages.send(message));
    }

    /// `None` if no question takes the request.
    pub async fn request(&self, ticket: &str, head: Head, body: Bytes) -> Option<Response<Body>> {
        let (sender, response) = oneshot::channel();
        self.tell(ticket, Message::Request(Box::new(head), body, sender));
        response.await.ok()
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        lock(&self.forks.0).remove(&self.id).inspect(|waiting| waiting.over.cancel());
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        let _ = self.messages.send(Message::Exit("it was ended from outside".into()));
    }
}
