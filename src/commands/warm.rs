//! `warm`: switches keep-warm for one conversation.

use std::io::{self, Write};

use sidewire_api::display::{one_line, price};
use sidewire_api::{Client, Home};
use sidewire_core::settings::cap_in_dollars;

use crate::args::Warm;
use crate::output;
use crate::sessions::{self, Place};

pub async fn warm(home: &Home, args: Warm) -> anyhow::Result<()> {
    let client = Client::find(home)?;
    let found =
        sessions::candidates(&Place::here(), &client.sessions().await?, args.conversation.as_deref())?;
    let wish = sidewire_api::Warm {
        conversation: sessions::only(found)?.map(|session| session.conversation).or(args.conversation),
        directory: super::directory(),
        off: args.off,
        max_time_ms: args
            .max_time
            .map(|time| time.0.and_then(|time| time.as_millis().try_into().ok()).unwrap_or(u64::MAX)),
        // JSON would carry an amount that is not finite as none.
        max_usd: args.max_usd.map(cap_in_dollars).transpose().map_err(anyhow::Error::msg)?,
    };
    let conversation = client.warm(&wish).await?;
    let (mut out, account) = (io::stdout(), &conversation.account);
    if args.format.json {
        return Ok(output::json(&mut out, &conversation)?);
    }
    writeln!(
        out,
        "Keep-warm for {} is {}.",
        conversation.id,
        one_line(account.warm.as_deref().unwrap_or("off"))
    )?;
    Ok(writeln!(
        out,
        "Time left: {}. Estimated cost of going cold: {}.",
        account.time_left(),
        price(account.cold_usd, account.subscription.is_some())
    )?)
}
