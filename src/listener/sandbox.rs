//! An agent's sandbox lets a command reach an allowed name only if that name does not lead back to this machine or to a
//! cloud's metadata service. Behind a proxy it leaves that check to the proxy, so the listener makes it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket};

use sidewire_upstream::Target;

/// Metadata services that are not on a link-local address.
const METADATA: [IpAddr; 4] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V4(Ipv4Addr::new(192, 0, 0, 192)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
];

/// The addresses of `target` that a sandboxed command may reach. They are dialled, so no second look-up can differ.
pub async fn permitted(target: &Target) -> Vec<Target> {
    if target.host.parse::<IpAddr>().is_ok() {
        // The sandbox has judged an address itself.
        return Vec::from_iter((!target.is_local()).then(|| target.clone()));
    }
    let found = tokio::net::lookup_host((&*target.host, target.port)).await.into_iter().flatten();
    let addresses = found.map(|address| address.ip().to_canonical()).filter(|&address| !is_refused(address));
    addresses.map(|address| Target { host: address.to_string(), ..target.clone() }).collect()
}

fn is_refused(address: IpAddr) -> bool {
    let is_link_local = match address {
        IpAddr::V4(address) => address.is_link_local() || address.is_broadcast(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    let is_special = address.is_loopback() || address.is_unspecified() || address.is_multicast();
    // Only an address of this machine's can be bound.
    is_link_local || is_special || METADATA.contains(&address) || UdpSocket::bind((address, 0)).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg_attr(windows, ignore = "Wine lets any address be bound")]
    fn addresses_that_lead_back_to_this_machine_or_to_metadata_are_refused() {
        for address in
            ["127.0.0.9", "::1", "0.0.0.0", "169.254.1.1", "fe80::1", "100.100.100.200", "224.0.0.1"]
        {
            assert!(is_refused(address.parse().unwrap()), "{address}");
        }
        assert!(!is_refused("203.0.113.7".parse().unwrap()));
    }
}
