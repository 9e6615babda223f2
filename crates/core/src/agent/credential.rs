//! What in a request says whose account pays for it: some headers, or a key in the URL's query.

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use url::Url;

use crate::endpoint::{ACCOUNT_HEADERS, KEY_PARAMETER, SIGNATURE, TEMPORARY};
use crate::wire::digest::Digest;

const COOKIE: &str = "cookie";
/// The temporary keys of one AWS account begin alike for this long, and each process gets its own.
const TEMPORARY_KEY_STEM: usize = 12;

fn names() -> impl Iterator<Item = &'static str> {
    ACCOUNT_HEADERS.into_iter().chain([COOKIE])
}

/// Held in memory only, and so has no `Debug`.
#[derive(Clone, Default)]
pub struct Credential {
    headers: HeaderMap,
    /// The whole parameter, as it stands in the query.
    key: Option<String>,
}

impl Credential {
    pub fn of(url: &Url, headers: &HeaderMap) -> Self {
        let mut held = HeaderMap::new();
        for (name, value) in headers.iter().filter(|(name, _)| names().any(|known| known == name.as_str())) {
            let mut value = value.clone();
            value.set_sensitive(true);
            held.append(name, value);
        }
        Self { headers: held, key: parameters(url).find(|it| is_key(it)).map(str::to_owned) }
    }

    /// Equal for requests on one account. A refreshed token counts as another account, and a cookie does not.
    pub fn account(&self) -> Digest {
        if let Some(key) = access_key(&self.headers) {
            return Digest::of_parts([key
                .get(..TEMPORARY_KEY_STEM)
                .filter(|_| self.expires())
                .unwrap_or(key)]);
        }
        let values =
            ACCOUNT_HEADERS.map(|name| self.headers.get(name).map_or(&[][..], HeaderValue::as_bytes));
        Digest::of_parts(values.into_iter().chain(self.key.as_ref().map(String::as_bytes)))
    }

    /// Replaces whatever credential a request has.
    pub fn apply(&self, url: &mut Url, headers: &mut HeaderMap) {
        names().for_each(|name| drop(headers.remove(name)));
        headers.extend(self.headers.clone());
        if parameters(url).find(|it| is_key(it)) != self.key.as_deref() {
            let query =
                Vec::from_iter(parameters(url).filter(|it| !is_key(it)).chain(self.key.as_deref())).join("&");
            url.set_query(Some(&*query).filter(|query| !query.is_empty()));
        }
    }

    /// Whether it is renewed from time to time, so that another one may be of the same account.
    pub(crate) fn expires(&self) -> bool {
        let token =
            access_key(&self.headers).or_else(|| authorization(&self.headers).strip_prefix("Bearer "));
        token.is_some_and(|token| TEMPORARY.iter().any(|start| token.starts_with(start)))
    }
}

fn parameters(url: &Url) -> impl Iterator<Item = &str> {
    url.query().into_iter().flat_map(|query| query.split('&'))
}

fn is_key(parameter: &str) -> bool {
    parameter.split_once('=').is_some_and(|(name, _)| name == KEY_PARAMETER)
}

fn authorization(headers: &HeaderMap) -> &str {
    headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// A signature holds for one request as it was sent, so that can be neither rewritten nor forked.
pub fn is_signed(headers: &HeaderMap) -> bool {
    authorization(headers).starts_with(SIGNATURE)
}

/// The id of the key that made the signature, which is all of it that stays the same.
fn access_key(headers: &HeaderMap) -> Option<&str> {
    authorization(headers).strip_prefix(SIGNATURE)?.split_once("Credential=")?.1.split('/').next()
}
