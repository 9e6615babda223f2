//! Reads the conversations: finds the one that the user means, and the turn on which a new request can build.

use std::path::Path;
use std::sync::Arc;

use super::{Context, Conversation, Exchange, Outcome, Snapshot, Tracker, Turn, Unavailable};
use crate::agent::credential::Credential;
use crate::budget::Excess;
use crate::dialect::Api;
use crate::id::{ConversationId, ExchangeId, SessionId};
use crate::settings::Settings;
use crate::time::Time;

const LISTED: &str = "`sidewire status` lists them";

/// Names a conversation.
#[derive(Clone)]
pub enum Selector {
    Id(ConversationId),
    /// A unique prefix of its id, as the user typed it.
    Prefix(String),
    Session(SessionId),
    /// The newest main one, preferring those of `directory`. With an `api` it may be of any project, but is on that API.
    Newest {
        directory: Option<String>,
        api: Option<Api>,
    },
}

impl Selector {
    /// The most specific of what a control call has said.
    pub fn of(
        prefix: &Option<String>,
        session: &Option<String>,
        directory: &Option<String>,
        api: Option<Api>,
    ) -> Self {
        match (prefix, session) {
            (Some(prefix), _) => Self::Prefix(prefix.clone()),
            (None, Some(session)) => Self::Session(SessionId(session.clone())),
            (None, None) => Self::Newest { directory: directory.clone(), api },
        }
    }
}

pub enum Lookup {
    Ready(Box<Snapshot>),
    /// The conversation's newest request has no reply yet, so its cache entry cannot be read. Look again later.
    Waiting(ConversationId),
}

/// All that a feature may read.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub now: Time,
    pub settings: &'a Settings,
    pub(super) tracker: &'a Tracker,
}

impl<'a> View<'a> {
    pub(crate) fn conversation(self, id: ConversationId) -> Option<&'a Conversation> {
        self.tracker.store.get(id)
    }

    pub(crate) fn exchange(self, id: ExchangeId) -> Option<&'a Exchange> {
        self.tracker.exchanges.get(&id)
    }

    /// Those that have had a turn, least recently used first.
    pub(crate) fn listed(self) -> impl DoubleEndedIterator<Item = &'a Conversation> {
        self.tracker.store.iter().filter(|conversation| conversation.newest.is_some())
    }

    pub(crate) fn select(self, selector: &Selector) -> Result<&'a Conversation, Unavailable> {
        match selector {
            Selector::Id(id) => (self.conversation(*id))
                .ok_or_else(|| Unavailable::new(format!("conversation {id} is no longer in memory"), LISTED)),
            Selector::Prefix(prefix) => self.by_prefix(prefix),
            Selector::Session(session) => {
                self.listed().rfind(|it| it.identity.session.as_ref() == Some(session)).ok_or_else(|| {
                    Unavailable::new(
                        "sidewire has seen no request of this session",
                        "send the agent a prompt",
                    )
                })
            }
            Selector::Newest { directory, api } => self.newest(*api, directory.as_deref()),
        }
    }

    /// Whether that conversation is in memory.
    pub fn has(self, selector: &Selector) -> bool {
        self.select(selector).is_ok()
    }

    /// The newest turn that is in flight or has succeeded.
    pub fn snapshot(self, selector: &Selector) -> Result<Lookup, Unavailable> {
        let conversation = self.select(selector)?;
        let turn = match conversation.open_turns().next().and_then(|id| self.exchange(id)) {
            Some(exchange @ Exchange { id, request: Some(request), .. }) => {
                let Some(reply) = exchange.reply().filter(|reply| reply.progress.begun) else {
                    return Ok(Lookup::Waiting(conversation.id));
                };
                Turn { id: *id, context: request.context.clone(), reply: Arc::new(reply.clone()) }
            }
            _ => conversation.observation.clone().ok_or_else(|| self.why_unobserved(conversation))?,
        };
        Ok(Lookup::Ready(Box::new(self.with_newest_credential(Snapshot::of(conversation, turn)))))
    }

    /// A conversation's newest endpoint, model and credential, for a request that needs none of its history.
    pub(crate) fn access(self, conversation: &Conversation) -> Result<Snapshot, Unavailable> {
        let latest = conversation.latest.as_ref().ok_or_else(|| self.why_unobserved(conversation))?;
        let (_, head) = conversation.accepted.clone().ok_or_else(|| {
            let reason = "the provider has accepted no credential of this conversation";
            Unavailable::new(reason, "send the agent a prompt")
        })?;
        let observed = conversation.observation.clone();
        let observed = observed.filter(|turn| turn.context.request.model() == latest.request.model());
        let unanswered = || Turn::without_reply(ExchangeId::default(), Context { head, ..latest.into() });
        Ok(self.with_newest_credential(Snapshot::of(conversation, observed.unwrap_or_else(unanswered))))
    }

    /// Its route may have been pointed elsewhere since, and a credential goes only where it came for.
    pub(crate) fn with_newest_credential(self, snapshot: Snapshot) -> Snapshot {
        let newest = || -> Option<Credential> {
            let (_, head) = self.conversation(snapshot.owner.conversation?)?.accepted.as_ref()?;
            (head.url.origin() == snapshot.observed_head().url.origin()).then(|| head.credential())
        };
        match newest() {
            Some(credential) => Snapshot { credential, ..snapshot },
            None => snapshot,
        }
    }

    /// Whether the reply to a conversation's newest open turn has begun. `None` if it has no open turn.
    pub(crate) fn is_replying(self, conversation: &Conversation) -> Option<bool> {
        Some(self.exchange(conversation.open_turns().next()?)?.stage().has_begun)
    }

    fn why_unobserved(self, Conversation { id, released, outcome, .. }: &Conversation) -> Unavailable {
        let later = "ask again after the agent's next request";
        match (released, outcome) {
            (Some(size), _) => Unavailable::new(
                format!(
                    "conversation {id} is too large to keep: it needs {} MiB, and the conversations in use leave less than that of their {} MiB",
                    size.div_ceil(1 << 20),
                    self.settings.gateway.memory_mib
                ),
                "raise `memory_mib` under [gateway] in config.toml, and send the agent a prompt",
            ),
            (_, Outcome::Skipped(excess)) => Unavailable::new(
                format!("the last turn of conversation {id} was not kept, because {excess}"),
                match excess {
                    Excess::Memory => {
                        "ask again after the agent's next request, or raise `memory_mib` under [gateway] in config.toml"
                    }
                    _ => later,
                },
            ),
            (_, Outcome::Compacted) => {
                Unavailable::new(format!("conversation {id} was just compacted"), later)
            }
            (_, Outcome::Moved) => {
                Unavailable::new(format!("conversation {id} has moved to another branch"), later)
            }
            _ => Unavailable::new(
                format!("no request of conversation {id} has succeeded yet"),
                "`sidewire log` shows what became of them",
            ),
        }
    }

    fn by_prefix(self, prefix: &str) -> Result<&'a Conversation, Unavailable> {
        let reason = match self.listed().filter(|it| it.id.starts_with(prefix)).collect::<Vec<_>>()[..] {
            [only] => return Ok(only),
            [] => format!("no conversation in memory has an id that starts with {prefix:?}"),
            ref several => {
                format!("{prefix:?} is ambiguous: it starts the ids of {} conversations", several.len())
            }
        };
        Err(Unavailable::new(reason, LISTED))
    }

    fn newest(self, api: Option<Api>, directory: Option<&str>) -> Result<&'a Conversation, Unavailable> {
        let speaks = |it: &Conversation| api.is_none() || api == it.newest.as_ref().map(|newest| newest.api);
        let holds_caller = |project: &&str| directory.is_some_and(|it| Path::new(it).starts_with(project));
        let is_foreign = |it: &Conversation| {
            api.is_none() && directory.is_some() && it.location.project().is_some_and(|it| !holds_caller(&it))
        };
        let candidates = self.listed().filter(|it| it.is_main() && speaks(it) && !is_foreign(it));
        let newest = candidates.max_by_key(|conversation| {
            let only_failed = conversation.open.is_empty()
                && conversation.observation.is_none()
                && conversation.outcome == Outcome::Failed;
            (conversation.directory().filter(holds_caller).map(str::len), !only_failed, conversation.updated)
        });
        newest.ok_or_else(|| match &self.tracker.last_unread {
            Some(cause) => Unavailable::new(
                format!(
                    "sidewire has seen no conversation: the last request went through but was not understood, because {cause}"
                ),
                "`sidewire log` shows it",
            ),
            None => Unavailable::new(
                "sidewire has seen no conversation here since the gateway started",
                "start an agent with `sidewire run AGENT`, send it a prompt, and ask again",
            ),
        })
    }
}
