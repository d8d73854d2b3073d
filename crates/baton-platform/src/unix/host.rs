//! The machine and its network.

use std::io;
use std::net::SocketAddrV4;

use rustix::io::Errno;
use rustix::system::uname;

use crate::System;

pub fn name() -> String {
    uname().nodename().to_string_lossy().into_owned()
}

pub fn system() -> System {
    let known = uname();
    let [name, release, machine] = [known.sysname(), known.release(), known.machine()]
        .map(|text| text.to_string_lossy().into_owned());
    System { name, release, machine }
}

/// What a socket binds to, to hear a multicast group.
pub fn address_to_hear(group: SocketAddrV4) -> SocketAddrV4 {
    group
}

/// Whether a send failed only because a full queue or this host's firewall dropped the datagram.
pub fn dropped_datagram(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::NOBUFS | Errno::PERM))
}
