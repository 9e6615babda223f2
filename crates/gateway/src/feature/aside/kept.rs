//! The newest asides in memory, and behind them those that are saved.

use std::sync::{Arc, Mutex};

use hashlink::LinkedHashMap;
use sidewire_api::saved::{self, Saved};
use sidewire_api::{AskEvent, Home};
use sidewire_core::id::{AsideId, SessionId};

use super::log::Aside;
use super::off_thread;
use crate::sync::lock;

const KEPT: usize = 100;
/// What the forks of all idle asides may hold. Past it the oldest lose their fork, and keep their text.
const FORK_BUDGET: usize = 64 << 20;

pub struct Kept {
    home: Home,
    /// Least recently asked first.
    all: Mutex<LinkedHashMap<AsideId, Arc<Aside>>>,
}

impl Kept {
    pub fn new(home: Home) -> Self {
        Self { home, all: Mutex::default() }
    }

    /// Newest first, without those that never got an answer.
    pub async fn list(&self) -> Vec<sidewire_api::Aside> {
        let mut listed =
            Vec::from_iter(lock(&self.all).values().filter(|it| it.is_listed()).map(|it| it.summary()));
        let home = self.home.clone();
        let all = off_thread(move || {
            let mut others = saved::ids(&home);
            others.truncate(KEPT);
            others.retain(|id| listed.iter().all(|aside| aside.id != *id));
            listed.extend(others.iter().filter_map(|id| Some(Saved::read(&home, id).ok()?.aside)));
            listed.sort_by_key(|aside| std::cmp::Reverse(aside.updated));
            Ok(listed)
        });
        all.await.unwrap_or_default()
    }

    pub async fn find(&self, prefix: &str) -> Result<Arc<Aside>, String> {
        let (home, prefix) = (self.home.clone(), prefix.to_owned());
        let in_memory = Vec::from_iter(lock(&self.all).keys().map(|AsideId(id)| id.clone()));
        let found = off_thread(move || {
            let id = saved::by_prefix(&prefix, saved::ids(&home).into_iter().chain(in_memory))?;
            Ok((Saved::read(&home, &id), AsideId(id)))
        });
        let (saved, id) = found.await?;
        let mut all = lock(&self.all);
        if let Some(aside) = all.get(&id) {
            return Ok(aside.clone());
        }
        let aside = Arc::new(Aside::restored(saved.map_err(|error| error.to_string())?));
        admit(&mut all, &aside);
        Ok(aside)
    }

    pub async fn last(&self, conversation: Option<&str>) -> Result<Arc<Aside>, String> {
        let wanted = conversation.unwrap_or_default().trim().to_lowercase();
        let belongs = |aside: &sidewire_api::Aside| {
            aside.conversation.as_deref().unwrap_or_default().starts_with(&wanted)
        };
        let last = self.list().await.into_iter().find(belongs);
        self.find(&last.ok_or("there is no aside to follow up on; ask a new question")?.id).await
    }

    /// Saves the aside as it will be after its `last` event, unless it has no answer or has been deleted.
    pub async fn save(&self, aside: &Aside, last: &AskEvent) -> Result<(), String> {
        let saved = aside.saved(last).filter(|_| lock(&self.all).contains_key(&aside.id));
        let home = self.home.clone();
        off_thread(move || saved.map_or(Ok(()), |it| it.write(&home)).map_err(|error| error.to_string()))
            .await
    }

    pub async fn delete(&self, aside: &Aside) -> Result<(), String> {
        lock(&self.all).remove(&aside.id);
        aside.stop();
        let (home, AsideId(id)) = (self.home.clone(), aside.id.clone());
        off_thread(move || saved::delete(&home, &id).map_err(|error| format!("cannot delete {id}: {error}")))
            .await
    }

    /// Stops the replies about a session that the user has left.
    pub fn stop_session(&self, SessionId(session): &SessionId) {
        let all = lock(&self.all);
        all.values()
            .filter(|aside| aside.summary().session.as_ref() == Some(session))
            .for_each(|aside| aside.stop());
    }

    /// Makes `aside` the newest, and forgets what no longer fits.
    pub fn keep(&self, aside: &Arc<Aside>) {
        admit(&mut lock(&self.all), aside);
    }
}

fn admit(all: &mut LinkedHashMap<AsideId, Arc<Aside>>, aside: &Arc<Aside>) {
    all.remove(&aside.id);
    if all.len() >= KEPT
        && let Some(oldest) = all.values().find(|other| !other.summary().replying).cloned()
    {
        all.remove(&oldest.id);
    }
    let mut held = 0;
    for other in all.values().rev() {
        other.drop_thread_if(|thread| {
            held += thread.footprint();
            held > FORK_BUDGET
        });
    }
    all.insert(aside.id.clone(), aside.clone());
}
