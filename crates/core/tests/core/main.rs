//! The core's decisions, on invented requests and replies.

mod agents;
mod cacheable;
mod chains;
mod chat_replies;
mod checkpoints;
mod chunking;
mod clouds;
mod converse;
mod deltas;
mod digests;
mod excerpts;
mod footprints;
mod forks;
mod gemini;
mod host_request_forks;
mod hosted;
mod incremental;
mod markers;
mod messages_replies;
mod more_agents;
mod quota_shares;
mod refreshes;
mod responses_replies;
mod typed_text;
mod usage;
mod wire;
