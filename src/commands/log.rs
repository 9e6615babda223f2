//! `log`: the ledger, which is read straight from its file and so needs no gateway.

use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;

use jiff::tz::TimeZone;
use sidewire_api::display::{AT_API_PRICES, count, money};
use sidewire_api::{Home, Row, Usage};
use sidewire_gateway::sink::ledger::{self, Filter};

use crate::args::Log;
use crate::output::{self, Table, cell};

const HEADINGS: [&str; 11] = [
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
/// How many rows are held, to find the widths of their columns.
const ALIGNED: usize = 4096;

pub async fn log(home: &Home, args: Log) -> anyhow::Result<()> {
    crate::ledger::bring_up_to_date(home).await;
    let filter = Filter {
        conversation_prefix: crate::sessions::conversation(home, args.conversation).await,
        last: args.last,
        ..Filter::default()
    };
    let (mut out, zone) = (BufWriter::new(io::stdout().lock()), TimeZone::system());
    let (mut table, mut lines, mut written, mut is_empty) = (Table::new(&HEADINGS), Vec::new(), Ok(()), true);
    ledger::read(home, &filter, |row| {
        is_empty = false;
        if args.format.json {
            written = output::json(&mut out, &row);
        } else {
            lines.push(line(row, &zone));
            if lines.len() == ALIGNED {
                written = table.print(&mut out, lines.drain(..));
            }
        }
        if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    written?;
    if !lines.is_empty() {
        table.print(&mut out, lines)?;
    } else if is_empty && !args.format.json {
        output::note("The ledger has no such requests.");
    }
    Ok(out.flush()?)
}

fn line(row: Row, zone: &TimeZone) -> [String; 11] {
    let tokens = |kind: fn(Usage) -> u64| cell(row.usage.map(kind).map(count));
    let left_out = row.is_left_out();
    let cost =
        (left_out || row.cost_usd.is_some()).then(|| money(row.cost_usd.unwrap_or(0.0), left_out.into()));
    let incomplete = (!row.complete).then(|| "incomplete".to_owned());
    let miss = row.miss.map(|miss| format!("miss: {}", miss.finding.cause));
    let subscription =
        (row.subscription.is_some() && row.cost_usd.is_some()).then(|| format!("({AT_API_PRICES})"));
    let status: Vec<String> =
        [Some(cell(row.status)), incomplete, row.error, miss, subscription].into_iter().flatten().collect();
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
        cell(cost),
        status.join(" "),
    ]
}
