//! Keep-warm: decides when an idle conversation's cache entry is refreshed, and when that ends. Caps count from
//! each turn.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use sidewire_api::Warm;
use sidewire_api::display::{dollars, price};
use sidewire_api::failed_checks::Feature;

use crate::agent::{Agent, Purpose};
use crate::call::{Call, Outcome};
use crate::conversation::{CacheEntry, Conversation, Lookup, Selector, Snapshot, View};
use crate::effect::Effects;
use crate::id::{CallId, ConversationId, LaunchId};
use crate::record::ErrorCode;

/// A refresh is due when this much of the lifetime has passed.
const DUE: f64 = 0.9;
/// At a tenth of the input price, break-even is 9 refreshes where writes are free and 11 where they are billed.
const DEFAULT_REFRESHES: u32 = 8;
const DEFAULT_SHARE_OF_COLD: f64 = 0.75;
/// Timers stand still while a laptop sleeps and a cache's lifetime does not, so the wall clock is read this often.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct KeepWarm {
    conversations: HashMap<ConversationId, Warming>,
    attached: HashSet<LaunchId>,
}

#[derive(Clone, Default)]
struct Warming {
    /// The user's word on this conversation, which overrides the configuration.
    wish: Option<Warm>,
    /// The agent has refreshed the entry itself.
    is_by_agent: bool,
    activity: Activity,
    /// In words.
    state: Option<String>,
    /// Since the newest turn.
    refreshes: u32,
    spent: f64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Activity {
    #[default]
    Stopped,
    /// Until this uptime.
    Waiting(Duration),
    Refreshing(CallId),
}

enum Step {
    Wait(Duration),
    Refresh(Box<Call>),
}

impl KeepWarm {
    pub fn set_attached(&mut self, launch: LaunchId, is_attached: bool) {
        if is_attached {
            self.attached.insert(launch)
        } else {
            self.attached.remove(&launch)
        };
    }

    pub fn leave_to_agent(&mut self, view: View<'_>, id: ConversationId) {
        if view.conversation(id).is_some() {
            self.conversations.entry(id).or_default().is_by_agent = true;
        }
    }

    pub fn turn_closed(&mut self, view: View<'_>, id: ConversationId, effects: &mut Effects) {
        let Some(conversation) = view.conversation(id) else { return };
        let warming = self.conversations.remove(&id).unwrap_or_default().restarted();
        let is_on = warming.is_on(view, conversation);
        if is_on || warming.wish.is_some() || warming.is_by_agent {
            self.conversations.insert(id, warming);
        }
        if is_on {
            self.advance(view, id, effects);
        }
    }

    /// A wish that cannot be met changes nothing.
    pub fn wish(
        &mut self,
        view: View<'_>,
        wish: Warm,
        effects: &mut Effects,
    ) -> Result<ConversationId, String> {
        let selector = Selector::of(&wish.conversation, &None, &wish.directory, None);
        let conversation = view.select(&selector).map_err(|why| why.to_string())?;
        let (id, former) = (conversation.id, self.conversations.get(&conversation.id).cloned());
        let mut warming = Warming { wish: Some(wish), ..former.unwrap_or_default() }.restarted();
        if warming.is_on(view, conversation) {
            let step = warming.step(view, conversation, &self.attached);
            warming.take(
                view,
                step.map_err(|why| format!("conversation {id} cannot be kept warm: {why}"))?,
                effects,
            );
        }
        self.conversations.insert(id, warming);
        Ok(id)
    }

    /// The uptime at which [`tick`](Self::tick) has something to do.
    pub fn deadline(&self) -> Option<Duration> {
        self.conversations.values().filter_map(Warming::deadline).min()
    }

    pub fn tick(&mut self, view: View<'_>, effects: &mut Effects) {
        let is_due = |warming: &Warming| warming.deadline().is_some_and(|due| due <= view.now.uptime);
        let due: Vec<_> = self.conversations.iter().filter(|(_, it)| is_due(it)).map(|(id, _)| *id).collect();
        due.into_iter().for_each(|id| self.advance(view, id, effects));
    }

    /// Counts a refresh, and goes on only if it read the entry.
    pub fn answered(
        &mut self,
        view: View<'_>,
        call: CallId,
        Outcome { record, .. }: &Outcome,
        effects: &mut Effects,
    ) {
        let Some(conversation) = record.owner.conversation.and_then(|id| view.conversation(id)) else {
            return;
        };
        let warming = self.conversations.get_mut(&conversation.id);
        let Some(warming) = warming.filter(|it| it.activity == Activity::Refreshing(call)) else { return };
        warming.refreshes += 1;
        warming.spent += record.cost_usd.unwrap_or(0.0);
        if record.usage.is_none() {
            warming.stop(&format!(
                "a refresh failed ({})",
                record.error.as_ref().map_or("no usage", ErrorCode::name)
            ));
        } else if conversation.cache_entry.as_ref().is_some_and(|entry| !entry.is_read_by(record)) {
            warming.stop("a refresh wrote the entry instead of reading it");
        } else {
            self.advance(view, conversation.id, effects);
        }
    }

    pub fn forget(&mut self, conversation: ConversationId) {
        self.conversations.remove(&conversation);
    }

    /// What it is doing, or why it is not. `None` when it is off.
    pub fn summary(&self, conversation: ConversationId) -> Option<String> {
        self.conversations.get(&conversation)?.state.clone()
    }

    fn advance(&mut self, view: View<'_>, id: ConversationId, effects: &mut Effects) {
        let Some(warming) = self.conversations.get_mut(&id) else { return };
        // If what follows fails, it must not be due again at once.
        warming.activity = Activity::Stopped;
        match view.conversation(id).map(|conversation| warming.step(view, conversation, &self.attached)) {
            Some(Ok(step)) => warming.take(view, step, effects),
            Some(Err(why)) => warming.stop(&why),
            None => {}
        }
    }
}

impl Warming {
    fn restarted(self) -> Self {
        Self { wish: self.wish, is_by_agent: self.is_by_agent, ..Self::default() }
    }

    fn is_on(&self, view: View<'_>, conversation: &Conversation) -> bool {
        self.wish.as_ref().map_or(view.settings.keep_warm.enabled && conversation.is_main(), |wish| !wish.off)
    }

    fn deadline(&self) -> Option<Duration> {
        if let Activity::Waiting(until) = self.activity { Some(until) } else { None }
    }

    fn stop(&mut self, why: &str) {
        (self.activity, self.state) = (Activity::Stopped, Some(format!("stopped: {why}")));
    }

    fn take(&mut self, view: View<'_>, step: Step, effects: &mut Effects) {
        self.activity = match step {
            Step::Wait(wait) => Activity::Waiting(view.now.uptime + wait.min(LONGEST_WAIT)),
            Step::Refresh(call) => Activity::Refreshing(effects.send(*call)),
        };
    }

    /// An error is the reason to stop.
    fn step(
        &mut self,
        view: View<'_>,
        conversation: &Conversation,
        attached: &HashSet<LaunchId>,
    ) -> Result<Step, String> {
        let lookup = view.snapshot(&Selector::Id(conversation.id)).map_err(|why| why.reason)?;
        let warms_itself = self.is_by_agent || conversation.identity.agent.is_some_and(Agent::warms_itself);
        check(!warms_itself, "the agent keeps its own cache warm")?;
        let (Lookup::Ready(observed), None) = (lookup, conversation.open_turns().next()) else {
            let model = conversation.newest.as_ref().and_then(|newest| newest.model.as_deref());
            has_not_failed(view, &conversation.route, model.unwrap_or_default())?;
            self.state = Some("on, from the end of this turn".into());
            return Ok(Step::Wait(Duration::MAX));
        };
        if let Some(entry) = &conversation.cache_entry {
            has_not_failed(view, &entry.context.head.route, &entry.state.requested)?;
        }
        let entry = conversation.cache_entry.as_ref().filter(|entry| entry.tokens() > 0);
        let entry = entry.ok_or("nothing is known to be cached")?;
        // A turn that the user interrupted is no observation, but its entry is the one that the next turn reads.
        let snapshot = if observed.turn.id == entry.exchange {
            *observed
        } else {
            Snapshot::of_cache_entry(conversation, entry)
        };
        let head = &entry.context.head;
        check(!entry.is_replaced, "the history was just compacted")?;
        check(self.is_on(view, conversation), "it was switched off")?;
        check(head.launch_id().is_none_or(|launch| attached.contains(&launch)), "the agent has exited")?;
        if let Some(login) = snapshot.head().login().filter(|login| !login.takes_output_limit) {
            return Err(format!(
                "a {} login takes no output limit, so a refresh would be a whole answer",
                login.name
            ));
        }
        snapshot.may_reuse_credential(view.settings)?;
        // It is built once before it is due, so that the user learns at once if there can be none.
        let refresh = || Ok::<_, String>(snapshot.whole_request().map_err(|why| why.reason)?.refresh()?);
        let first = self.state.is_none().then(refresh).transpose()?;
        let wait = self.wait(view, conversation, entry)?;
        let cap = self.cap(view, entry)?;
        let body = wait.is_zero().then(|| first.map_or_else(refresh, Ok)).transpose()?;
        let most = |cap| price(Some(cap), head.subscription().is_some());
        let of = cap.map(|cap| format!(", {} of at most {}", dollars(Some(self.spent)), most(cap)));
        self.state = Some(format!("on: {} refreshes{}", self.refreshes, of.unwrap_or_default()));
        Ok(match body {
            Some(body) => Step::Refresh(Box::new(snapshot.call(Purpose::Warm, body))),
            None => Step::Wait(wait),
        })
    }

    /// Until the next refresh, if that is within the cap on time.
    fn wait(
        &self,
        view: View<'_>,
        conversation: &Conversation,
        entry: &CacheEntry,
    ) -> Result<Duration, String> {
        let lifetime = entry.state.lifetime(view.settings);
        let lifetime = lifetime.ok_or("no cache lifetime is known; set `cache_lifetime` on its route")?;
        check(lifetime < Duration::MAX, "its route's entries last forever")?;
        let (age, interval) = (view.now.wall_since(entry.state.used), lifetime.mul_f64(DUE));
        check(age < lifetime, "the entry has expired")?;
        let max_time = (self.wish.as_ref().and_then(|wish| wish.max_time_ms).map(Duration::from_millis))
            .or(view.settings.keep_warm.max_time.map(|time| time.0.unwrap_or(Duration::MAX)))
            .unwrap_or(interval.saturating_mul(DEFAULT_REFRESHES).saturating_add(interval / 2));
        let wait = interval.saturating_sub(age);
        let is_in_time = view.now.wall_since(conversation.updated).saturating_add(wait) <= max_time;
        check(is_in_time || self.refreshes > 0, "the cap on time ends before the first refresh is due")?;
        check(is_in_time, "the cap on time is reached").map(|()| wait)
    }

    /// The cap on money, if the next refresh stays within it.
    fn cap(&self, View { settings, now, .. }: View<'_>, entry: &CacheEntry) -> Result<Option<f64>, String> {
        let cap = self.wish.as_ref().and_then(|wish| wish.max_usd).or(settings.keep_warm.max_usd);
        let next = entry.tariff(settings, now.wall).refresh(&entry.usage, entry.tokens());
        check(cap.is_none() || next.is_some(), "the model is unpriced, so a cap on money cannot be kept")?;
        let cap = cap.or(entry.cold_usd(settings, now.wall).map(|cold| cold * DEFAULT_SHARE_OF_COLD));
        let next = next.unwrap_or(0.0).max(self.spent / f64::from(self.refreshes.max(1)));
        check(cap.is_none_or(|cap| self.spent + next <= cap), "the cap on money is reached").map(|()| cap)
    }
}

fn has_not_failed(view: View<'_>, route: &str, model: &str) -> Result<(), String> {
    let failed = view.settings.failed_checks.find(Feature::KeepWarm, route, model);
    failed.map_or(Ok(()), |failed| Err(failed.explanation()))
}

fn check(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}
