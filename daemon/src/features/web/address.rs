//! Which addresses a URL may lead to. Whoever approves a name must not be approving their own network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use cxagent_core::tool::ToolError;
use reqwest::Url;

/// The addresses that a URL spells out itself, so that a person sees where it leads.
pub fn named_by(url: &Url) -> Option<Vec<IpAddr>> {
    let host = url.host_str()?;
    if host.trim_end_matches('.').rsplit('.').next() == Some("localhost") {
        return Some(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
    }
    // A URL has an IPv6 address in brackets.
    let address = host.trim_matches(['[', ']']).parse().ok()?;
    Some(vec![address])
}

/// Refuses a name that resolved to a private address.
pub fn check_resolved(name: &str, addresses: &[IpAddr]) -> Result<(), ToolError> {
    match addresses.iter().find(|address| is_private(**address)) {
        Some(address) => Err(format!(
            "{name} resolves to the private address {address}, so nothing was sent. If the user \
             means that machine, put its address in the URL."
        )
        .into()),
        None => Ok(()),
    }
}

/// Whether an address lies off the public internet.
pub fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => {
            // The special ranges are "this network", all from multicast up, the range that carriers
            // and VPNs share, and protocol assignments.
            let is_special =
                matches!(address.octets(), [0 | 224.., ..] | [100, 64..128, ..] | [192, 0, 0, _]);
            is_special || address.is_private() || address.is_loopback() || address.is_link_local()
        }
        IpAddr::V6(address) => {
            let embedded = |high: u16, low: u16| {
                is_private(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            };
            match address.segments() {
                // Mapped, NAT64 and 6to4 addresses lead to the IPv4 address that they hold.
                [0, 0, 0, 0, 0, 0xffff, high, low]
                | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
                | [0x2002, high, low, ..] => embedded(high, low),
                // Only 2000::/3 is routed globally.
                [first, ..] => first >> 13 != 1,
            }
        }
    }
}
