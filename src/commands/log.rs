//! `log`: the ledger, which is read straight from its file and so needs no gateway.

use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;

use jiff::tz::TimeZone;
use sidewire_api::display::{count, dollars};
use sidewire_api::{Client, Home, Row, Usage};
use sidewire_gateway::sink::ledger::{self, Filter};

use crate::args::Log;
use crate::output::{self, cell};

/// A running gateway writes out what it has queued before it reports its status.
pub async fn flush(home: &Home) {
    if let Ok(client) = Client::find(home) {
        let _ = client.status().await;
    }
}

pub async fn log(home: &Home, args: Log) -> anyhow::Result<()> {
    flush(home).await;
    let filter = Filter { conversation_prefix: args.conversation, last: args.last, ..Filter::default() };
    let (mut out, zone) = (BufWriter::new(io::stdout().lock()), TimeZone::system());
    let (mut lines, mut written) = (Vec::new(), Ok(()));
    ledger::read(home, &filter, |row| {
        if args.format.json {
            written = output::json(&mut out, &row);
        } else {
            lines.push(line(row, &zone));
        }
        if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    written?;
    if !lines.is_empty() {
        let headings = [
            ">ID",
            "TIME",
            "CONVERSATION",
            "PURPOSE",
            "MODEL",
            ">INPUT",
            ">READ",
            ">WRITE",
            ">OUTPUT",
            ">COST",
            "STATUS",
        ];
        output::table(&mut out, headings, lines)?;
    } else if !args.format.json {
        output::note("The ledger has no such requests.");
    }
    Ok(out.flush()?)
}

fn line(row: Row, zone: &TimeZone) -> [String; 11] {
    let tokens = |kind: fn(Usage) -> u64| cell(row.usage.map(kind).map(count));
    let incomplete = (!row.complete).then(|| "incomplete".to_owned());
    let miss = row.miss.map(|miss| format!("miss: {}", miss.finding.cause));
    let status: Vec<String> =
        [Some(cell(row.status)), incomplete, row.error, miss].into_iter().flatten().collect();
    [
        row.id.to_string(),
        row.time.to_zoned_datetime(zone.clone()).strftime("%F %T").to_string(),
        cell(row.conversation),
        row.purpose,
        cell(row.model),
        tokens(|usage| usage.input),
        tokens(|usage| usage.cache_read),
        tokens(|usage| usage.cache_write),
        tokens(|usage| usage.output),
        cell(row.usage.map(|_| dollars(row.cost_usd))),
        status.join(" "),
    ]
}
