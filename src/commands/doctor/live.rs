//! `doctor --live`: checks what sidewire assumes of a provider, with the user's key and made-up text.
//!
//! A scripted agent talks through a gateway of its own, so the checks run the code that real agents meet. All that is
//! kept of a run is which features have failed.

mod agent;
mod body;
mod cache;
mod check;
mod context;
mod cost;
mod key;
mod record;
mod report;
mod run;
mod scene;
mod search;
mod stage;
mod target;

use std::io;

use anyhow::{Result, bail, ensure};
use sidewire_api::{Home, failed_checks};
use sidewire_os::signal::{Signal, Signals};

use self::check::Verdict;
use self::cost::Budget;
use self::key::Key;
use self::run::Run;
use self::scene::Scene;
use self::target::Target;
use crate::args::{Format, Live};
use crate::input::Keyboard;
use crate::output;

pub async fn live(home: &Home, args: Live, format: Format) -> Result<()> {
    let target = Target::of(home, &args)?;
    // Nothing is spent on a result that could not be kept.
    failed_checks::load(home)?;
    // A signal ends the program only once the terminal echoes again, and no temporary home is left.
    let mut signals = Signals::catch(&[Signal::Interrupt, Signal::Terminate, Signal::HangUp])?;
    let agreed = tokio::select! {
        agreed = agree(&target, &args) => Ok(agreed?),
        signal = signals.next() => Err(signal),
    };
    let (key, budget, may_store) = match agreed {
        Ok(agreed) => agreed,
        Err(signal) => return Ok(signal.die()?),
    };
    let mut run = Run::new(target, key, budget, may_store);
    run.all(&mut signals).await;
    let recorded = record::keep(home, &run);
    let printed =
        if format.json { output::json(&mut io::stdout(), &report::json(&run)) } else { report::print(&run) };
    report::notes(&run, recorded.as_deref().unwrap_or_default(), format);
    if let Some(signal) = run.interruption {
        signal.die()?;
    }
    recorded?;
    // The verdict comes first, so that a closed pipe does not turn it into success.
    if let Some(cause) = &run.stopped {
        bail!("the checks stopped: {}", cause.in_full());
    }
    let failed = run.count(Verdict::Fails);
    ensure!(failed == 0, "{failed} check(s) failed");
    ensure!(run.count(Verdict::Holds) > 0, "nothing could be checked");
    Ok(printed?)
}

/// Gives the key, what may be spent, and whether text may be stored at the provider.
async fn agree(target: &Target, args: &Live) -> Result<(Key, Budget, bool)> {
    let mut keyboard = Keyboard::find();
    let is_asked = !args.yes && !args.allow_storage && Scene::Stored.obstacle(target).is_none();
    let budget = Budget::of(target, args.allow_storage || is_asked);
    let known = Key::find(target, args.key_env.as_deref())?;
    report::plan(target, &budget, known.as_ref());
    ensure!(
        args.yes || keyboard.is_some(),
        "nothing was sent; to agree to this without a terminal, add --yes"
    );
    let key = match known {
        Some(key) => key,
        None => Key::ask(target, keyboard.as_mut()).await?,
    };
    let mut may_store = args.allow_storage;
    if let Some(keyboard) = keyboard.as_mut().filter(|_| !args.yes) {
        output::note("Run the checks? [y/N]");
        ensure!(keyboard.says_yes().await?, "nothing was sent");
        if is_asked {
            report::say(
                "Continuation with provider storage leaves a few made-up messages with the provider, at OpenAI for 30 \
                 days or more. Check that too? [y/N]",
            );
            may_store = keyboard.says_yes().await?;
        }
    }
    Ok((key, budget, may_store))
}
