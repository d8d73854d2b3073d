//! The machine and its network.

use std::io;
use std::net::{Ipv4Addr, SocketAddrV4};

use crate::System;

const WSAENOBUFS: i32 = 10055;

pub fn name() -> String {
    winsafe::GetComputerName().unwrap_or_default()
}

/// Windows tells its true release only to a program with a manifest.
pub fn system() -> System {
    System {
        name: "Windows".into(),
        release: String::new(),
        machine: std::env::consts::ARCH.into(),
    }
}

/// A group's own address cannot be bound, and a socket hears only the groups that it has joined.
pub fn address_to_hear(group: SocketAddrV4) -> SocketAddrV4 {
    SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, group.port())
}

pub fn dropped_datagram(error: &io::Error) -> bool {
    error.raw_os_error() == Some(WSAENOBUFS)
}
