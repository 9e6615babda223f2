//! Runs the simulator on a loopback port and prints a line for each exchange.

use std::error::Error;
use std::time::Duration;

use sidewire_sim::{Exchange, Sim};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let port = std::env::args().nth(1).and_then(|port| port.parse().ok());
    let sim =
        Sim::start_on(port.ok_or("usage: serve PORT (0 picks a free one) [--subscription] [--sockets]")?)
            .await?;
    let has = |flag| std::env::args().any(|word| word == flag);
    sim.configure(|options| {
        (options.wall_clock, options.subscription) = (true, has("--subscription").then(Default::default));
        (options.websockets, options.deflate) = (has("--sockets"), true);
    });
    println!("simulated provider on {}", sim.url());
    let mut printed = 0;
    loop {
        let exchanges = sim.exchanges();
        exchanges[printed..].iter().for_each(print);
        printed = exchanges.len();
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

fn print(exchange: &Exchange) {
    let usage = exchange.usage.map(|usage| {
        format!(
            " input={} read={} write={} output={}",
            usage.input, usage.cache_read, usage.cache_write, usage.output
        )
    });
    let error = exchange.error.as_ref().map(|error| format!(" error={error:?}"));
    let Exchange { method, path, status, .. } = exchange;
    println!("{method} {path} {status}{}{}", usage.unwrap_or_default(), error.unwrap_or_default());
}
