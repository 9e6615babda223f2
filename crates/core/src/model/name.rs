//! The spellings of a model's name. Relays and clouds add prefixes and suffixes, and reorder its parts.

/// What relays and clouds put before a maker's name for a model.
const PREFIXES: [&str; 7] = ["anthropic", "azure", "google", "models", "openai", "x-ai", "xai"];
/// What Bedrock and Vertex charge over the list price for a region's endpoint, for newer models.
const REGIONAL: f64 = 1.1;

/// A name of Claude's, taken apart.
pub(crate) struct Claude<'a> {
    /// Such as `sonnet`.
    pub line: &'a str,
    pub version: (u32, u32),
    date: Option<&'a str>,
    /// On Bedrock, what stands before `anthropic.`.
    region: Option<&'a str>,
}

impl<'a> Claude<'a> {
    /// `name` is in lower case, and has no slash.
    pub fn of(name: &'a str) -> Option<Self> {
        let (region, name) = match name.split_once("anthropic.") {
            Some((region, name)) => (Some(region), name.rsplit_once("-v").map_or(name, |(name, _)| name)),
            None => (None, name),
        };
        let (mut line, mut numbers, mut date) = (None, Vec::new(), None);
        for part in name.strip_prefix("claude-")?.split(['-', '.', '@']) {
            match part.parse::<u32>() {
                Ok(20_000_000..30_000_000) if date.is_none() => date = Some(part),
                Ok(number @ ..100) if date.is_none() => numbers.push(number),
                Err(_) if line.is_none() => line = Some(part),
                _ => return None,
            }
        }
        let version = match numbers[..] {
            [major] => (major, 0),
            [major, minor] => (major, minor),
            _ => return None,
        };
        Some(Self { line: line?, version, date, region })
    }

    /// As Anthropic writes it.
    fn name(&self) -> String {
        let Self { line, version: (major, minor), .. } = self;
        let version = if *minor == 0 { major.to_string() } else { format!("{major}-{minor}") };
        let date = self.date.map(|date| format!("-{date}")).unwrap_or_default();
        if *major < 4 {
            format!("claude-{version}-{line}{date}")
        } else {
            format!("claude-{line}-{version}{date}")
        }
    }
}

/// The names under which a model may be listed, the most exact first, in lower case. None is another model's.
pub(crate) fn spellings(model: &str) -> Vec<String> {
    let given = model.trim().to_lowercase();
    // Claude Code's mark of a long context, and Vertex's of the newest version.
    let plain = given.trim_end_matches("[1m]").trim_end_matches("@default");
    let plain = plain.strip_prefix("arn:aws").and_then(|arn| Some(arn.rsplit_once('/')?.1)).unwrap_or(plain);
    let makers = [Some(plain), undated(plain)].map(|name| makers_name(name?));
    let names = [Some(&*given), Some(plain), undated(plain), makers[0].as_deref(), makers[1].as_deref()];
    let mut all = Vec::<String>::new();
    for name in names.into_iter().chain([makers[0].as_deref().and_then(undated)]).flatten() {
        if !all.iter().any(|known| known == name) {
            all.push(name.into());
        }
    }
    all
}

/// Whether two names are spellings of one model, or of its snapshots.
pub(crate) fn are_alike(a: &str, b: &str) -> bool {
    a == b || {
        let others = spellings(b);
        spellings(a).iter().any(|name| others.contains(name))
    }
}

/// What the host that spells a model like this multiplies its maker's prices by.
pub(crate) fn surcharge(model: &str) -> f64 {
    let model = model.to_lowercase();
    match Claude::of(model.rsplit('/').next().unwrap_or_default()) {
        Some(Claude { region: Some(region), version, .. }) if region != "global." && version >= (4, 5) => {
            REGIONAL
        }
        _ => 1.0,
    }
}

/// What Vertex multiplies a model's prices by at any endpoint but the global one.
pub(crate) fn regional_surcharge(model: &str) -> f64 {
    let model = model.to_lowercase();
    let gemini = model.strip_prefix("gemini-").filter(|rest| !rest.contains("preview"));
    let is_new = gemini.is_some_and(|rest| rest.starts_with(|major| ('3'..='9').contains(&major)))
        || Claude::of(&model).is_some_and(|claude| claude.version >= (4, 5));
    if is_new { REGIONAL } else { 1.0 }
}

/// Whether `name` is Bedrock's spelling of `model`.
pub(crate) fn is_bedrocks_for(name: &str, model: &str) -> bool {
    name.contains("anthropic.") && are_alike(name, model)
}

/// Only for models that nobody but their maker sets a price for. An open one costs what each host likes.
fn makers_name(model: &str) -> Option<String> {
    let mut parts = model.rsplit('/');
    let (name, prefix) = (parts.next()?, parts.next());
    let claude = Claude::of(name);
    let is_on_bedrock = claude.as_ref().is_some_and(|claude| claude.region.is_some());
    if !is_on_bedrock && prefix.is_some_and(|prefix| !PREFIXES.contains(&prefix)) {
        return None;
    }
    match name.as_bytes() {
        _ if claude.is_some() => claude.map(|claude| claude.name()),
        [b'g', b'p', b't', b'-', major @ b'4'..=b'9', b'-', minor @ b'1'..=b'9', rest @ ..]
            if rest.first().is_none_or(|next| *next == b'-') =>
        {
            Some(format!("gpt-{}.{}{}", char::from(*major), char::from(*minor), &name[7..]))
        }
        [b'g', b'p', b't', b'-', b'0'..=b'9', ..] | [b'o', b'1'..=b'9', ..] => Some(name.into()),
        _ if name.starts_with("gemini-") => Some(format!("gemini/{name}")),
        _ if name.starts_with("grok-") && prefix.is_some() => Some(format!("xai/{name}")),
        _ => None,
    }
}

fn undated(model: &str) -> Option<&str> {
    ["-20######", "@20######", "-20##-##-##"].into_iter().find_map(|shape| {
        let (name, suffix) = model.split_at_checked(model.len().checked_sub(shape.len())?)?;
        let fits =
            |(byte, wanted): (u8, u8)| if wanted == b'#' { byte.is_ascii_digit() } else { byte == wanted };
        suffix.bytes().zip(shape.bytes()).all(fits).then_some(name)
    })
}
