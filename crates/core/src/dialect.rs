//! The provider APIs. Their field names and wordings belong in this module's children.
//!
//! Each API is a folder that implements [`Dialect`], and a line in the list below. What several APIs share is in
//! `common` and `openai`, and what a cloud puts around them in `bedrock` and `google`.
//! The other children know no API.

mod chat;
mod converse;
mod gemini;
mod messages;
pub mod responses;

pub(crate) mod allowance;
mod bedrock;
mod common;
mod google;
mod openai;

pub(crate) mod caching;
pub(crate) mod compacting;
pub(crate) mod content;
pub mod continuation;
mod delta;
pub(crate) mod edits;
mod failure;
pub(crate) mod fields;
mod growing;
mod layout;
pub(crate) mod markers;
pub mod reply;
pub mod request;
pub mod socket;

use strum::{IntoStaticStr, VariantArray};

use self::caching::Caching;
use self::compacting::Compaction;
use self::content::Content;
use self::continuation::Continuation;
use self::delta::Deltas;
use self::edits::Edits;
use self::failure::Wordings;
use self::fields::Fields;
use self::markers::Markers;
use self::reply::{Draft, Failure, Reply};
use self::request::{Likeness, Requests};
use self::socket::Sockets;
use crate::wire::json::{Json, Object};

macro_rules! apis {
    ($($api:ident => $dialect:path,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, IntoStaticStr, VariantArray)]
        #[strum(serialize_all = "lowercase")]
        pub enum Api {
            $($api,)*
        }

        impl Api {
            pub(crate) fn dialect(self) -> &'static dyn Dialect {
                match self {
                    $(Self::$api => &$dialect,)*
                }
            }
        }
    };
}

apis! {
    Messages => messages::Messages,
    Responses => responses::Responses,
    Chat => chat::Chat,
    Converse => converse::Converse,
    Gemini => gemini::Gemini,
}

/// All that sidewire knows of one API. The methods with a default are abilities that an API may lack.
pub(crate) trait Dialect: Requests + Edits + Caching + Sync {
    /// Whether a request to `path`, which ends in no slash, makes a model answer.
    fn serves(&self, path: &str) -> bool;

    /// As [`serves`](Self::serves), on a host that may be no provider at all.
    fn serves_anywhere(&self, path: &str) -> bool {
        self.serves(path)
    }

    /// The model that `path` names, on a host that takes none in the body.
    fn model_in(&self, _path: &str) -> Option<String> {
        None
    }

    /// Whether a request to `path` carries a prompt only to have it counted.
    fn counts_tokens(&self, _path: &str) -> bool {
        false
    }

    /// Whether `path` is another endpoint with its errors. Only an API with an error shape of its own needs to say.
    fn also_serves(&self, _path: &str) -> bool {
        false
    }

    fn conventions(&self) -> &'static Conventions;

    /// An empty reply.
    fn draft(&self) -> Box<dyn Draft>;

    fn wordings(&self) -> &'static Wordings;

    fn error_body(&self, status: u16, code: &str, message: &str) -> Json;

    fn deltas(&self) -> Option<&'static dyn Deltas> {
        None
    }

    fn continuation(&self) -> Option<&'static dyn Continuation> {
        None
    }

    fn compaction(&self) -> Option<&'static dyn Compaction> {
        None
    }

    fn sockets(&self) -> Option<&'static dyn Sockets> {
        None
    }

    /// The billable searches in a reply that ended without usage.
    fn finished_searches(&self, _reply: &Reply) -> u64 {
        0
    }
}

/// How an API spells things, which it may have in common with others.
pub(crate) struct Conventions {
    pub fields: &'static dyn Fields,
    pub content: &'static dyn Content,
    pub markers: Option<&'static dyn Markers>,
    /// Finds the error in a body or an event.
    pub failure: fn(&Object) -> Option<Failure>,
}

impl Api {
    /// Most clients understand its errors.
    const USUAL: Self = Self::Chat;

    fn all() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied()
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The API that a request to `path` speaks, if it makes a model answer.
    pub fn of_path(path: &str) -> Option<Self> {
        Self::all().find(|api| api.dialect().serves(path.trim_end_matches('/')))
    }

    /// Whether `path` makes a model answer, on a host that may be no provider at all.
    pub fn is_known_anywhere(path: &str) -> bool {
        Self::all().any(|api| api.dialect().serves_anywhere(path))
    }

    /// Whether a request to `path` carries a prompt only to have it counted.
    pub fn counts_tokens(path: &str) -> bool {
        Self::all().any(|api| api.dialect().counts_tokens(path))
    }

    /// The API of a saved request, which comes without a path. `None` unless the body has a history. Plain text suits
    /// several APIs, and is then read as `hint`.
    pub fn of_body(body: &Object, hint: Option<Self>) -> Option<Self> {
        let fitting = Self::all().filter_map(|api| {
            let likeness = api.dialect().likeness(body)?;
            Some((if hint == Some(api) { likeness.max(Likeness::Hinted) } else { likeness }, api))
        });
        fitting.max_by_key(|&(likeness, _)| likeness).map(|(_, api)| api)
    }

    /// The API whose error shape a refusal on `path` takes.
    pub fn for_errors(path: &str) -> Self {
        let related = Self::all().find(|api| api.dialect().also_serves(path));
        related.or_else(|| Self::of_path(path)).unwrap_or(Self::USUAL)
    }

    /// Whether `path` is an endpoint that only compacts.
    pub fn compacts(path: &str) -> bool {
        Self::all().filter_map(|api| api.dialect().compaction()).any(|native| native.is_standalone(path))
    }

    /// Whether requests may also come over a WebSocket.
    pub fn has_sockets(self) -> bool {
        self.dialect().sockets().is_some()
    }

    /// Whether the gateway can send deltas by handle.
    pub fn continues(self) -> bool {
        self.dialect().continuation().is_some()
    }

    /// An error of the gateway's own, in the shape that this API's clients expect.
    pub fn error_body(self, status: u16, code: &str, message: &str) -> Json {
        self.dialect().error_body(status, code, message)
    }

    pub(crate) fn conventions(self) -> &'static Conventions {
        self.dialect().conventions()
    }

    pub(crate) fn user_message(self, text: &str) -> Json {
        self.dialect().user_message(text)
    }
}
