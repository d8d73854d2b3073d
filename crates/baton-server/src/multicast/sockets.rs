//! The UDP sockets of a channel and of a daemon. None needs root.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddrV4};

use baton_model::gateway::MulticastAttributes;
use baton_model::multicast::Broadcast;
use baton_platform::host::address_to_hear;
use socket2::{Domain, Socket, Type};
use tokio::net::UdpSocket;

/// The system may give less: on Linux, `net.core.rmem_max`.
const RECEIVE_BUFFER_BYTES: usize = 8 << 20;

fn udp() -> io::Result<Socket> {
    let socket = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}

fn address_of(socket: &Socket) -> io::Result<SocketAddrV4> {
    socket.local_addr()?.as_socket_ipv4().ok_or(ErrorKind::AddrNotAvailable.into())
}

/// The address of an interface given by name or address, or else of the one that leads to `peer`.
fn local_address(interface: &str, peer: SocketAddrV4) -> io::Result<Ipv4Addr> {
    if let Ok(address) = interface.parse() {
        return Ok(address);
    }
    let probe = udp()?;
    if !interface.is_empty() {
        #[cfg(target_os = "linux")]
        probe.bind_device(Some(interface.as_bytes()))?;
        #[cfg(not(target_os = "linux"))]
        return Err(io::Error::other("on this system, an interface is given by its address"));
    }
    // This sends nothing: it only has the system choose.
    probe.connect(&peer.into())?;
    let address = Some(*address_of(&probe)?.ip()).filter(|it| !it.is_unspecified());
    address.ok_or_else(|| io::Error::other("the interface has no IPv4 address for it"))
}

/// A socket on `port` that sends to the group and takes NAKs, and its address.
pub fn sending(
    group: SocketAddrV4,
    port: u16,
    channel: &MulticastAttributes,
) -> io::Result<(UdpSocket, SocketAddrV4)> {
    let (socket, local) = (udp()?, local_address(&channel.interface, group)?);
    socket.bind(&SocketAddrV4::new(local, port).into())?;
    socket.set_multicast_if_v4(&local)?;
    socket.set_multicast_ttl_v4(channel.ttl.into())?;
    socket.set_tos_v4(u32::from(channel.dscp()) << 2)?;
    let address = address_of(&socket)?;
    Ok((UdpSocket::from_std(socket.into())?, address))
}

/// A socket that hears the group from its source alone, and sends NAKs.
pub fn receiving(broadcast: &Broadcast, interface: &str) -> io::Result<UdpSocket> {
    let Broadcast { group, source, .. } = *broadcast;
    let socket = udp()?;
    socket.set_reuse_address(true)?;
    socket.set_recv_buffer_size(RECEIVE_BUFFER_BYTES)?;
    socket.bind(&address_to_hear(group).into())?;
    socket.join_ssm_v4(source.ip(), group.ip(), &local_address(interface, source)?)?;
    UdpSocket::from_std(socket.into())
}
