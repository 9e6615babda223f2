//! The arguments of `doctor`.

use clap::ValueEnum;
use sidewire_core::dialect;

use super::Format;

#[derive(clap::Args)]
pub struct Doctor {
    /// Instead, check what sidewire assumes of a provider, with your key; it says what that may cost, and asks
    #[arg(long)]
    pub live: bool,
    #[command(flatten)]
    pub format: Format,
    #[command(flatten)]
    pub options: Live,
}

#[derive(clap::Args)]
#[command(next_help_heading = "With --live")]
#[group(requires = "live")]
pub struct Live {
    /// A route's or a provider's name, or the base URL that your agent uses
    #[arg(long)]
    pub route: Option<String>,
    /// The model's name, as your agent sends it
    #[arg(long)]
    pub model: Option<String>,
    /// The API that your agent speaks [default: the usual one for the route and model]
    #[arg(long, ignore_case = true)]
    pub api: Option<Api>,
    /// The environment variable that holds the key [default: the provider's usual one, else it asks]
    #[arg(long, value_name = "NAME")]
    pub key_env: Option<String>,
    /// Agree to the cost without being asked
    #[arg(short, long)]
    pub yes: bool,
    /// Also run the check that leaves made-up text stored at the provider
    #[arg(long)]
    pub allow_storage: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Api {
    Messages,
    Responses,
    Chat,
    Gemini,
    Converse,
}

impl From<Api> for dialect::Api {
    fn from(api: Api) -> Self {
        match api {
            Api::Messages => Self::Messages,
            Api::Responses => Self::Responses,
            Api::Chat => Self::Chat,
            Api::Gemini => Self::Gemini,
            Api::Converse => Self::Converse,
        }
    }
}
