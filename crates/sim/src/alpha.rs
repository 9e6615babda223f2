//! The stateful search protocol. A reference is valid only under the id and account that were given it.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::fault::{Fault, refuse_if};
use crate::options::Alpha;
use crate::stage::Request;

/// The references of each account and id.
#[derive(Default)]
pub(crate) struct Browser(HashMap<(String, String), Vec<String>>);

impl Browser {
    pub fn run(&mut self, request: &Request) -> Result<Value, Fault> {
        let body = request.body;
        refuse_if(body["id"].str().is_empty(), "Missing required parameter: 'id'.")?;
        let known = self.0.entry((request.account.to_owned(), body["id"].str().to_owned())).or_default();
        let mut lines = Vec::new();
        for (name, list) in body["commands"].fields() {
            for command in list.items() {
                let (searches, target) = (name.ends_with("_query"), command["ref_id"].str());
                let is_valid = target.starts_with("https://") || known.iter().any(|seen| seen == target);
                if !searches && (request.options.alpha == Alpha::SearchOnly || !is_valid) {
                    lines.push(format!("Unable to {name} that reference."));
                    continue;
                }
                let reference = format!("turn{}{}0", known.len(), if searches { "search" } else { "view" });
                lines.push(format!("[{reference}]\nL0: A simulated page"));
                known.push(reference);
            }
        }
        Ok(json!({"output": lines.join("\n")}))
    }
}
