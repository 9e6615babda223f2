//! `prices update`: the only time that sidewire fetches anything but what an agent asked for.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use axum::body::Body;
use http::Request;
use http::header::{LOCATION, USER_AGENT};
use serde_json::json;
use sidewire_api::display::{count, one_line};
use sidewire_api::{Egress, Home};
use sidewire_core::pricing;
use sidewire_gateway::catalogues::Table;
use sidewire_gateway::sink::ledger::{self, Query};
use sidewire_upstream::Pool;
use url::Url;

use crate::args::Format;
use crate::commands::report::unpriced_models;
use crate::output;

const CATALOGUE: &str =
    "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json";
const LARGEST: usize = 64 << 20;
const PATIENCE: Duration = Duration::from_secs(120);
const MOST_REDIRECTS: usize = 5;

pub async fn update(home: &Home, from: Option<&Path>, format: Format) -> anyhow::Result<()> {
    let from = from.unwrap_or(Path::new(CATALOGUE));
    let url =
        from.to_str().and_then(|text| Url::parse(text).ok()).filter(|url| url.scheme().starts_with("http"));
    let bytes = match url {
        Some(url) => tokio::time::timeout(PATIENCE, fetch(url))
            .await
            .unwrap_or_else(|_| bail!("it takes too long"))
            .with_context(|| {
                format!("cannot fetch {} (a saved copy works with --from FILE)", from.display())
            })?,
        None => read(from).with_context(|| format!("cannot read {}", from.display()))?,
    };
    let listings = (str::from_utf8(&bytes).map_err(|_| "it is not UTF-8 text".to_owned()))
        .and_then(pricing::read)
        .map_err(|cause| anyhow!("{} is no catalogue of prices: {cause}", from.display()))?;
    let models = listings.len() as u64;
    Table::Updated.write(home, &Table::Updated.read(home)?.merged(listings))?;

    let priced = crate::ledger::bring_up_to_date(home).await as u64;
    let unpriced = unpriced_models(&ledger::report(home, &Query::default())?);
    let mut out = io::stdout();
    if format.json {
        let unpriced = Vec::from_iter(unpriced.iter().map(|(model, _)| model));
        return Ok(output::json(
            &mut out,
            &json!({"models": models, "priced": priced, "unpriced_models": unpriced}),
        )?);
    }
    writeln!(
        out,
        "Models read: {}. Requests that have now got their cost: {}.",
        count(models),
        count(priced)
    )?;
    if !unpriced.is_empty() {
        let names = Vec::from_iter(unpriced.iter().take(10).map(|(model, _)| one_line(model))).join(", ");
        writeln!(
            out,
            "Still unpriced: {names}. Set their prices under [prices] in {}.",
            home.config_file().display()
        )?;
    }
    Ok(())
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(LARGEST as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= LARGEST, "it is larger than {} MiB", LARGEST >> 20);
    Ok(bytes)
}

/// Through this shell's proxy, and with its roots.
async fn fetch(mut url: Url) -> anyhow::Result<Vec<u8>> {
    let (pool, egress) = (Pool::default(), Egress::of_this_process());
    for _ in 0..=MOST_REDIRECTS {
        let request =
            Request::get(url.as_str()).header(USER_AGENT, concat!("sidewire/", env!("CARGO_PKG_VERSION")));
        let response = pool.send(&egress, request.body(Body::empty())?).await?;
        if let Some(location) =
            response.headers().get(LOCATION).filter(|_| response.status().is_redirection())
        {
            let next = url.join(location.to_str()?)?;
            ensure!(
                next.scheme() == "https" || next.scheme() == url.scheme(),
                "it leads to an unencrypted URL"
            );
            url = next;
            continue;
        }
        ensure!(response.status().is_success(), "the server answers {}", response.status());
        return Ok(axum::body::to_bytes(Body::new(response.into_body()), LARGEST).await?.into());
    }
    bail!("it redirects too often")
}
