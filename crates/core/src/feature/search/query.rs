//! What a search asks for, as the provider takes it.

use sidewire_api::Search;

const LONGEST_QUERY: usize = 16_000;
const MOST_DOMAINS: usize = 100;

/// Brings what people and models write into the provider's form, or says what is wrong with it.
pub fn checked(mut wish: Search) -> Result<Search, String> {
    if wish.query.trim().is_empty() || wish.query.len() > LONGEST_QUERY {
        return Err(format!("a query has from 1 to {LONGEST_QUERY} bytes"));
    }
    for list in [&mut wish.allowed_domains, &mut wish.blocked_domains] {
        if list.len() > MOST_DOMAINS {
            return Err(format!("a list of domains has at most {MOST_DOMAINS}"));
        }
        for domain in list {
            let bare = domain
                .split_once("://")
                .map_or(domain.as_str(), |(_, rest)| rest)
                .trim()
                .trim_end_matches('/');
            let url = url::Url::parse(&format!("https://{bare}")).ok().filter(|url| url.path() == "/");
            let host = url.as_ref().and_then(|url| url.domain()).filter(|host| !host.contains('*'));
            *domain = host
                .ok_or_else(|| format!("{domain:?} is no domain; write it like \"example.com\""))?
                .to_owned();
        }
    }
    for part in
        [&mut wish.country, &mut wish.region, &mut wish.city, &mut wish.timezone, &mut wish.context_size]
    {
        *part = part.take().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
    }
    wish.country.iter_mut().for_each(|country| country.make_ascii_uppercase());
    wish.context_size.iter_mut().for_each(|size| size.make_ascii_lowercase());
    if wish
        .country
        .as_ref()
        .is_some_and(|code| code.len() != 2 || !code.bytes().all(|byte| byte.is_ascii_uppercase()))
    {
        return Err("a country is two letters, such as GB".into());
    }
    if !matches!(wish.context_size.as_deref(), None | Some("low" | "medium" | "high")) {
        return Err("the context size is low, medium or high".into());
    }
    Ok(wish)
}
