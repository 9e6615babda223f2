//! How each program reads the proxy and CA variables. The agents' rules are what they were seen to do.

#[cfg(test)]
mod tests;

use std::path::PathBuf;

use hyper_util::client::proxy::matcher::Matcher;
use sidewire_api::Egress;
use url::Url;

use crate::no_proxy::{Syntax, exempts_in_gaxios};
use crate::roots::Roots;
use crate::{DialError, Dialer, Target};

#[derive(Clone, Copy)]
struct Rules {
    /// The variables for each kind of URL, strongest first. Each has a lower-case spelling too.
    https: &'static [&'static str],
    http: &'static [&'static str],
    spelling: Spelling,
    /// For `NO_PROXY`, if another part of the program reads that.
    exceptions_spelling: Option<Spelling>,
    /// Both spellings of `NO_PROXY` count.
    joins_exceptions: bool,
    socks: Socks,
    tunnels_http: bool,
    /// A proxy would look for a local model server on its own machine.
    exempts_local_http: bool,
    /// It adds this machine's names to the exceptions.
    exempts_loopback: bool,
    no_proxy: Syntax,
    /// The hosts that it reaches with Google's client, which reads the exceptions in its own way.
    gaxios_hosts: &'static [&'static str],
    roots: &'static [&'static str],
    /// `SSL_CERT_FILE` and `SSL_CERT_DIR` take the place of the system's roots, as in OpenSSL.
    replaces_roots: bool,
}

#[derive(Clone, Copy)]
struct Spelling {
    upper_case_wins: bool,
    /// An empty variable hides its other spelling.
    empty_counts: bool,
}

const LOWER_CASE: Spelling = Spelling { upper_case_wins: false, empty_counts: false };
const LOWER_CASE_IF_SET: Spelling = Spelling { empty_counts: true, ..LOWER_CASE };

#[derive(Clone, Copy, PartialEq)]
enum Socks {
    Anywhere,
    NotInAllProxy,
    /// For every URL, and only if no variable names another kind of proxy.
    LastResort,
}

/// By [`Egress::reader`]. An agent needs a row only if it reads the variables otherwise than [`SDK`].
const READERS: &[(&str, Rules)] = &[
    ("child", CHILD),
    ("claude", CLAUDE),
    ("cline", CLINE),
    ("codex", CODEX),
    ("codex-websocket", CODEX_WEBSOCKET),
    ("copilot", COPILOT),
    ("dsh", NODE),
    ("gemini", GEMINI),
    ("kilo", OPENCODE),
    ("kimi", KIMI),
    ("opencode", OPENCODE),
    ("pi", NODE),
    ("qwen", QWEN),
    ("vibe", VIBE),
];

const CHILD: Rules = Rules {
    https: &["HTTPS_PROXY", "ALL_PROXY"],
    http: &["HTTP_PROXY", "ALL_PROXY"],
    spelling: LOWER_CASE,
    exceptions_spelling: None,
    joins_exceptions: false,
    socks: Socks::Anywhere,
    tunnels_http: false,
    exempts_local_http: false,
    exempts_loopback: false,
    no_proxy: Syntax::ALL,
    gaxios_hosts: &[],
    roots: &[
        "SSL_CERT_FILE",
        "SSL_CERT_DIR",
        "NODE_EXTRA_CA_CERTS",
        "REQUESTS_CA_BUNDLE",
        "CURL_CA_BUNDLE",
        "AWS_CA_BUNDLE",
    ],
    replaces_roots: true,
};

const SDK: Rules = Rules { exempts_local_http: true, ..CHILD };

const OPENCODE: Rules = Rules {
    socks: Socks::NotInAllProxy,
    roots: &["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR"],
    replaces_roots: false,
    ..CHILD
};

const CLAUDE: Rules = Rules {
    https: &["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"],
    http: &["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"],
    ..OPENCODE
};

const CODEX: Rules = Rules {
    spelling: Spelling { upper_case_wins: true, empty_counts: true },
    no_proxy: Syntax { extended: false, ports: false, ..Syntax::ALL },
    roots: &["CODEX_CA_CERTIFICATE", "SSL_CERT_FILE", "SSL_CERT_DIR"],
    replaces_roots: false,
    ..CHILD
};

const CODEX_WEBSOCKET: Rules = Rules { https: &["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"], ..CODEX };

/// Pi and DSH, through Node's HTTP client. The plug-in gives Node's own roots as `SSL_CERT_FILE`.
const NODE: Rules = Rules {
    https: &["HTTPS_PROXY", "HTTP_PROXY"],
    http: &["HTTP_PROXY"],
    tunnels_http: true,
    replaces_roots: true,
    spelling: LOWER_CASE_IF_SET,
    no_proxy: Syntax { wildcard_covers_domain: false, networks: false, ..Syntax::ALL },
    ..OPENCODE
};

/// It chooses one proxy for every URL, and leaves the exceptions to its own copy of Node's client.
const QWEN: Rules = Rules {
    http: NODE.https,
    spelling: Spelling { upper_case_wins: true, empty_counts: false },
    exceptions_spelling: Some(LOWER_CASE_IF_SET),
    no_proxy: Syntax { networks: false, ..Syntax::ALL },
    roots: &["NODE_EXTRA_CA_CERTS"],
    replaces_roots: false,
    ..NODE
};

const GEMINI: Rules = Rules {
    https: CLAUDE.https,
    http: CLAUDE.https,
    exceptions_spelling: Some(Spelling { upper_case_wins: true, empty_counts: true }),
    gaxios_hosts: &["cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com"],
    socks: Socks::Anywhere,
    ..QWEN
};

/// Either variable serves for both kinds of URL.
const COPILOT: Rules = Rules {
    https: &["HTTPS_PROXY", "HTTP_PROXY"],
    http: &["HTTP_PROXY", "HTTPS_PROXY"],
    exceptions_spelling: Some(LOWER_CASE_IF_SET),
    no_proxy: Syntax { networks: false, ..Syntax::ALL },
    roots: &["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE"],
    ..CHILD
};

const KIMI: Rules = Rules {
    https: &["HTTPS_PROXY", "ALL_PROXY", "HTTP_PROXY"],
    http: CHILD.http,
    spelling: LOWER_CASE,
    exceptions_spelling: None,
    socks: Socks::LastResort,
    exempts_loopback: true,
    ..QWEN
};

const VIBE: Rules = Rules {
    spelling: LOWER_CASE_IF_SET,
    no_proxy: Syntax { extended: false, dot_covers_domain: false, ..Syntax::ALL },
    roots: &["SSL_CERT_FILE", "SSL_CERT_DIR"],
    replaces_roots: false,
    ..CHILD
};

/// It is built with another Bun than OpenCode.
const CLINE: Rules = Rules {
    joins_exceptions: true,
    exempts_loopback: true,
    https: &["HTTPS_PROXY"],
    http: &["HTTP_PROXY"],
    no_proxy: Syntax { extended: false, port_covers_below: false, networks: false, ..Syntax::ALL },
    ..OPENCODE
};

impl Dialer {
    /// The way in which the program that `egress` describes would reach `target`.
    pub fn of(egress: &Egress, target: &Target) -> Result<Self, DialError> {
        let rules = Rules::of(&egress.reader);
        let proxy = rules.proxy(egress, target).map(parse_proxy).transpose()?;
        Ok(Self { proxy, roots: rules.roots(egress), tunnels: rules.tunnels_http })
    }
}

impl Roots {
    pub fn of(egress: &Egress) -> Self {
        Rules::of(&egress.reader).roots(egress)
    }
}

impl Rules {
    fn of(reader: &str) -> Self {
        READERS.iter().find(|(name, _)| *name == reader).map_or(SDK, |&(_, rules)| rules)
    }

    fn proxy<'a>(&self, egress: &'a Egress, target: &Target) -> Option<&'a str> {
        let exceptions = self.exceptions_spelling.unwrap_or(self.spelling).value(egress, "NO_PROXY");
        let both = Egress::EXCEPTIONS.iter().filter_map(|name| egress.variables.get(*name));
        let mut exceptions = both.filter(|_| self.joins_exceptions).map(String::as_str).chain(exceptions);
        let exempts = |list| match self.gaxios_hosts.contains(&target.host.as_str()) {
            true => exempts_in_gaxios(list, target),
            false => self.no_proxy.exempts(list, target),
        };
        if (self.exempts_local_http && !target.secure && target.is_local())
            || (self.exempts_loopback && self.no_proxy.exempts("localhost,127.0.0.1,::1", target))
            || exceptions.any(exempts)
        {
            return None;
        }
        let (value, is_socks) =
            (|name| self.spelling.value(egress, name), |url: &str| url.starts_with("socks"));
        let mut all = ["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY"].into_iter().filter_map(value);
        if self.socks == Socks::LastResort && all.clone().all(is_socks) {
            return all.next();
        }
        let takes_socks = |name| match self.socks {
            Socks::Anywhere => true,
            Socks::NotInAllProxy => name != "ALL_PROXY",
            Socks::LastResort => false,
        };
        let names = if target.secure { self.https } else { self.http };
        names.iter().find_map(|&name| value(name).filter(|url| !is_socks(url) || takes_socks(name)))
    }

    fn roots(&self, egress: &Egress) -> Roots {
        let paths = |name: &&str| egress.variables.get(*name).map(std::env::split_paths);
        let replaced =
            self.replaces_roots && ["SSL_CERT_FILE", "SSL_CERT_DIR"].iter().any(|it| paths(it).is_some());
        Roots {
            system: !replaced,
            paths: self.roots.iter().filter_map(paths).flatten().collect::<Vec<PathBuf>>(),
        }
    }
}

impl Spelling {
    fn value<'a>(self, egress: &'a Egress, upper: &str) -> Option<&'a str> {
        let mut spellings = [upper.to_lowercase(), upper.to_owned()];
        if self.upper_case_wins {
            spellings.reverse();
        }
        let mut values = spellings.iter().filter_map(|name| egress.variables.get(name)).map(|it| it.trim());
        values.find(|value| self.empty_counts || !value.is_empty()).filter(|value| !value.is_empty())
    }
}

/// A proxy that cannot be used is an error: going round it would send the request where the user did not want it.
fn parse_proxy(text: &str) -> Result<Url, DialError> {
    const SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];
    let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("http://{text}") });
    url.ok()
        .filter(|url| url.has_host() && SCHEMES.contains(&url.scheme()))
        .ok_or_else(|| DialError::Failed("the proxy variable is no http, https or socks URL".into()))
}

/// The proxy in the operating system's settings, which some programs use if no variable names one.
pub fn system_proxy() -> Option<String> {
    let has_variable = Egress::PROXIES.iter().any(|name| std::env::var_os(name).is_some());
    let found = Matcher::from_system().intercept(&http::Uri::from_static("https://example.com"));
    found.filter(|_| !has_variable).map(|proxy| proxy.uri().to_string())
}
