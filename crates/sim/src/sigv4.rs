//! AWS Signature Version 4, for one made-up identity. A signature never expires here.

use axum::http::{HeaderMap, Method, Uri, header};
use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use sha2::{Digest, Sha256};

use crate::exchange::Exchange;
use crate::fault::Fault;

/// The only access key that signs. It is also the name of its account.
pub const AWS_ACCESS_KEY: &str = "AKIAFAKE";
pub const AWS_SECRET_KEY: &str = "fake";

pub(crate) const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The headers that sign a POST of `body` to `url` for Bedrock in `us-east-1`. They cover the URL's host, which the
/// client is left to send.
pub fn sign(url: &str, body: impl AsRef<[u8]>) -> HeaderMap {
    const NAMES: &str = "host;x-amz-date";
    const SCOPE: &str = "20260101/us-east-1/bedrock/aws4_request";
    let url: Uri = url.parse().expect("the URL is valid");
    let (host, path) = url.authority().zip(url.path_and_query()).expect("the URL is whole");
    let value = |text: &str| text.parse().expect("it is ASCII");
    let mut request = Exchange {
        method: Method::POST,
        path: path.to_string(),
        raw: Bytes::copy_from_slice(body.as_ref()),
        ..Exchange::default()
    };
    request.headers.insert(header::HOST, value(host.as_str()));
    request.headers.insert("x-amz-date", value("20260101T000000Z"));
    let signature = signature(&request, SCOPE, NAMES);
    let authorization = format!(
        "{ALGORITHM} Credential={AWS_ACCESS_KEY}/{SCOPE}, SignedHeaders={NAMES}, Signature={signature}"
    );
    request.headers.insert(header::AUTHORIZATION, value(&authorization));
    request.headers.remove(header::HOST);
    request.headers
}

/// The access key, if the request is as it was signed.
pub(crate) fn verify(request: &Exchange) -> Result<&'static str, Fault> {
    let authorization = request.header("authorization").unwrap_or_default();
    let field = |name| authorization.split([' ', ',']).find_map(|field| field.strip_prefix(name));
    let credential = field("Credential=").and_then(|credential| credential.split_once('/'));
    let names = field("SignedHeaders=").filter(|names| names.split(';').any(|name| name == "host"));
    let (Some((key, scope)), Some(names), Some(given)) = (credential, names, field("Signature=")) else {
        let message =
            "Authorization header requires 'Credential', 'Signature' and 'SignedHeaders' with 'host'.";
        return Err(Fault::new(403, message).code("IncompleteSignatureException"));
    };
    if key != AWS_ACCESS_KEY {
        return Err(unknown_key());
    }
    if given != signature(request, scope, names) {
        let message = format!(
            "The request signature we calculated does not match the signature you provided.\n\n\
             The Canonical String for this request should have been\n'{}'",
            canonical(request, names)
        );
        return Err(Fault::new(403, message).code("InvalidSignatureException"));
    }
    Ok(AWS_ACCESS_KEY)
}

pub(crate) fn unknown_key() -> Fault {
    Fault::new(403, "The security token included in the request is invalid.")
        .code("UnrecognizedClientException")
}

fn signature(request: &Exchange, scope: &str, names: &str) -> String {
    let time = request.header("x-amz-date").unwrap_or_default();
    let text = format!("{ALGORITHM}\n{time}\n{scope}\n{}", hex(&Sha256::digest(canonical(request, names))));
    let mac = |key: Vec<u8>, text: &str| {
        let mac = Hmac::<Sha256>::new_from_slice(&key).expect("a key may have any length");
        mac.chain_update(text).finalize().into_bytes().to_vec()
    };
    hex(&scope.split('/').chain([text.as_str()]).fold(format!("AWS4{AWS_SECRET_KEY}").into_bytes(), mac))
}

fn canonical(request: &Exchange, names: &str) -> String {
    let encode = |bytes: &[u8]| percent_encode(bytes, RESERVED).to_string();
    let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
    // Outside S3 the path is encoded a second time, so `:` and `%3A` sign differently.
    let segments: Vec<_> = path.split('/').map(|segment| encode(segment.as_bytes())).collect();
    let recode = |text| encode(&percent_decode_str(text).collect::<Vec<_>>());
    let pairs = query.split_terminator('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let mut pairs: Vec<_> = pairs.map(|(name, value)| [recode(name), recode(value)]).collect();
    pairs.sort_unstable();
    let query: Vec<_> = pairs.iter().map(|pair| pair.join("=")).collect();
    let line = |name| {
        let values = request.headers.get_all(name).iter().map(|value| value.to_str().unwrap_or_default());
        let values: Vec<_> = values.map(|value| Vec::from_iter(value.split_whitespace()).join(" ")).collect();
        format!("{name}:{}\n", values.join(","))
    };
    let headers: String = names.split(';').map(line).collect();
    let body = hex(&Sha256::digest(&request.raw));
    format!("{}\n{}\n{}\n{headers}\n{names}\n{body}", request.method, segments.join("/"), query.join("&"))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
