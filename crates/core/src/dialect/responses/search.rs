//! Hosted search on Responses, and Alpha, the stateful protocol beside it. Their requests are the gateway's own, and
//! hold nothing of a conversation.

use bytes::Bytes;

use crate::dialect::Api;
use crate::dialect::reply::Reply;
use crate::wire::digest::Digest;
use crate::wire::json::{Json, Object};

/// The API of the requests that are made here.
pub const API: Api = Api::Responses;

const INSTRUCTIONS: &str = "Search the web for the user's query. Answer it briefly and from what you find, citing \
each source. Say so if the sources do not answer it.";
const ALPHA_OUTPUT_LIMIT: u64 = 2500;
/// The commands of Alpha that are passed on. Each is a list.
const COMMANDS: [&str; 6] = ["search_query", "image_query", "open", "find", "click", "screenshot"];

#[derive(Debug, Default)]
pub struct Query<'a> {
    pub text: &'a str,
    pub allowed_domains: &'a [String],
    pub blocked_domains: &'a [String],
    /// Country, region, city and time zone.
    pub location: [Option<&'a str>; 4],
    pub context_size: Option<&'a str>,
    pub images: bool,
    /// Of output tokens. With it, the model may search only once.
    pub limit: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    pub url: String,
    pub title: Option<String>,
    /// The answer refers to it. Others were only consulted.
    pub cited: bool,
}

fn strings<'a>(texts: impl IntoIterator<Item = &'a str>) -> Json {
    Json::array(&texts.into_iter().map(Json::string).collect::<Vec<_>>())
}

/// Adds the members that have a value, as the object `key`, if any has.
fn with_group(object: Object, key: &str, mut group: Object, members: &[(&str, Option<Json>)]) -> Object {
    let present: Vec<_> = members.iter().filter_map(|(name, value)| Some((name, value.clone()?))).collect();
    present.iter().for_each(|(name, value)| group.set(name, value.clone()));
    if present.is_empty() { object } else { object.with(key, group) }
}

/// Where searches go on a route with this URL.
pub(crate) fn url_under(base: &str) -> String {
    format!("{base}/{}", if base.ends_with("/v1") { "responses" } else { "v1/responses" })
}

pub fn request(route: &str, model: &str, query: &Query<'_>) -> Bytes {
    let list =
        |domains: &[String]| (!domains.is_empty()).then(|| strings(domains.iter().map(String::as_str)));
    let filters =
        [("allowed_domains", list(query.allowed_domains)), ("blocked_domains", list(query.blocked_domains))];
    let [country, region, city, timezone] = query.location.map(|part| part.map(Json::string));
    let place = [("country", country), ("region", region), ("city", city), ("timezone", timezone)];
    let tool = with_group(Object::typed("web_search"), "filters", Object::default(), &filters);
    let mut tool = with_group(tool, "user_location", Object::typed("approximate"), &place);
    query.context_size.into_iter().for_each(|size| tool.set("search_context_size", size));
    let mut include = vec!["web_search_call.action.sources"];
    if query.images {
        tool.set("search_content_types", strings(["text", "image"]));
        include.push("web_search_call.results");
    }
    let key = format!("sidewire-search-{}", Digest::of_parts([route, model]).hex(8));
    let mut body = Object::default()
        .with("model", model)
        .with("instructions", INSTRUCTIONS)
        .with("input", Json::array([&API.user_message(query.text)]))
        .with("tools", Json::array([&tool.into()]))
        .with("tool_choice", "required")
        .with("include", strings(include))
        .with("prompt_cache_key", key.as_str())
        .with("store", Json::FALSE)
        .with("stream", Json::TRUE);
    if let Some(limit) = query.limit {
        body = body.with("max_output_tokens", limit).with("max_tool_calls", 1);
    }
    Json::from(body).bytes().clone()
}

fn calls(reply: &Reply) -> impl Iterator<Item = Object> {
    reply.output().into_iter().map(|item| item.object()).filter(|item| item.is("type", "web_search_call"))
}

/// Whether the model used the tool at all. A relay may drop it, and the answer is then from memory.
pub fn has_searched(reply: &Reply) -> bool {
    calls(reply).next().is_some() || !sources(reply).is_empty()
}

/// The billable searches that have finished, for a reply that ended without usage.
pub fn searches(reply: &Reply) -> u64 {
    calls(reply).filter(is_billable_search).count() as u64
}

pub(super) fn is_billable_search(item: &Object) -> bool {
    item.is("type", "web_search_call") && item.object("action").is("type", "search")
}

/// Each page once, the cited ones first.
pub fn sources(reply: &Reply) -> Vec<Source> {
    let parts = reply.output().into_iter().flat_map(|item| item.object().elements("content"));
    let cited =
        parts.flat_map(|part| part.object().elements("annotations")).map(|note| (note.object(), true));
    let consulted = calls(reply).flat_map(|call| {
        let action = call.object("action");
        action.elements("sources").into_iter().map(|source| source.object()).chain([action])
    });
    distinct(cited.chain(consulted.map(|page| (page, false))).filter_map(|(page, cited)| {
        Some(Source { url: page.string("url")?, title: page.string("title"), cited })
    }))
}

pub fn images(reply: &Reply) -> Vec<Source> {
    distinct(calls(reply).flat_map(|call| call.elements("results")).filter_map(|result| {
        let result = result.object();
        Some(Source { url: result.string("image_url")?, title: result.string("caption"), cited: false })
    }))
}

/// Citations carry a tracking parameter that the list of consulted pages lacks.
fn distinct(all: impl Iterator<Item = Source>) -> Vec<Source> {
    let mut seen = std::collections::HashSet::new();
    let untracked = |source: Source| {
        let url = ["?utm_source=openai", "&utm_source=openai"]
            .iter()
            .find_map(|mark| source.url.strip_suffix(mark));
        Source { url: url.unwrap_or(&source.url).to_owned(), ..source }
    };
    let is_new = |source: &Source| {
        seen.insert(source.url.split('#').next().unwrap_or_default().trim_end_matches('/').to_owned())
    };
    all.map(untracked).filter(is_new).collect()
}

/// Alpha's path, given that of Responses.
pub(crate) fn alpha_path(responses: &str) -> String {
    format!("{}/alpha/search", responses.trim_end_matches('/').trim_end_matches("/responses"))
}

/// The provider keeps references under `id`, which is derived from the session so that it does not name it.
pub(crate) fn alpha_request(session: &str, model: &str, commands: &Json) -> Result<Bytes, String> {
    let given = commands.object();
    let known = |key: &Json, value: &Json| COMMANDS.iter().any(|name| key.is(name)) && value.is_array();
    if given.members().next().is_none() || !given.members().all(|(key, value)| known(key, value)) {
        return Err(format!("give one or more of {}, each as a list", COMMANDS.join(", ")));
    }
    let settings = Object::default()
        .with("allowed_callers", strings(["direct"]))
        .with("external_web_access", Json::TRUE);
    let body = Object::default()
        .with("id", format!("sidewire-{}", Digest::of_parts([session]).hex(12)).as_str())
        .with("model", model)
        .with("commands", commands.clone())
        .with("settings", settings)
        .with("max_output_tokens", ALPHA_OUTPUT_LIMIT);
    Ok(Json::from(body).bytes().clone())
}

pub(crate) fn alpha_output(body: &Bytes) -> Option<String> {
    Object::parse(body).ok()?.string("output")
}

/// The probe's next commands, given the outputs so far: a search, then opening its first result, then a search in
/// that page. `None` if the last output names no reference, since failures come as prose in a 200.
pub(crate) fn alpha_probe(last: Option<&str>, step: usize) -> Option<Json> {
    let one = |name, command: Object| Object::default().with(name, Json::array([&command.into()])).into();
    let Some(output) = last else {
        return Some(one("search_query", Object::default().with("q", "example.com")));
    };
    let is_reference = |word: &&str| {
        word.strip_prefix("turn").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let page = Object::default()
        .with("ref_id", output.split(|c: char| !c.is_ascii_alphanumeric()).find(is_reference)?);
    Some(if step == 1 { one("open", page) } else { one("find", page.with("pattern", "e")) })
}
