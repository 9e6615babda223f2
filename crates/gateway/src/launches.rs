//! The agents that are attached now. A launch counts for as long as its launcher holds the connection.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use sidewire_api::{Launch, LaunchEvent};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::state::lock;

#[derive(Clone, Default)]
pub struct Launches(Arc<Mutex<BTreeMap<String, Attached>>>);

struct Attached {
    launch: Arc<Launch>,
    events: UnboundedSender<LaunchEvent>,
}

/// Detaches its launch when dropped.
pub struct Attachment {
    launches: Launches,
    launch: Arc<Launch>,
    pub events: UnboundedReceiver<LaunchEvent>,
}

impl Launches {
    pub fn attach(&self, launch: Launch) -> Attachment {
        let (launch, (sender, events)) = (Arc::new(launch), unbounded_channel());
        let _ = sender.send(LaunchEvent::Attached);
        lock(&self.0).insert(launch.id.clone(), Attached { launch: launch.clone(), events: sender });
        Attachment { launches: self.clone(), launch, events }
    }

    pub fn get(&self, id: &str) -> Option<Arc<Launch>> {
        lock(&self.0).get(id).map(|attached| attached.launch.clone())
    }

    /// False if the launch is not attached.
    pub fn tell(&self, id: &str, event: LaunchEvent) -> bool {
        lock(&self.0).get(id).is_some_and(|attached| attached.events.send(event).is_ok())
    }

    pub fn attached(&self) -> Vec<Launch> {
        lock(&self.0).values().map(|attached| Launch::clone(&attached.launch)).collect()
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        let mut launches = lock(&self.launches.0);
        // The same launch may have attached again before this connection's end was noticed.
        if launches.get(&self.launch.id).is_some_and(|current| Arc::ptr_eq(&current.launch, &self.launch)) {
            launches.remove(&self.launch.id);
        }
    }
}
