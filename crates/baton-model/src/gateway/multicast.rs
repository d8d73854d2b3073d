//! The attributes of a multicast channel.

use std::net::SocketAddrV4;
use std::ops::RangeInclusive;

use super::GatewayAttribute;
use super::attributes::catalogue;
use crate::attribute::values::*;
use crate::units::parse_size;

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MulticastAttributes {
    pub address: Option<SocketAddrV4>,
    pub interface: String,
    pub ttl: u8,
    pub maxrate: u64,
    pub maxtime: u64,
    pub maxbytes: u64,
    pub priority: i8,
}

impl Default for MulticastAttributes {
    fn default() -> Self {
        Self {
            address: None,
            interface: String::new(),
            ttl: 16,
            maxrate: 12 << 20,
            maxtime: 35_000,
            maxbytes: 64 << 20,
            priority: 0,
        }
    }
}

pub(super) const CATALOGUE: &[GatewayAttribute] = catalogue! {
    multicast.address [] (Multicast) "GROUP:PORT", parse_group, print_group,
        "The IPv4 group and UDP port that it sends to, unencrypted and unsigned.";
    multicast.interface [] (Multicast) "NAME|ADDRESS", parse_interface, plain,
        "The network interface that it sends on. The default is the route to the group.";
    multicast.ttl [] (Multicast) "N", parse_ttl, plain,
        "Its datagrams' time to live: 1 keeps them on the local network.";
    multicast.maxrate [] (Multicast) "SIZE", parse_rate, plain,
        "The most that it sends in a second, repairs included.";
    multicast.maxtime [] (Multicast) "TIME", parse_window_time, print_millis,
        "How long it keeps what it has sent, for repairs.";
    multicast.maxbytes [] (Multicast) "SIZE", parse_window_size, plain,
        "The most memory that it uses for that.";
    multicast.priority [] (Multicast) "-5..5", parse_priority, plain,
        "Sets its datagrams' DSCP class; -5 is the highest.";
};

fn parse_group(text: &str) -> Result<Option<SocketAddrV4>, String> {
    let group = text.trim().parse::<SocketAddrV4>().ok();
    let group = group.filter(|it| it.ip().is_multicast() && it.port() != 0);
    group.map(Some).ok_or("expected an IPv4 multicast group and a port, as 239.192.0.1:7500".into())
}

fn print_group(group: &Option<SocketAddrV4>) -> String {
    group.as_ref().map(plain).unwrap_or_default()
}

fn parse_interface(text: &str) -> Result<String, String> {
    // The system would cut a longer name short.
    let interface = Some(parse_text(text)?).filter(|it| it.len() <= 15);
    interface.ok_or("expected an IPv4 address, or a name of at most 15 bytes".into())
}

fn within<T: PartialOrd>(
    value: Option<T>,
    range: RangeInclusive<T>,
    words: &str,
) -> Result<T, String> {
    value.filter(|it| range.contains(it)).ok_or_else(|| format!("expected {words}"))
}

fn parse_ttl(text: &str) -> Result<u8, String> {
    within(text.trim().parse().ok(), 0..=255, "0 to 255")
}

fn parse_rate(text: &str) -> Result<u64, String> {
    within(parse_size(text).ok(), 16 << 10..=16 << 30, "16KiB to 16GiB")
}

fn parse_window_time(text: &str) -> Result<u64, String> {
    within(parse_millis(text).ok(), 100..=3_600_000, "100ms to 1h")
}

fn parse_window_size(text: &str) -> Result<u64, String> {
    within(parse_size(text).ok(), 64 << 10..=16 << 30, "64KiB to 16GiB")
}

fn parse_priority(text: &str) -> Result<i8, String> {
    within(text.trim().parse().ok(), -5..=5, "-5 to 5")
}

impl MulticastAttributes {
    pub(super) fn contradiction(&self) -> Option<&'static str> {
        self.address.is_none().then_some("a multicast channel needs an address")
    }

    /// A class selector. Networks take class 1 for less urgent than none.
    pub fn dscp(&self) -> u8 {
        8 * match self.priority {
            ..0 => self.priority.unsigned_abs().max(2),
            0 => 0,
            1.. => 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::attribute::Settings;
    use crate::gateway::{Family, GatewayAttributes};

    fn define(name: &str, value: &str) -> Result<GatewayAttributes, String> {
        let pairs = [("type", "multicast"), ("address", "239.1.2.3:7500"), (name, value)];
        let changes = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        let defined = GatewayAttributes::amend((Family::Channel, "C"), &Settings::new(), &changes);
        defined.map(|(attributes, _)| attributes).map_err(|refusal| refusal.cause)
    }

    #[test]
    fn values_are_read_as_ems_writes_them_and_kept_in_bounds() {
        assert_eq!(define("maxrate", "10MB").unwrap().multicast.maxrate, 10 << 20);
        assert_eq!(define("maxtime", "10").unwrap().multicast.maxtime, 10_000);
        let dscp = |priority| define("priority", priority).unwrap().multicast.dscp();
        assert_eq!(["-5", "-1", "0", "5"].map(dscp), [40, 16, 0, 8]);
        for (name, value) in [
            ("address", "192.0.2.1:7500"),
            ("address", "239.1.2.3"),
            ("address", "239.1.2.3:0"),
            ("interface", "sixteen-letters-"),
            ("ttl", "256"),
            ("maxrate", "0"),
            ("maxtime", "0"),
            ("maxbytes", "1"),
            ("priority", "-6"),
        ] {
            assert!(define(name, value).unwrap_err().starts_with(&format!("{name}: expected")));
        }
    }
}
