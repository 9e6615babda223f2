//! Claude on Vertex and on Bedrock's InvokeModel, which take the model in the path and refuse it in the body.

use crate::dialect::{bedrock, google};

const VERTEX: &str = "/publishers/anthropic/models/";
/// Stands in the place of a model.
const COUNTER: &str = "count-tokens";

fn on_vertex(path: &str) -> Option<String> {
    path.contains(VERTEX).then(|| google::resource(path, &["rawPredict", "streamRawPredict"]))?
}

/// Other makers' models take other bodies there. A customer's profile does not say whose it stands for.
fn on_bedrock(path: &str) -> Option<String> {
    let is_opaque = |id: &str| !id.rsplit('/').next().is_some_and(|name| name.contains('.'));
    bedrock::model(path, &bedrock::INVOKE).filter(|id| id.contains("claude") || is_opaque(id))
}

pub fn model(path: &str) -> Option<String> {
    on_vertex(path).filter(|model| model != COUNTER).or_else(|| on_bedrock(path))
}

pub fn counts_tokens(path: &str) -> bool {
    on_vertex(path).is_some_and(|model| model == COUNTER)
}
