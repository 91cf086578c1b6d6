//! An entry of `sandbox.domains`, which is also the pattern of a `domain` rule.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use anyhow::{Context, bail, ensure};
use url::Url;

use super::address::Reach;
use super::endpoint::{Endpoint, Host};

/// A host, or all the names below one, with one port or with all.
#[derive(Clone, Debug, PartialEq)]
pub struct Domain {
    host: Host,
    is_wildcard: bool,
    port: Option<u16>,
}

impl Domain {
    pub fn matches(&self, endpoint: &Endpoint) -> bool {
        let is_host = match (&self.host, &endpoint.host) {
            (Host::Name(parent), Host::Name(name)) if self.is_wildcard => {
                name.strip_suffix(parent).is_some_and(|start| start.ends_with('.'))
            }
            (own, other) => own == other || (is_localhost(own) && is_localhost(other)),
        };
        is_host && self.port.is_none_or(|port| port == endpoint.port)
    }

    pub fn is_loopback(&self) -> bool {
        self.host.loopback().is_some()
    }

    /// Whether this entry shows that the user means `address`, to which the name of `endpoint`
    /// resolved. Whoever owns a name decides where it leads, so a name that the user wrote out
    /// stands for a private network at most, and a wildcard for none.
    pub fn vouches_for(&self, endpoint: &Endpoint, address: IpAddr) -> bool {
        let is_written_out = !self.is_wildcard && self.matches(endpoint);
        self.matches(&Endpoint { host: address.into(), port: endpoint.port })
            || (is_written_out && Reach::of(address) == Reach::Private)
    }

    fn of_url(text: &str) -> anyhow::Result<Self> {
        let url = Url::parse(text).ok().context("it is no URL")?;
        let domain =
            Self { port: url.port(), ..Self::of_host(url.host_str().unwrap_or_default())? };
        // To drop a path would allow more than the user wrote.
        let has_path = !matches!(url.path(), "" | "/") || url.query().is_some();
        ensure!(!has_path, "only a whole host can be named, as {domain}");
        Ok(domain)
    }

    fn of_host(text: &str) -> anyhow::Result<Self> {
        ensure!(text != "*", "the setting for all hosts is sandbox.network, or --network");
        let below = text.strip_prefix("*.");
        let host = below.unwrap_or(text).parse()?;
        if below.is_some() && matches!(host, Host::Address(_)) {
            bail!("an address has no names below it");
        }
        Ok(Self { host, is_wildcard: below.is_some(), port: None })
    }
}

/// People use these three for one another.
fn is_localhost(host: &Host) -> bool {
    match host {
        Host::Name(name) => name == "localhost",
        Host::Address(address) => {
            *address == Ipv4Addr::LOCALHOST || *address == Ipv6Addr::LOCALHOST
        }
    }
}

impl FromStr for Domain {
    type Err = anyhow::Error;

    /// The error doesn't quote the text, since a pasted URL may hold a password.
    fn from_str(text: &str) -> anyhow::Result<Self> {
        let text = text.trim();
        if text.contains("://") {
            return Self::of_url(text);
        }
        ensure!(!text.contains('/'), "only a whole host can be named, without a path");
        if let Ok(address) = text.parse::<IpAddr>() {
            return Ok(Self { host: address.into(), is_wildcard: false, port: None });
        }
        match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') => {
                let port = port.parse().ok().filter(|port| *port != 0);
                ensure!(port.is_some(), "its port is no number from 1 to 65535");
                Ok(Self { port, ..Self::of_host(host)? })
            }
            _ => Self::of_host(text),
        }
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let wildcard = if self.is_wildcard { "*." } else { "" };
        match self.port {
            Some(port) => write!(formatter, "{wildcard}{}:{port}", self.host),
            None => write!(formatter, "{wildcard}{}", self.host),
        }
    }
}
