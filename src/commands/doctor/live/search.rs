//! The check of hosted search: sidewire's own request, with limits that bound its cost.

use serde_json::Value;
use sidewire_core::dialect::responses::search::{self, Query};

use super::agent::Agent;
use super::check::{Finding, Setback, Verdict};
use super::stage::Stage;

/// Room for a reasoning model to read the results and still answer.
pub const LIMIT: u64 = 4096;
const QUERY: &str = "What is the domain example.com reserved for?";

pub async fn search(stage: &Stage<'_>) -> Result<Finding, Setback> {
    let target = stage.target;
    let query = Query { text: QUERY, context_size: Some("low"), ..Query::default() };
    let mut body: Value = serde_json::from_slice(&search::request(&target.route, &target.model, &query))?;
    (body["max_output_tokens"], body["max_tool_calls"]) = (LIMIT.into(), 1.into());
    let reply = match Agent::new(stage, 0).send(&body).await {
        Err(Setback { got, said, is_refusal: true, .. }) => {
            return stage.fair(Finding::new(Verdict::NotOffered, got).saying(said)).await;
        }
        reply => reply?,
    };
    let searches =
        reply.progress.usage.as_ref().map_or_else(|| search::searches(&reply), |usage| usage.searches);
    stage.searches.set(searches);
    let sources = search::sources(&reply);
    let cited = sources.iter().filter(|source| source.cited).count();
    match (search::has_searched(&reply), cited) {
        // Nothing says that this server has the tool.
        (false, _) if !target.expectation().is_known => {
            Ok(Finding::new(Verdict::NotOffered, "the tool is ignored"))
        }
        (_, 0) if reply.cut().is_some() => Err(Setback::new("the model did not finish its answer")),
        (false, _) => Ok(Finding::new(Verdict::Fails, "an answer without a search")),
        (true, _) => Ok(Finding::holds_if(cited > 0, format!("{} source(s), {cited} cited", sources.len()))),
    }
}
