//! A simulated LLM provider with a real prefix cache.
//!
//! It speaks Anthropic Messages, OpenAI Responses, Chat Completions, Gemini and Bedrock's APIs. A request
//! is taken out of its service's wrapping, joined to the history that it continues, validated, rendered to
//! prompt blocks, answered by a model turn, billed against the cache, and encoded as events for the
//! transport. Only the turn can be scripted: usage always comes from the cache.
//!
//! The crate shares no code with the gateway, so that it can catch the gateway's mistakes.

mod alpha;
mod azure;
mod bedrock;
mod broken;
mod cache;
mod chat;
mod copilot;
mod credential;
mod deflate;
mod exchange;
mod fault;
mod framing;
mod gemini;
mod handles;
mod hosted;
mod json;
mod messages;
mod model;
mod options;
mod plan;
mod playback;
mod prompt;
mod provider;
mod quota;
mod responses;
mod route;
mod seal;
mod sigv4;
mod sim;
mod socket;
mod stage;
mod transport;
mod turn;

pub use exchange::{Exchange, Usage};
pub use options::{Alpha, Broken, Handles, Options};
pub use prompt::{Api, Prompt};
pub use quota::Subscription;
pub use sigv4::{AWS_ACCESS_KEY, AWS_SECRET_KEY, sign};
pub use sim::Sim;
pub use turn::{Gate, Hold, Turn};
