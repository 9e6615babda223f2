//! `diff`: whether one saved request body keeps the cached prefix of another. It needs no gateway.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use serde_json::json;
use sidewire_api::remedy_line;
use sidewire_core::agent::remedy::{Audience, remedy};
use sidewire_core::dialect::Api;
use sidewire_core::dialect::request::Request;
use sidewire_core::feature::miss::difference::{self, Section};
use sidewire_core::wire::json::{Json, Object};

use crate::args::Diff;
use crate::output;

const LARGEST: u64 = 128 << 20;
/// How many characters of bad JSON an error shows.
const QUOTED: usize = 12;

pub fn diff(args: &Diff) -> ExitCode {
    let outcome = requests(args).and_then(|[before, after]| {
        let finding = difference::compare(&before, &after);
        let is_kept = finding.as_ref().is_none_or(|finding| finding.section == Section::None);
        match print(after.api, finding, is_kept, args.format.json) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(is_kept),
        }
    });
    outcome
        .map(|is_kept| u8::from(!is_kept))
        .unwrap_or_else(|error| {
            output::note(format_args!("sidewire: {error:#}"));
            2
        })
        .into()
}

fn requests(args: &Diff) -> anyhow::Result<[Request; 2]> {
    let named = |path: &Path| format!("cannot use {}", path.display());
    let [before, after] = [&args.before, &args.after].map(|path| read(path).with_context(|| named(path)));
    let (before, after) = (before?, after?);
    let api = |body: &Json, other: &Json| Api::of_body(&body.object(), Api::of_body(&other.object(), None));
    let old = request(&before, api(&before, &after)).with_context(|| named(&args.before))?;
    let new =
        request(&after, Api::of_body(&after.object(), Some(old.api))).with_context(|| named(&args.after))?;
    ensure!(
        old.api == new.api,
        "the two bodies are for different APIs, {} and {}",
        old.api.name(),
        new.api.name()
    );
    Ok([old, new])
}

fn read(path: &Path) -> anyhow::Result<Json> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(LARGEST + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= LARGEST, "it is larger than {} MiB", LARGEST >> 20);
    let text = String::from_utf8(bytes).context("it is not UTF-8 text")?;
    let text = text.trim_start_matches('\u{feff}');
    ensure!(!text.trim().is_empty(), "it is empty");
    let body = text.to_owned().into();
    if let Err(error) = Object::parse(&body) {
        let line = text.as_bytes().iter().take(error.offset).filter(|&&byte| byte == b'\n').count() + 1;
        let rest = text[text.floor_char_boundary(error.offset)..].lines().next().unwrap_or_default();
        let found: String = rest.chars().take(QUOTED).collect();
        let found = if found.is_empty() { "its end".into() } else { format!("{found:?}") };
        bail!("it is not one JSON object: {error}, on line {line}, but found {found}");
    }
    Ok(Json::parse(body)?)
}

fn request(body: &Json, api: Option<Api>) -> anyhow::Result<Request> {
    let request = Request::parse(
        api.context("it is no request body: it has no `messages`, `input` or `contents`")?,
        body.bytes(),
        None,
    )?;
    ensure!(
        request.parent().is_none() && !request.uses_provider_conversation(),
        "it continues a history that the provider keeps; compare whole requests"
    );
    Ok(request)
}

fn print(api: Api, finding: Option<difference::Finding>, is_kept: bool, as_json: bool) -> io::Result<()> {
    let words = finding
        .as_ref()
        .map(|finding| (finding.cause.in_words(), remedy(finding.cause, Audience::default())));
    let (finding, excerpt) = finding.map(sidewire_core::feature::miss::shown).unzip();
    let (excerpt, mut out) = (excerpt.flatten(), io::stdout());
    if as_json {
        let finding = finding.as_ref();
        let shown = json!({
            "prefix_kept": is_kept,
            "api": api.name(),
            "section": finding.map_or("none", |finding| &finding.section),
            "index": finding.and_then(|finding| finding.index),
            "cause": finding.map(|finding| &finding.cause),
            "place": finding.and_then(|finding| finding.place.as_ref()),
            "excerpt": excerpt,
            "remedy": words.map(|(_, remedy)| remedy),
        });
        return output::json(&mut out, &shown);
    }
    let Some((finding, (explanation, remedy))) = finding.zip(words) else {
        return writeln!(out, "The prefix is kept.");
    };
    writeln!(
        out,
        "The prefix is {}.",
        if is_kept { "kept, but the request would still miss" } else { "not kept" }
    )?;
    output::inked(&[finding.lines(explanation, excerpt.as_ref()), vec![remedy_line(remedy)]].concat())
}
