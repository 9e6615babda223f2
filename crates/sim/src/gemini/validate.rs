//! The reasons for which Gemini refuses a request.

use super::{Site, is_gemini_3, signature};
use crate::fault::{Fault, refuse_if};
use crate::json::Json;
use crate::stage::Request;

const FIELDS: &str = "cachedContent contents generationConfig labels model modelArmorConfig safetySettings \
    serviceTier store systemInstruction toolConfig tools";
const DATA: &str = "codeExecutionResult executableCode fileData functionCall functionResponse inlineData text \
    thoughtSignature toolCall toolResponse";

pub(super) fn fields(request: &Json, site: Site) -> Result<(), Fault> {
    for (name, _) in request.fields() {
        let known =
            FIELDS.split(' ').any(|field| field == name) || (site == Site::CodeAssist && name == "sessionId");
        refuse_if(
            !known,
            format_args!("Invalid JSON payload received. Unknown name \"{name}\": Cannot find field."),
        )?;
    }
    Ok(())
}

fn having<'a>(content: &'a Json, field: &'a str) -> impl Iterator<Item = &'a Json> {
    content["parts"].items().iter().filter(move |part| part[field].is_set())
}

pub(super) fn contents(request: &Request) -> Result<(), Fault> {
    let contents = request.body["contents"].items();
    refuse_if(contents.is_empty(), "* GenerateContentRequest.contents: contents is not specified")?;
    let mut open = 0;
    for (index, content) in contents.iter().enumerate() {
        let (parts, path) =
            (content["parts"].items(), format!("* GenerateContentRequest.contents[{index}].parts"));
        refuse_if(!matches!(content.role(), "" | "user" | "model"), "Please use a valid role: user, model.")?;
        refuse_if(parts.is_empty(), format_args!("{path}: contents.parts must not be empty."))?;
        refuse_if(
            !parts.iter().all(|part| DATA.split(' ').any(|field| part[field].is_set())),
            format_args!("{path}: required oneof field 'data' must have one initialized field"),
        )?;
        let (calls, responses) =
            (having(content, "functionCall").count(), having(content, "functionResponse").count());
        if content.role() == "model" {
            open += calls;
            continue;
        }
        refuse_if(
            open == 0 && responses > 0,
            "Please ensure that function response turn comes immediately after a function call turn.",
        )?;
        answered(std::mem::take(&mut open), responses)?;
    }
    answered(open, 0)?;
    signatures(request, contents)
}

fn answered(calls: usize, responses: usize) -> Result<(), Fault> {
    refuse_if(
        calls != responses,
        "Please ensure that the number of function response parts is equal to the number of function call parts of \
         the function call turn.",
    )
}

/// Only the steps since the user's last text are checked. A client may keep a streamed step as several contents.
fn signatures(request: &Request, contents: &[Json]) -> Result<(), Fault> {
    let is_user_text = |content: &Json| content.role() != "model" && having(content, "text").next().is_some();
    let turn = &contents[contents.iter().rposition(is_user_text).unwrap_or(0)..];
    for step in turn.chunk_by(|a, b| a.role() == b.role()) {
        let parts = |field| step.iter().flat_map(move |content| having(content, field));
        if let Some(first) = parts("functionCall").next() {
            refuse_if(
                is_gemini_3(request.model()) && first["thoughtSignature"].str().is_empty(),
                format_args!(
                    "Function call is missing a thought_signature in functionCall parts: `{}`.",
                    first["functionCall"]["name"].str()
                ),
            )?;
        }
        let is_damaged = |part: &Json| !signature::is_valid(part["thoughtSignature"].str());
        refuse_if(
            request.options.verify_signatures && parts("thoughtSignature").any(is_damaged),
            "Corrupted thought signature.",
        )?;
    }
    Ok(())
}
