//! The live view of all conversations. `view` turns keys into actions and draws; this module asks the gateway.

mod bars;
mod view;

use std::time::Duration;

use sidewire_api::{Activity, Ask, Client, Home, Quota};
use tokio::time::{MissedTickBehavior, interval, timeout};

use crate::panel::Panel;
use crate::{Agents, Error, Screen};
use view::{Action, View};

const REFRESH: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(2);

/// Runs until the user leaves. It outlives a gateway, and finds the next one.
pub async fn top(home: &Home, agents: Agents) -> Result<(), Error> {
    Client::find(home)?;
    let (mut screen, mut view, mut ticks) = (Screen::enter()?, View::default(), interval(REFRESH));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            _ = ticks.tick() => view.update(screen.during(activity(home)).await?),
            input = screen.input() => match view.handle(input?) {
                Some(Action::Leave) => return Ok(()),
                Some(Action::Aside(conversation)) => {
                    let template = Ask { conversation: Some(conversation), ..Ask::default() };
                    match screen.during(async { Panel::open(Client::find(home)?, template, agents).await }).await? {
                        Ok(panel) => drop(panel.run(&mut screen).await?),
                        Err(error) => view.update(Err(error)),
                    }
                }
                None => {}
            },
        }
        screen.draw(|frame| view.draw(frame))?;
    }
}

async fn activity(home: &Home) -> Result<(Vec<Activity>, Vec<Quota>), Error> {
    let client = Client::find(home)?;
    let both = async { Ok((client.activity().await?, client.quota().await.unwrap_or_default())) };
    timeout(PATIENCE, both).await.map_err(|_| Error::Silent)?
}
