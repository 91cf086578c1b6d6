//! A host and a port, in the one spelling by which they are judged and then reached.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use anyhow::{bail, ensure};
use url::Url;

/// DNS has no longer name.
const MAX_NAME_BYTES: usize = 253;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Host {
    /// The name is in lower-case ASCII, and has no dot at its end.
    Name(String),
    Address(IpAddr),
}

impl Host {
    /// The addresses of the loopback that this host stands for, if it stands for any.
    pub fn loopback(&self) -> Option<Vec<IpAddr>> {
        let both = vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
        match self {
            Self::Name(name) if name.rsplit('.').next() == Some("localhost") => Some(both),
            // Servers print this address when they listen on all, and a client gets the loopback by it.
            Self::Address(address) if address.is_unspecified() => Some(both),
            Self::Address(address) if address.is_loopback() => Some(vec![*address]),
            Self::Name(_) | Self::Address(_) => None,
        }
    }
}

impl From<IpAddr> for Host {
    fn from(address: IpAddr) -> Self {
        Self::Address(address.to_canonical())
    }
}

impl FromStr for Host {
    type Err = anyhow::Error;

    /// Reads a host as a URL has it, so that `0x7f.1` is an address here as it is to a resolver.
    fn from_str(text: &str) -> anyhow::Result<Self> {
        let name = match url::Host::parse(text) {
            Ok(url::Host::Domain(name)) => name,
            Ok(url::Host::Ipv4(address)) => return Ok(IpAddr::from(address).into()),
            Ok(url::Host::Ipv6(address)) => return Ok(IpAddr::from(address).into()),
            Err(_) => bail!("it is no host name or address"),
        };
        let name = name.strip_suffix('.').unwrap_or(&name);
        let is_letter = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
        let is_label = |label: &str| !label.is_empty() && label.chars().all(is_letter);
        ensure!(
            name.len() <= MAX_NAME_BYTES && name.split('.').all(is_label),
            "it is no host name or address"
        );
        Ok(Self::Name(name.into()))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => formatter.write_str(name),
            Self::Address(IpAddr::V4(address)) => write!(formatter, "{address}"),
            Self::Address(IpAddr::V6(address)) => write!(formatter, "[{address}]"),
        }
    }
}

/// What a connection is made to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Endpoint {
    pub host: Host,
    pub port: u16,
}

impl Endpoint {
    pub fn of_url(url: &Url) -> Option<Self> {
        Some(Self { host: url.host_str()?.parse().ok()?, port: url.port_or_known_default()? })
    }

    /// Whether the port is that of `http` or `https`, which people don't write.
    pub fn has_web_port(&self) -> bool {
        matches!(self.port, 80 | 443)
    }

    /// The text by which `--domain` or a rule would allow it.
    pub fn as_domain(&self) -> String {
        match self.host {
            Host::Name(_) if self.has_web_port() => self.host.to_string(),
            Host::Name(_) | Host::Address(_) => self.to_string(),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}
