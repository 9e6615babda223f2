//! The agents that are attached now. A launch counts for as long as its launcher holds the connection.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use sidewire_api::Launch;

use crate::state::lock;

#[derive(Clone, Default)]
pub struct Launches(Arc<Mutex<BTreeMap<String, Arc<Launch>>>>);

/// Detaches its launch when dropped.
pub struct Attachment {
    launches: Launches,
    launch: Arc<Launch>,
}

impl Launches {
    pub fn attach(&self, launch: Launch) -> Attachment {
        let launch = Arc::new(launch);
        lock(&self.0).insert(launch.id.clone(), launch.clone());
        Attachment { launches: self.clone(), launch }
    }

    pub fn get(&self, id: &str) -> Option<Arc<Launch>> {
        lock(&self.0).get(id).cloned()
    }

    pub fn attached(&self) -> Vec<Launch> {
        lock(&self.0).values().map(|launch| Launch::clone(launch)).collect()
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        let mut launches = lock(&self.launches.0);
        // The same launch may have attached again before this connection's end was noticed.
        if launches.get(&self.launch.id).is_some_and(|current| Arc::ptr_eq(current, &self.launch)) {
            launches.remove(&self.launch.id);
        }
    }
}
