//! Sorts addresses by where they lead. Whoever approves a name must not be approving their own network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Where an address leads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// The public internet.
    Public,
    /// The network of a home, a company or a VPN.
    Private,
    /// This machine, a cloud's metadata service, or anything else that is no ordinary host.
    Special,
}

impl Reach {
    pub fn of(address: IpAddr) -> Self {
        match address {
            IpAddr::V4(address) => Self::of_v4(address),
            IpAddr::V6(address) => Self::of_v6(address),
        }
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            // Alibaba's and Azure's services for a virtual machine lie outside the link-local range.
            [100, 100, 100, 200] | [168, 63, 129, 16] => Self::Special,
            // These are "this network", all from multicast up, and protocol assignments.
            [0 | 224.., ..] | [192, 0, 0, _] => Self::Special,
            _ if address.is_loopback() || address.is_link_local() => Self::Special,
            // Carriers and VPNs share this range.
            [100, 64..128, ..] => Self::Private,
            _ if address.is_private() => Self::Private,
            _ => Self::Public,
        }
    }

    fn of_v6(address: Ipv6Addr) -> Self {
        match address.segments() {
            // Mapped, NAT64 and 6to4 addresses lead to the IPv4 address that they hold.
            [0, 0, 0, 0, 0, 0xffff, high, low]
            | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
            | [0x2002, high, low, ..] => {
                Self::of_v4((u32::from(high) << 16 | u32::from(low)).into())
            }
            // Amazon's and Google's metadata services lie in the private range.
            [0xfd00, 0xec2, ..] | [0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254] => Self::Special,
            _ if address.is_unique_local() => Self::Private,
            // Only 2000::/3 is routed globally.
            [0x2000..0x4000, ..] => Self::Public,
            _ => Self::Special,
        }
    }
}
