//! Prints the built-in table of prices, made of the catalogues in the files that it is given. Later ones win.

use std::error::Error;

use sidewire_core::endpoint::Provider;
use sidewire_core::pricing::{self, Catalogue};

fn main() -> Result<(), Box<dyn Error>> {
    let mut table = Catalogue::default();
    for file in std::env::args().skip(1) {
        let mut listings =
            pricing::read(&std::fs::read_to_string(&file)?).map_err(|cause| format!("{file}: {cause}"))?;
        listings.retain(|key, _| is_wanted(key));
        table = table.merged(listings);
    }
    print!("{}", table.text());
    Ok(())
}

fn is_wanted(key: &str) -> bool {
    // Claude's price on Bedrock mostly follows from its name. Copilot states its own, and no request shows the others.
    let is_needless = (key.contains("anthropic.") && !BEDROCKS_OWN.iter().any(|part| key.contains(part)))
        || ["copilot/", "commitment/", "invoke/", "azure/eu/", "azure/us", "azure/global"]
            .iter()
            .any(|part| key.contains(part));
    !is_needless
        && match key.split_once('/') {
            Some((provider, _)) => Provider::named(provider).is_some(),
            None => {
                BARE.iter().any(|start| key.starts_with(start))
                    || key
                        .split('.')
                        .rev()
                        .skip(1)
                        .any(|part| ON_BEDROCK.split(' ').any(|maker| maker == part))
            }
        }
}

/// Where Bedrock has a price of its own for Claude, or a model or a long context that Anthropic does not list.
const BEDROCKS_OWN: [&str; 7] = [
    "us-gov",
    "claude-3",
    "claude-opus-4-1",
    "claude-opus-4-2025",
    "claude-sonnet-4-2025",
    ".anthropic.claude-sonnet-4-5",
    "-preview",
];

/// The makers that stand before a dot in Bedrock's names.
const ON_BEDROCK: &str = "amazon anthropic deepseek google meta minimax mistral moonshot moonshotai nvidia openai qwen writer xai zai";

/// The starts of the names that are listed without a provider: Anthropic's, OpenAI's, DeepSeek's and Google's.
const BARE: [&str; 12] = [
    "chat-",
    "chatgpt-",
    "claude-",
    "codex-",
    "computer-use-",
    "daybreak-",
    "deepseek-",
    "gemini-",
    "gpt-",
    "o1",
    "o3",
    "o4",
];
