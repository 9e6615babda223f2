//! Where the gateway gets its settings.

use std::sync::Arc;

use sidewire_core::settings::Settings;

/// Where the gateway gets its settings. It asks before every request, so an edit applies at once.
pub trait Source: Send + Sync + 'static {
    fn current(&self) -> Arc<Settings>;

    /// Whether the settings are the defaults for want of a file.
    fn is_absent(&self) -> bool {
        false
    }

    /// Why the current settings are not the ones that the user last wrote.
    fn problem(&self) -> Option<String> {
        None
    }
}

impl Source for Arc<Settings> {
    fn current(&self) -> Arc<Settings> {
        self.clone()
    }
}
