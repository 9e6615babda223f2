//! sidewire's terminal views. They are ordinary clients of the control API, and hold nothing that outlives them
//! but what the gateway holds too.
//!
//! A view borrows the [`Screen`], so one view can open another and get the screen back.

mod markdown;
mod panel;
mod screen;
mod top;
mod wrap;

use sidewire_api::{Ask, Client, Session};

pub use panel::Left;
use panel::Panel;
pub use screen::Screen;
pub use top::top;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("standard input and output must be a terminal")]
    NoTerminal,
    #[error("the terminal failed")]
    Terminal(#[from] std::io::Error),
    /// The terminal has been restored, and the program should now die of this signal.
    #[error("ended by the signal {0:?}")]
    Signal(sidewire_os::signal::Signal),
    #[error(transparent)]
    Gateway(#[from] sidewire_api::Error),
    #[error("the gateway does not answer")]
    Silent,
    #[error(transparent)]
    Fork(std::io::Error),
}

/// What only the program that knows the agents can do.
#[derive(Clone, Copy)]
pub struct Agents {
    /// The sessions that the user could mean.
    pub fitting: fn(&[Session]) -> Vec<Session>,
    pub with_name: fn(&Session) -> Session,
    /// Starts the agent's fork for the question with this ticket.
    pub fork: fn(&str) -> std::io::Result<()>,
}

/// Shows the aside panel until the user leaves it. `template` is as for [`Panel::open`].
pub async fn panel(client: Client, template: Ask, agents: Agents) -> Result<Left, Error> {
    let panel = Panel::open(client, template, agents).await?;
    panel.run(&mut Screen::enter()?).await
}
