//! Which addresses Terrace will contact for a URL that a user typed.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

/// Amazon's IPv6 metadata service, which unlike the others is not link-local.
const EC2_METADATA: Ipv6Addr = Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct OutboundRule {
    pub allow: Vec<IpNet>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0} is a loopback or link-local address. An operator can permit it with --outbound-allow.")]
pub struct Blocked(pub IpAddr);

impl OutboundRule {
    /// Those of a host's addresses that may be contacted.
    pub fn permitted(&self, addresses: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, Blocked> {
        let (permitted, blocked): (Vec<_>, Vec<_>) =
            addresses.into_iter().partition(|address| self.check(address.ip()).is_ok());
        match (permitted.is_empty(), blocked.first()) {
            (true, Some(address)) => Err(Blocked(address.ip().to_canonical())),
            _ => Ok(permitted),
        }
    }

    pub fn check(&self, address: IpAddr) -> Result<(), Blocked> {
        let address = address.to_canonical();
        let is_local = address.is_loopback()
            || match address {
                IpAddr::V4(v4) => v4.is_link_local() || v4.octets()[0] == 0,
                IpAddr::V6(v6) => v6.is_unicast_link_local() || v6.is_unspecified() || v6 == EC2_METADATA,
            };
        if is_local && !self.allow.iter().any(|range| range.contains(&address)) {
            return Err(Blocked(address));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_addresses_are_refused_unless_listed() {
        let rule = OutboundRule { allow: vec!["127.0.0.2/32".parse().unwrap()] };
        for refused in ["127.0.0.1", "::1", "::ffff:127.0.0.1", "169.254.7.7", "fe80::1", "0.0.0.0", "::"] {
            assert!(rule.check(refused.parse().unwrap()).is_err(), "{refused}");
        }
        for allowed in ["127.0.0.2", "::ffff:127.0.0.2", "10.0.0.1", "192.0.2.1", "2001:db8::1"] {
            assert_eq!(rule.check(allowed.parse().unwrap()), Ok(()), "{allowed}");
        }
    }
}
