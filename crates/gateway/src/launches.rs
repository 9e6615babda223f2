//! The agents that are attached now. A launch counts for as long as its launcher holds the connection.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use hashlink::LruCache;
use sidewire_api::{Attach, Launch, LaunchEvent};
use sidewire_core::engine::Input;
use sidewire_core::id::LaunchId;
use sidewire_core::recent::push_bounded;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::analyst::Analyst;
use crate::sync::lock;

const REMEMBERED: usize = 300;
const UNSEEN_MISSES: usize = 3;

#[derive(Clone)]
pub struct Launches {
    attached: Arc<Mutex<BTreeMap<LaunchId, Attached>>>,
    /// Also of launches that have ended.
    arguments: Arc<Mutex<LruCache<LaunchId, Vec<String>>>>,
    analyst: Analyst,
}

struct Attached {
    /// The newest with their sessions, for an agent that shows them only when its hook asks.
    misses: VecDeque<(String, String)>,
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
    pub fn new(analyst: Analyst) -> Self {
        Self { attached: Arc::default(), arguments: Arc::new(Mutex::new(LruCache::new(REMEMBERED))), analyst }
    }

    pub fn attach(&self, Attach { launch, arguments, session }: Attach) -> Attachment {
        let (id, launch, (sender, events)) = (LaunchId::from(&launch), Arc::new(launch), unbounded_channel());
        let _ = sender.send(LaunchEvent::Attached);
        if !launch.fork {
            // Such as `resume ID`, unless it has gone on to another session since.
            let named = session.map_or_else(|| arguments.clone(), |session| vec![session]);
            self.analyst.post(Input::Opened { launch: launch.clone(), named, is_certain: false });
            lock(&self.arguments).insert(id.clone(), arguments);
        }
        let mut attached = lock(&self.attached);
        attached
            .insert(id.clone(), Attached { launch: launch.clone(), events: sender, misses: VecDeque::new() });
        self.analyst.post(Input::Launch { id, is_attached: true });
        Attachment { launches: self.clone(), launch, events }
    }

    pub fn get(&self, id: &LaunchId) -> Option<Arc<Launch>> {
        lock(&self.attached).get(id).map(|attached| attached.launch.clone())
    }

    pub fn arguments(&self, id: &LaunchId) -> Option<Vec<String>> {
        lock(&self.arguments).get(id).cloned()
    }

    /// Does nothing if the launch is not attached.
    pub fn tell(&self, id: &LaunchId, event: LaunchEvent) {
        let mut all = lock(&self.attached);
        let Some(attached) = all.get_mut(id) else { return };
        if let LaunchEvent::Miss { session: Some(session), text } = &event {
            push_bounded(&mut attached.misses, (session.clone(), text.clone()), UNSEEN_MISSES);
        }
        let _ = attached.events.send(event);
    }

    /// Each is given once.
    pub fn take_misses(&self, session: &str) -> Vec<String> {
        let mut taken = Vec::new();
        for Attached { misses, .. } in lock(&self.attached).values_mut() {
            let ours: VecDeque<_>;
            (ours, *misses) = misses.drain(..).partition(|(of, _)| of == session);
            taken.extend(ours.into_iter().map(|(_, text)| text));
        }
        taken
    }

    pub fn attached(&self) -> Vec<Launch> {
        lock(&self.attached).values().map(|attached| Launch::clone(&attached.launch)).collect()
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        let (id, mut attached) = (LaunchId::from(&*self.launch), lock(&self.launches.attached));
        // The same launch may have attached again before this connection's end was noticed.
        if attached.get(&id).is_some_and(|current| Arc::ptr_eq(&current.launch, &self.launch)) {
            attached.remove(&id);
            self.launches.analyst.post(Input::Launch { id, is_attached: false });
        }
    }
}
