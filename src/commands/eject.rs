//! `eject`: turns checkpoints into history that needs no sidewire.

use anyhow::{Context, Result, ensure};
use sidewire_api::Home;
use sidewire_api::display::one_line;

use super::say;
use crate::args::Eject;
use crate::eject::find::Found;
use crate::install::shown;
use crate::{eject, output};

/// Enough to reach DSH's logs from its home.
const DEPTH: usize = 6;

pub async fn eject(home: &Home, args: Eject) -> Result<()> {
    let mut found = if args.all { everywhere(home).await } else { Found::default() };
    for path in &args.paths {
        let real =
            sidewire_os::file::real(path).with_context(|| format!("cannot read {}", path.display()))?;
        if real.is_dir() {
            found.add_folder(&real, DEPTH);
        } else {
            found.add_file(&real);
            ensure!(found.0.contains_key(&real), "{} is not a session log of Pi or DSH", path.display());
        }
    }
    let seen = found.0.len();
    if carry_out(home, found).await? == 0 {
        say(format!("No checkpoint in {seen} session(s) of Pi and DSH."));
    }
    Ok(())
}

/// Says nothing if there is nothing to eject.
pub async fn all(home: &Home) -> Result<()> {
    carry_out(home, everywhere(home).await).await.map(drop)
}

async fn everywhere(home: &Home) -> Found {
    Found::everywhere(home, &eject::attached(home).await)
}

/// Gives the number of sessions that were ejected.
async fn carry_out(home: &Home, found: Found) -> Result<usize> {
    let (mut ejected, mut skipped) = (0, 0);
    eject::eject(home, found, |file, outcome| match outcome {
        Ok(backup) => {
            ejected += 1;
            say(format!("Ejected {}\n  backup: {}", one_line(&shown(file)), one_line(&shown(&backup))));
        }
        Err(reason) => {
            skipped += 1;
            let reason = one_line(&format!("{reason:#}"));
            output::note(format_args!("Skipped {}\n  {reason}", one_line(&shown(file))));
        }
    })
    .await;
    ensure!(
        skipped == 0,
        "{skipped} session(s) were skipped, and may lose their earlier history without sidewire. Keep sidewire, and \
         open them with `sidewire run` for now; `sidewire eject --all` tries again"
    );
    Ok(ejected)
}
