//! What there is to know about an agent.

use http::HeaderMap;

use super::tools::{Parameter, Tool};
use super::{Purpose, header};
use crate::cause::Cause;
use crate::dialect::request::{Kind, Request};

pub struct Profile {
    pub signs: Signs,
    /// Its launch hands on no other program's requests, and so names it where only its SDK shows. The first directory
    /// that its prompt states is where it works.
    pub is_known_by_launch: bool,
    /// Holds its id for a conversation.
    pub session_header: Option<&'static str>,
    /// Tells apart the subagents that share that id.
    pub subagent_header: Option<&'static str>,
    /// For subagents that have an id of their own: holds that of the conversation that started them.
    pub parent_header: Option<&'static str>,
    /// For an agent whose headers do not tell its conversations apart. Every request is asked.
    pub thread: Option<fn(&HeaderMap, &Request) -> Thread>,
    /// For a request without sidewire's label. No text that a user can type into a prompt may decide it.
    pub purpose: fn(&HeaderMap, &Request) -> Purpose,
    /// Whether its headers show a run that nobody types into.
    pub is_batch: fn(&HeaderMap) -> bool,
    /// Its own name for the model of a request with these headers.
    pub model: fn(&HeaderMap, &Request, String) -> String,
    /// The account of the login that it has stored, if its requests name one.
    pub account: fn(&Request) -> Option<String>,

    pub directory_label: Option<DirectoryLabel>,
    /// For an agent that can leave the folder that it was started in.
    pub environment: Option<EnvironmentBlock>,
    /// The roots of the repositories that a turn works in.
    pub workspaces: fn(&HeaderMap, &Request) -> Vec<String>,
    pub instructions: Instructions,
    pub attribution: Option<Attribution>,

    /// Headers that hold for one request only.
    pub single_use_headers: &'static [&'static str],
    /// The starts of the names of the headers that tie a request to a conversation.
    pub conversation_headers: &'static [&'static str],
    /// The headers that it carries in the body on a socket, with their values.
    pub headers_in_body: fn(&Request) -> Vec<(String, String)>,

    /// Its names for the tools that an aside may use.
    pub tools: &'static [(&'static str, Tool)],
    /// Its names for the parameters that agents spell differently.
    pub parameters: &'static [(Parameter, &'static str)],

    /// Advice that only its users can follow.
    pub remedies: &'static [(&'static [Cause], &'static str)],
    /// Its own way to make it send its whole history again.
    pub resend_history: Option<&'static str>,
    /// Its plug-in shows misses, collects what is sent back, and can have the gateway compact.
    pub takes_launch_events: bool,
    /// Its plug-in puts an aside's reads to its permission hooks.
    pub judges_reads: bool,
    /// Its own process can answer an aside.
    pub forks: bool,
    /// That process would wait for leave to run a command, so it gets calls only to its own `tools`.
    pub fork_would_ask: bool,
    pub warms_itself: bool,
    /// Its output limit is all the room that the window has left, so a longer request cannot have the same.
    pub limit_fills_window: bool,
    /// It answers a refusal in these words by sending the request again in a form that suits its checkpoint.
    pub mended_refusal: Option<&'static str>,
}

impl Profile {
    /// An agent with nothing particular to it.
    pub const PLAIN: Self = Self {
        signs: Signs { headers: &[], clients: &[], are_imitated: false },
        is_known_by_launch: false,
        session_header: None,
        subagent_header: None,
        parent_header: None,
        thread: None,
        purpose: |_, _| Purpose::Main,
        is_batch: |_| false,
        model: |_, _, model| model,
        account: |_| None,
        directory_label: None,
        environment: None,
        workspaces: |_, _| Vec::new(),
        instructions: Instructions { files: &[], after_name: &[], after_content: &[] },
        attribution: None,
        single_use_headers: &[],
        conversation_headers: &[],
        headers_in_body: |_| Vec::new(),
        tools: &[],
        parameters: &[],
        remedies: &[],
        resend_history: None,
        takes_launch_events: false,
        judges_reads: false,
        forks: false,
        fork_would_ask: false,
        warms_itself: false,
        limit_fills_window: false,
        mended_refusal: None,
    };
}

/// Which conversation a request belongs to.
pub struct Thread {
    pub session: Option<String>,
    pub subagent: Option<String>,
    /// Other subagents may have the same name, so content decides among them.
    pub is_shared: bool,
}

impl Thread {
    /// For an agent whose subagents send its session's id, and none of their own.
    pub fn shared_by(session: Option<String>, is_subagent: bool) -> Self {
        Self { session, subagent: is_subagent.then(|| "subagent".into()), is_shared: is_subagent }
    }
}

/// Any one of these shows the agent.
pub struct Signs {
    pub headers: &'static [&'static str],
    /// The starts of the names that it gives itself.
    pub clients: &'static [&'static str],
    /// Other agents send them too, through its library or under its login, so they count last.
    pub are_imitated: bool,
}

impl Signs {
    pub fn are_in(&self, headers: &HeaderMap) -> bool {
        let mut names = ["user-agent", "originator"].into_iter().filter_map(|name| header(headers, name));
        self.headers.iter().any(|name| headers.contains_key(*name))
            || names.any(|name| self.clients.iter().any(|start| name.starts_with(start)))
    }
}

/// What stands before the working directory, near the start of a prompt.
pub struct DirectoryLabel {
    pub text: &'static str,
    pub kind: Kind,
    /// The label counts only in an item that holds this too.
    pub beside: Option<&'static str>,
}

impl DirectoryLabel {
    pub const fn in_system(text: &'static str) -> Option<Self> {
        Some(Self { text, kind: Kind::System, beside: None })
    }
}

/// A text in the history that says where the agent is now. Its parts are as they stand in JSON.
pub struct EnvironmentBlock {
    pub kind: Kind,
    /// With the quote that opens the text.
    pub opening: &'static str,
    pub label: &'static str,
    pub closing: &'static str,
    /// The path, given what follows the label.
    pub path: fn(String) -> String,
}

/// How it puts a project's instruction files into its prompt.
pub struct Instructions {
    /// Those that only it reads.
    pub files: &'static [&'static str],
    /// What follows a file's name in a heading.
    pub after_name: &'static [&'static str],
    pub after_content: &'static [&'static str],
}

/// A line that opens the system prompt, and has a new value in each request.
pub struct Attribution {
    pub name: &'static str,
    /// Its values that hold for one request. Only the agent can make them, so they are never made here.
    pub single_use: &'static [&'static str],
    /// For a provider that takes the line as part of the prompt.
    pub remedy: &'static str,
}
