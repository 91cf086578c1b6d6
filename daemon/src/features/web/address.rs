//! Which addresses a URL may lead to. Whoever approves a name must not be approving their own network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use cxagent_core::tool::ToolError;
use cxagent_permission::Reach;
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
    Reach::of(address) != Reach::Public
}
