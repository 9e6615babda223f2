//! The built binary against the simulator and against scripted upstreams. A file for each scenario.

#[path = "../common/mod.rs"]
mod common;

mod aside;
mod aside_follow_ups;
mod aside_fork;
mod aside_hosted;
mod aside_input;
mod aside_loans;
mod aside_permissions;
mod aside_refusals;
mod aside_saved;
mod aside_send_back;
mod aside_sessions;
mod aside_timing;
mod aside_tools;
mod cases;
mod compaction;
mod continuation;
mod continuation_faults;
mod conversations;
mod deltas;
mod demo;
mod diff;
mod false_misses;
mod faults;
mod https;
mod launched;
mod lifecycle;
mod metrics;
mod misses;
mod openapi;
mod prices;
mod printing;
mod quota;
mod random_misses;
mod relay;
mod report;
mod routes;
mod safety;
mod search;
mod socket_relay;
mod steering;
mod survival;
mod telemetry;
mod warm;
