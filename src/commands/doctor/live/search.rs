//! The check of hosted search. It searches as a plug-in does, under a limit that bounds the cost.

use anyhow::anyhow;
use sidewire_api::{Caller, Search, Searched};
use sidewire_core::agent::Purpose;

use super::agent::Agent;
use super::check::{Finding, Setback, Verdict};
use super::stage::{SEARCH_LIMIT, Stage};

const QUERY: &str = "What is the domain example.com reserved for?";

pub async fn search(stage: &Stage<'_>) -> Result<Finding, Setback> {
    let ticket = "search";
    Agent::new(stage, 0).hand_over(ticket).await?;
    let caller = Caller { loan: Some(ticket.into()), ..Caller::default() };
    let wish = Search { caller, query: QUERY.into(), context_size: Some("low".into()), ..Search::default() };
    let Searched { answer, sources, route, usage, error, .. } =
        stage.scratch.client.search(&wish).await?.next().await?.unwrap_or_default();
    if route.is_none() {
        return Err(anyhow!(error.unwrap_or_default()).into());
    }
    stage.searches.set(u64::from(error.is_none() || !sources.is_empty()));
    let cited = sources.iter().filter(|source| source.cited).count();
    let finding = match (stage.trouble(&stage.row(Purpose::Search, 1).await?), &error) {
        (Some(trouble), _) => Finding::new(Verdict::NotOffered, trouble.got),
        // A real answer may cite none of the pages that it consulted.
        (None, None) if !sources.is_empty() => {
            Finding::new(Verdict::Holds, format!("{} source(s), {cited} cited", sources.len()))
        }
        _ if usage.is_some_and(|usage| usage.output >= SEARCH_LIMIT) => {
            return Err(Setback::new("the model did not finish its answer"));
        }
        (None, None) => Finding::new(Verdict::Fails, "a search without a source"),
        _ if answer.trim().is_empty() => Finding::new(Verdict::Fails, "no answer"),
        // Nothing says that this server has the tool.
        _ if !stage.target.expectation().is_known => Finding::new(Verdict::NotOffered, "the tool is ignored"),
        _ => Finding::new(Verdict::Fails, "an answer without a search"),
    };
    stage.fair(finding.saying(error)).await
}
