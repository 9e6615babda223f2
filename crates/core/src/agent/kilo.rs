//! Kilo, which is built on OpenCode.

use super::opencode;
use super::profile::{Profile, Signs};

pub const PROFILE: Profile = Profile {
    signs: Signs { headers: &[], clients: &["kilo/"], are_imitated: false },
    session_header: None,
    ..opencode::PROFILE
};
