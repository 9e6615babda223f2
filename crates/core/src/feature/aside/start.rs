//! The fork for a first question: exact where the observation allows it, and else rebuilt from the host's request.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sidewire_api::{Ask, Discussion};

use super::{Thread, prompt};
use crate::conversation::{Context, HostRequest, Lookup, Selector, Snapshot, Unavailable, View};
use crate::dialect::request::Request;
use crate::fork::{self, Fork, Mismatch};
use crate::id::ConversationId;
use crate::settings::Settings;
use crate::wire::digest::sha256;

const NO_ROOT: &str = "only an agent that `sidewire run` started has a directory to read";

pub struct Start {
    pub ask: Ask,
    /// What the question follows up on, if it does.
    pub earlier: Discussion,
    pub settings: Arc<Settings>,
    /// The real path of a directory, if it exists.
    pub canonicalize: fn(&Path) -> Option<PathBuf>,
}

/// What the gateway has of the conversation that a question is about.
pub struct Observed {
    snapshot: Result<Snapshot, Unavailable>,
    /// Its newest turn's request, also if that cannot be forked.
    latest: Option<Context>,
}

impl Observed {
    /// An error is the conversation to look up again, once its reply has got far enough to be forked.
    pub fn of(view: View<'_>, selector: &Selector) -> Result<Self, ConversationId> {
        let conversation = view.select(selector).ok();
        let snapshot = match view.snapshot(selector) {
            Ok(Lookup::Waiting(id)) => return Err(id),
            Ok(Lookup::Ready(snapshot)) => Ok(*snapshot),
            Err(why) => Err(why),
        };
        let is_early =
            |it: &Snapshot| it.turn.reply.progress.end.is_none() && fork::needs_open_call(it.observed());
        match conversation {
            Some(conversation) if snapshot.as_ref().is_ok_and(is_early) => Err(conversation.id),
            _ => Ok(Self {
                snapshot,
                latest: conversation.and_then(|it| it.latest.as_ref()).map(Context::from),
            }),
        }
    }
}

/// Why a thread may be sent only if the user says yes.
pub struct Concern {
    /// It continues "This aside …".
    pub text: String,
    /// For a user who cannot be asked.
    pub remedy: &'static str,
}

impl Start {
    pub fn thread(
        &self,
        Observed { snapshot: observed, latest }: Observed,
        host: Option<HostRequest>,
    ) -> Result<(Thread, Option<Concern>), String> {
        let directory = self.root(host.as_ref(), observed.as_ref().ok());
        let thread = match host {
            None => {
                let thread =
                    observed.and_then(|it| self.exact(it, None, directory)).map_err(|why| why.to_string())?;
                thread.snapshot.may_reuse_credential(&self.settings).map(|()| thread)?
            }
            Some(host) => {
                let conversation = observed.as_ref().ok().and_then(|snapshot| snapshot.owner.conversation);
                // What is new in the host's request waits for the agent's next one, which passes the hooks.
                let gain = self.ask.unfiltered_by.is_none().then_some(&*host.0.request);
                match observed
                    .and_then(|it| self.exact(it.with_credential_of(&host)?, gain, directory.clone()))
                {
                    Ok(thread) => thread,
                    Err(why) => {
                        let snapshot =
                            Snapshot::of_host_request(host, conversation).in_cache_of(latest.as_ref());
                        self.rebuilt(snapshot, why.reason, directory)?
                    }
                }
            }
        };
        let concern = self.concern(&thread);
        Ok((thread, concern))
    }

    fn concern(&self, thread: &Thread) -> Option<Concern> {
        let skipped = self.ask.rebuilt_unfiltered_by.as_ref().or(self.ask.unfiltered_by.as_ref());
        if let Some((why, extensions)) = thread.rebuilt.as_ref().zip(skipped) {
            let text = format!(
                "has the session's history without the changes that {extensions} would make to a request, because {why}"
            );
            return Some(Concern { text, remedy: "send the agent a prompt and ask again" });
        }
        let tools = thread.disabled.as_ref().filter(|_| !self.ask.uncached)?;
        let text = format!(
            "pays for the whole conversation again, because the provider's own tools ({tools}) must be switched off and that loses the cache"
        );
        Some(Concern { text, remedy: "`sidewire ask --uncached` accepts that" })
    }

    fn exact(
        &self,
        snapshot: Snapshot,
        rendered: Option<&Request>,
        directory: Result<PathBuf, String>,
    ) -> Result<Thread, Unavailable> {
        let mut request = snapshot.whole_request()?;
        let disabled = request.disable_acting_tools();
        let (question, request) = (self.framed(&request, directory.is_ok()), Arc::new(request));
        let fork = match rendered {
            Some(rendered) => Fork::with_gain(request, &snapshot.turn.reply, rendered, &question),
            None => Fork::new(request, &snapshot.turn.reply, &question),
        };
        fork.body().map_err(|mismatch| match mismatch {
            Mismatch::Paused => {
                Unavailable::new(mismatch, "nothing was sent, so ask again once that has finished")
            }
            _ => Unavailable::new(mismatch, "the aside was not sent"),
        })?;
        Ok(Thread { disabled, opening: Some(question), ..unsent(snapshot, fork, directory) })
    }

    fn rebuilt(
        &self,
        snapshot: Snapshot,
        reason: String,
        directory: Result<PathBuf, String>,
    ) -> Result<Thread, String> {
        let mut request = snapshot.observed().clone();
        // No cache is expected, so none is lost.
        request.disable_acting_tools();
        let question = self.framed(&request, directory.is_ok());
        let fork =
            Fork::rebuilt(request, &question).ok_or("the agent's request does not end in the question")?;
        Ok(Thread { rebuilt: Some(reason), ..unsent(snapshot, fork, directory) })
    }

    fn framed(&self, request: &Request, has_directory: bool) -> String {
        let has_tools = has_directory && !request.forbids_tools();
        prompt::framed(
            &self.ask.question,
            &self.earlier,
            if has_tools { prompt::WITH_TOOLS } else { prompt::WITHOUT_TOOLS },
        )
    }

    /// Where the host or the launcher says that the agent works. What a prompt says never chooses it.
    fn root(&self, host: Option<&HostRequest>, observed: Option<&Snapshot>) -> Result<PathBuf, String> {
        let real = |path: &str| (self.canonicalize)(Path::new(path));
        let of_host = host.and_then(|host| Some(host.head().launch.as_ref()?.directory.as_str()));
        let directory = match (of_host, observed) {
            (None, Some(snapshot)) => snapshot.location.root(|a, b| real(a) == real(b)).map_err(|now| {
                format!(
                    "the agent has moved to {now}, which only its prompt says; start it there with `sidewire run` to let asides read"
                )
            })?,
            _ => of_host,
        };
        let is_fit =
            |path: &&str| Path::new(path).is_absolute() && real(path).is_some_and(|it| it.parent().is_some());
        Ok(directory.filter(is_fit).ok_or(NO_ROOT)?.into())
    }
}

fn unsent(snapshot: Snapshot, fork: Fork, directory: Result<PathBuf, String>) -> Thread {
    let forked = sha256(&snapshot.observed().to_bytes());
    Thread { snapshot, fork, rebuilt: None, disabled: None, directory, forked, opening: None, last: None }
}
