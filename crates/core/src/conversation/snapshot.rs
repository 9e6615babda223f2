//! What a request that sidewire starts takes from a conversation: its last turn, its headers and a credential.

use std::sync::Arc;

use bytes::Bytes;

use super::{CacheEntry, Context, Conversation, Location, Transcript, Turn};
use crate::agent::credential::Credential;
use crate::agent::remedy::resend_history;
use crate::agent::{Agent, Purpose, location, side};
use crate::call::Call;
use crate::dialect::caching;
use crate::dialect::request::Request;
use crate::head::Head;
use crate::id::{ConversationId, ExchangeId, SessionId};
use crate::record::Owner;
use crate::settings::Settings;
use crate::wire::decode::Decoder;

const SIGNED: &str =
    "this conversation's requests are signed for AWS, so only the agent's own process can make another";

/// A request that a plug-in made through its host's client, and that was kept instead of relayed. It has credentials
/// that the host has just resolved, and a history in the host's form.
pub struct HostRequest(pub(crate) Context);

impl HostRequest {
    pub fn read(head: Head, body: Bytes) -> Result<Self, String> {
        let api = head.api.ok_or("its API is none that sidewire knows")?;
        let body = Decoder::of(&head.headers).and_then(|mut decoder| decoder.push(body));
        let body = body.map_err(|error| error.to_string())?;
        let request = Request::parse(api, &body, None).map_err(|error| error.to_string())?;
        let request = request.sent_to(head.url.path());
        let transcript =
            Transcript::new(ExchangeId::default(), Arc::new(head), request, [body.len(), 0], None);
        Ok(Self(Context::from(&transcript)))
    }

    /// For its credential to be used for other requests.
    pub fn lent(self) -> Result<Self, String> {
        if self.head().is_signed() { Err(SIGNED.into()) } else { Ok(self) }
    }

    pub fn head(&self) -> &Head {
        &self.0.head
    }

    pub fn request(&self) -> &Arc<Request> {
        &self.0.request
    }
}

#[derive(Clone)]
pub struct Snapshot {
    /// It has no conversation if it is a host's request from a session that has not been observed.
    pub(crate) owner: Owner,
    /// Empty for a host's request, whose launch says where it works.
    pub(crate) location: Location,
    /// Its reply may be unfinished.
    pub(crate) turn: Turn,
    pub(crate) credential: Credential,
}

/// Why there is nothing to build on.
#[derive(Debug, thiserror::Error)]
#[error("{reason}; {remedy}")]
pub struct Unavailable {
    pub(crate) reason: String,
    remedy: &'static str,
}

impl Unavailable {
    pub fn new(reason: impl ToString, remedy: &'static str) -> Self {
        Self { reason: reason.to_string(), remedy }
    }
}

impl Snapshot {
    /// With the turn's credential.
    pub(crate) fn of(conversation: &Conversation, turn: Turn) -> Self {
        let credential = turn.context.head.credential();
        Self { owner: conversation.owner(), location: conversation.location.clone(), turn, credential }
    }

    /// The request that wrote the conversation's cache entry, with no reply.
    pub(crate) fn of_cache_entry(conversation: &Conversation, entry: &CacheEntry) -> Self {
        Self::of(conversation, Turn::without_reply(entry.exchange, entry.context.clone()))
    }

    /// With no reply.
    pub(crate) fn of_host_request(
        HostRequest(context): HostRequest,
        conversation: Option<ConversationId>,
    ) -> Self {
        let Owner { agent, directory, .. } = Owner::of(&context.head);
        let directory = directory.or_else(|| location::directory(&context.request));
        let session = context.head.session().map(|SessionId(session)| session);
        Self {
            owner: Owner { conversation, session, agent, directory },
            location: Location::default(),
            credential: context.head.credential(),
            turn: Turn::without_reply(ExchangeId::default(), context),
        }
    }

    /// With the credential of `fresh`, if that came for the same endpoint.
    pub(crate) fn with_credential_of(mut self, fresh: &HostRequest) -> Result<Self, Unavailable> {
        if self.observed_head().endpoint() != fresh.head().endpoint() {
            return Err(Unavailable::new("the model's endpoint has changed", "send the agent a prompt"));
        }
        self.credential = fresh.head().credential();
        Ok(self)
    }

    /// With the cache key and session headers of `session`'s own requests. A host gives its request an id of its own,
    /// to keep it off the session's socket.
    pub(crate) fn in_cache_of(mut self, latest: Option<&Context>) -> Self {
        let Some(SessionId(session)) = self.session() else { return self };
        let context = &mut self.turn.context;
        caching::share_cache(Arc::make_mut(&mut context.request), latest.map(|it| &*it.request), &session);
        let headers = &mut Arc::make_mut(&mut context.head).headers;
        side::share_session(headers, latest.map(|it| &it.head.headers), &session);
        self
    }

    /// For a request that sidewire starts without the host.
    pub(crate) fn may_reuse_credential(&self, settings: &Settings) -> Result<(), String> {
        let head = self.head();
        let route = &head.route;
        if head.is_signed() {
            return Err(SIGNED.into());
        }
        if head.needs_login_consent(settings) {
            return Err(format!(
                "this conversation uses a subscription login, and the provider's terms may restrict its use by other programs; to allow it, put `reuse_login = true` under [routes.{route}] in config.toml"
            ));
        }
        Ok(())
    }

    pub(crate) fn agent(&self) -> Option<Agent> {
        Agent::named(self.owner.agent.as_deref()?)
    }

    /// Some agents name it only in the body.
    pub(crate) fn session(&self) -> Option<SessionId> {
        self.observed_head().session().or_else(|| self.owner.session.clone().map(SessionId))
    }

    pub(crate) fn observed(&self) -> &Request {
        &self.turn.context.request
    }

    pub(crate) fn observed_head(&self) -> &Head {
        &self.turn.context.head
    }

    /// The observed request, without what holds for the agent's request only.
    pub(crate) fn whole_request(&self) -> Result<Request, Unavailable> {
        let request = self.observed();
        let remedy = match (request.uses_provider_conversation(), request.parent()) {
            (false, None) => return Ok(self.with_room(side::request(request.clone()))),
            (false, Some(_)) => resend_history(self.agent()),
            (true, _) => "only the provider has that history, so ask in the agent itself",
        };
        Err(Unavailable::new(
            "cannot fork this conversation: the agent sent only what was new, continuing a history that the gateway has not seen",
            remedy,
        ))
    }

    fn with_room(&self, mut request: Request) -> Request {
        if let Some(limit) =
            request.output_limit().filter(|_| self.agent().is_some_and(Agent::limit_fills_window))
        {
            request.set_output_limit(limit.div_ceil(2));
        }
        request
    }

    /// The observed URL and headers, with the newest credential.
    pub(crate) fn head(&self) -> Head {
        let mut head = self.observed_head().clone();
        self.credential.apply(&mut head.url, &mut head.headers);
        Head { headers: side::headers(head.headers, self.observed()), ..head }
    }

    /// Sends `body` as the observed request was sent, and charges it to the conversation.
    pub(crate) fn call(&self, purpose: Purpose, body: Bytes) -> Call {
        let (api, model) = (self.observed().api, self.observed().model());
        Call {
            head: self.head(),
            body,
            socket: None,
            api,
            purpose,
            model,
            owner: self.owner.clone(),
            keeps_body: false,
        }
    }
}
