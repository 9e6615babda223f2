//! Each row is what four agents did with these variables, given a relay's URL and two proxies.

use super::*;

const AGENTS: [&str; 4] = ["claude", "codex", "opencode", "pi"];
const RELAY: &str = "https://api.relay.example.com:8443";

fn proxies(url: &str, variables: &[(&str, &str)]) -> String {
    proxies_of(AGENTS, url, variables)
}

/// For each agent, the proxy's host, or `-` for a direct connection.
fn proxies_of(agents: [&str; 4], url: &str, variables: &[(&str, &str)]) -> String {
    let value = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, it)| (*it).to_owned());
    let target = Target::of(&url.parse().unwrap()).unwrap();
    let proxy = |agent| Dialer::of(&Egress::of(agent, "/".as_ref(), value), &target).ok().unwrap().proxy;
    agents.map(|agent| proxy(agent).map_or("-".into(), |url| url.host_str().unwrap().to_owned())).concat()
}

#[test]
fn no_proxy_is_read_as_each_agent_reads_it() {
    for (url, list, expected) in [
        (RELAY, "API.RELAY.EXAMPLE.COM", "----"),
        (RELAY, "example.com", "----"),
        (RELAY, ".example.com", "----"),
        (RELAY, "*.example.com", "-a--"),
        (RELAY, ".api.relay.example.com", "----"),
        (RELAY, "*.api.relay.example.com", "-a-a"),
        (RELAY, "ample.com", "aaaa"),
        (RELAY, "*example.com", "aaaa"),
        (RELAY, "example.com:8443", "-a--"),
        (RELAY, "api.relay.example.com:1", "aaaa"),
        (RELAY, "x.org api.relay.example.com", "-a--"),
        (RELAY, "x.org, api.relay.example.com", "----"),
        (RELAY, "x.org;api.relay.example.com", "aaaa"),
        (RELAY, "x.org,,", "aaaa"),
        (RELAY, "*", "----"),
        (RELAY, "x.org,*", "----"),
        (RELAY, "https://api.relay.example.com", "aaaa"),
        ("https://127.0.0.1:8443", "127.0.0.0/8", "---a"),
        ("https://127.0.0.1:8443", "localhost", "aaaa"),
        ("https://127.0.0.1:8443", "127.0.0.1", "----"),
        ("https://[::1]:8443", "::1", "----"),
    ] {
        assert_eq!(proxies(url, &[("HTTPS_PROXY", "http://a"), ("NO_PROXY", list)]), expected, "{list}");
    }
}

#[test]
fn the_variable_that_wins_depends_on_the_agent() {
    const PLAIN: &str = "http://api.relay.example.com:8443";
    const HOST: &str = "api.relay.example.com";
    let (a, b) = ("http://a", "http://b");
    let rows = [
        (RELAY, &[("HTTPS_PROXY", a), ("https_proxy", b)][..], "babb"),
        (RELAY, &[("HTTPS_PROXY", a), ("NO_PROXY", HOST), ("no_proxy", "x")], "a-aa"),
        (RELAY, &[("HTTPS_PROXY", a), ("NO_PROXY", HOST), ("no_proxy", "")], "---a"),
        (RELAY, &[("HTTPS_PROXY", a), ("https_proxy", "")], "aaa-"),
        (RELAY, &[("HTTPS_PROXY", ""), ("https_proxy", a)], "a-aa"),
        (RELAY, &[("HTTP_PROXY", a)], "a--a"),
        (RELAY, &[("HTTP_PROXY", a), ("ALL_PROXY", b)], "abba"),
        (RELAY, &[("ALL_PROXY", a), ("all_proxy", b)], "bab-"),
        (RELAY, &[("ALL_PROXY", "socks5h://a")], "-a--"),
        (PLAIN, &[("HTTPS_PROXY", a)], "a---"),
        (PLAIN, &[("HTTP_PROXY", a), ("http_proxy", b)], "babb"),
        (PLAIN, &[("ALL_PROXY", "a:3128")], "aaa-"),
    ];
    for (url, variables, expected) in rows {
        assert_eq!(proxies(url, variables), expected, "{url} {variables:?}");
    }
}

#[test]
fn a_proxy_that_cannot_be_used_is_an_error_that_does_not_repeat_it() {
    let value = |name: &str| (name == "HTTPS_PROXY").then(|| "ftp://me:SECRET@a".to_owned());
    let target = Target::of(&RELAY.parse().unwrap()).unwrap();
    let error = Dialer::of(&Egress::of("pi", "/".as_ref(), value), &target).err().unwrap();
    assert_eq!(error.to_string(), "the proxy variable is no http, https or socks URL");
}

#[test]
fn qwen_kimi_vibe_and_cline_each_read_the_variables_their_own_way() {
    let (a, b) = (("HTTPS_PROXY", "http://a"), "http://b");
    for (url, variables, expected) in [
        (RELAY, &[a, ("https_proxy", b)][..], "abbb"),
        (RELAY, &[("HTTP_PROXY", b)], "bb--"),
        (RELAY, &[("ALL_PROXY", b)], "-bb-"),
        (RELAY, &[a, ("NO_PROXY", "*.example.com")], "--aa"),
        (RELAY, &[a, ("NO_PROXY", ".api.relay.example.com")], "--a-"),
        (RELAY, &[a, ("NO_PROXY", "example.com:8443")], "---a"),
        (RELAY, &[a, ("NO_PROXY", "example.com"), ("no_proxy", "")], "a-a-"),
        ("http://127.0.0.1:8080", &[a, ("HTTP_PROXY", b)], "a-b-"),
        (RELAY, &[a, ("NO_PROXY", "example.com"), ("no_proxy", "x")], "aaa-"),
    ] {
        assert_eq!(proxies_of(["qwen", "kimi", "vibe", "cline"], url, variables), expected, "{variables:?}");
    }
}
