//! Decides when an idle conversation's cache entry is refreshed, and when that ends. Caps count from each turn.

use std::time::Duration;

use jiff::Timestamp;
use sidewire_api::display::dollars;
use sidewire_api::{Row, Warm};
use sidewire_core::agent::{Agent, Purpose};
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::model::shortfall;

use super::conversation::{Conversation, Turn};
use super::{Basis, ExchangeId, Lookup, Registry, Wanted, next_id};
use crate::errands::Errand;
use crate::launches::Launches;
use sidewire_core::settings::Settings;

/// A refresh is due when this much of the lifetime has passed.
const DUE: f64 = 0.9;
/// At a tenth of the input price, break-even is 9 refreshes where writes are free and 11 where they are billed.
const DEFAULT_REFRESHES: u32 = 8;
const DEFAULT_SHARE_OF_COLD: f64 = 0.75;

#[derive(Clone, Default)]
pub struct Warming {
    /// The user's word on this conversation, which overrides the configuration.
    wish: Option<Warm>,
    /// The agent has refreshed its own entry.
    pub is_by_agent: bool,
    pub state: Option<String>,
    /// Only the task with this id may go on.
    task: ExchangeId,
    /// Since the newest turn.
    refreshes: u32,
    spent: f64,
}

pub enum Step {
    Wait(Duration),
    Refresh(Box<Basis>),
    Stop,
}

impl Warming {
    fn is_on(&self, purpose: Option<Purpose>, settings: &Settings) -> bool {
        self.wish
            .as_ref()
            .map_or(settings.keep_warm.enabled && purpose == Some(Purpose::Main), |wish| !wish.off)
    }
}

impl Registry {
    fn by_id(&mut self, id: &str) -> Option<&mut Conversation> {
        self.conversations.iter_mut().rfind(|own| own.id == id)
    }

    /// After a turn, or a change of wish.
    pub(super) fn start_warming(&mut self, id: &str, settings: &Settings) -> Option<ExchangeId> {
        let (own, task) = (self.by_id(id)?, next_id());
        let warming = &mut own.warming;
        (warming.task, warming.refreshes, warming.spent, warming.state) = (task, 0, 0.0, None);
        warming.is_on(own.purpose, settings).then_some(())?;
        self.errands.send(Errand::Warm { conversation: id.to_owned(), task }).ok().map(|()| task)
    }

    pub fn wish_warm(
        &mut self,
        wish: Warm,
        settings: &Settings,
        launches: &Launches,
    ) -> Result<sidewire_api::Conversation, String> {
        let wanted =
            wish.conversation.clone().map_or_else(|| Wanted::Newest(wish.directory.clone()), Wanted::Prefix);
        let own = self.conversation(&wanted).map_err(|why| why.to_string())?;
        let (id, former) = (own.id.clone(), own.warming.clone());
        self.by_id(&id).into_iter().for_each(|own| own.warming.wish = Some(wish.clone()));
        if self.start_warming(&id, settings).is_some()
            && let Err(why) = self.next_step(&id, settings, launches)
        {
            self.by_id(&id).into_iter().for_each(|own| own.warming = former.clone());
            return Err(format!("conversation {id} cannot be kept warm: {why}"));
        }
        let own = self.conversation(&Wanted::Prefix(id)).map_err(|why| why.to_string())?;
        self.summary(own, settings).ok_or_else(|| "the conversation has had no turn".into())
    }

    pub fn warm_step(
        &mut self,
        id: &str,
        task: ExchangeId,
        settings: &Settings,
        launches: &Launches,
    ) -> Step {
        if self.by_id(id).is_none_or(|own| own.warming.task != task) {
            return Step::Stop;
        }
        self.next_step(id, settings, launches).unwrap_or_else(|why| self.stop_warming(id, &why))
    }

    /// Counts a refresh, and ends the task unless it read the entry.
    pub fn warmed(&mut self, id: &str, task: ExchangeId, row: &Row) -> Option<()> {
        let own = self.by_id(id).filter(|own| own.warming.task == task)?;
        own.warming.refreshes += 1;
        own.warming.spent += row.cost_usd.unwrap_or(0.0);
        let (expected, cached) = own.cached.as_mut().map(|cached| (cached.tokens(), cached))?;
        match row.usage {
            Some(usage) if usage.cache_read > 0 && shortfall(expected, usage.cache_read).is_none() => {
                cached.used = cached.used.max(row.time)
            }
            Some(_) => drop(self.stop_warming(id, "a refresh wrote the entry instead of reading it")),
            None => drop(self.stop_warming(
                id,
                &format!("a refresh failed ({})", row.error.as_deref().unwrap_or("no usage")),
            )),
        }
        None
    }

    fn stop_warming(&mut self, id: &str, why: &str) -> Step {
        if let Some(own) = self.by_id(id) {
            (own.warming.task, own.warming.state) = (next_id(), Some(format!("stopped: {why}")));
        }
        Step::Stop
    }

    fn next_step(&mut self, id: &str, settings: &Settings, launches: &Launches) -> Result<Step, String> {
        let lookup = self.basis(&Wanted::Prefix(id.to_owned())).map_err(|why| why.reason)?;
        let own = self.by_id(id).ok_or("the conversation is forgotten")?;
        let check = |holds: bool, otherwise: &str| if holds { Ok(()) } else { Err(otherwise.to_owned()) };
        check(
            !own.warming.is_by_agent && !own.sender.agent.is_some_and(Agent::warms_itself),
            "the agent keeps its own cache warm",
        )?;
        let (Lookup::Ready(mut basis), None) = (lookup, own.pending) else {
            own.warming.state = Some("on, from the end of this turn".into());
            return Ok(Step::Wait(Duration::MAX));
        };
        let (warming, cached) = (
            &own.warming,
            own.cached
                .as_ref()
                .filter(|cached| cached.tokens() > 0)
                .ok_or("nothing is known to be cached")?,
        );
        // A turn that the user interrupted is no observation, but its entry is the one that the next turn reads.
        if basis.turn.id != cached.id {
            let (head, request) = (cached.head.clone(), cached.request.clone());
            *basis = Basis::of(own, Turn { id: cached.id, head, reply: Reply::new(request.api), request });
        }
        check(!cached.is_replaced, "the history was just compacted")?;
        check(warming.is_on(own.purpose, settings), "it was switched off")?;
        check(
            cached.head.launch.as_ref().is_none_or(|launch| launches.get(&launch.id).is_some()),
            "the agent has exited",
        )?;
        check(
            cached.request.api != Api::Responses || !basis.credential.is_login(&cached.head.route),
            "a ChatGPT login takes no output limit, so a refresh would be a whole answer",
        )?;
        basis.may_reuse_credential(settings)?;
        let lifetime = cached
            .lifetime(settings)
            .ok_or("no cache lifetime is known; set `cache_lifetime` on its route")?;
        check(lifetime < Duration::MAX, "its route's entries last forever")?;
        let (now, interval) = (Timestamp::now(), lifetime.mul_f64(DUE));
        let since = |time| Duration::try_from(now.duration_since(time)).unwrap_or_default();
        check(since(cached.used) < lifetime, "the entry has expired")?;

        let (wish, configured) = (warming.wish.clone().unwrap_or_default(), &settings.keep_warm);
        let default_time = interval.saturating_mul(DEFAULT_REFRESHES).saturating_add(interval / 2);
        let max_time = wish
            .max_time_ms
            .map(Duration::from_millis)
            .or(configured.max_time.map(|time| time.0.unwrap_or(Duration::MAX)))
            .unwrap_or(default_time);
        let wait = interval.saturating_sub(since(cached.used));
        let is_in_time = since(own.updated).saturating_add(wait) <= max_time;
        check(is_in_time || warming.refreshes > 0, "the cap on time ends before the first refresh is due")?;
        check(is_in_time, "the cap on time is reached")?;
        let cap = wish.max_usd.or(configured.max_usd);
        let next =
            settings.prices.refresh(&cached.head.route, &cached.model(), &cached.usage, cached.tokens());
        check(cap.is_none() || next.is_some(), "the model is unpriced, so a cap on money cannot be kept")?;
        let cap = cap.or(cached.cold_usd(settings).map(|cold| cold * DEFAULT_SHARE_OF_COLD));
        let next = next.unwrap_or(0.0).max(warming.spent / f64::from(warming.refreshes.max(1)));
        check(cap.is_none_or(|cap| warming.spent + next <= cap), "the cap on money is reached")?;
        if wait.is_zero() || warming.state.is_none() {
            basis.whole_request().map_err(|why| why.reason)?.refresh()?;
        }
        let of =
            cap.map(|cap| format!(", {} of at most {}", dollars(Some(warming.spent)), dollars(Some(cap))));
        own.warming.state = Some(format!("on: {} refreshes{}", warming.refreshes, of.unwrap_or_default()));
        Ok(if wait.is_zero() { Step::Refresh(basis) } else { Step::Wait(wait) })
    }
}
