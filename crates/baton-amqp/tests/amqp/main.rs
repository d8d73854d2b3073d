//! Tests of the public interface. Peers are joined in memory and time is a number.

mod codec;
mod handshake;
mod links;
mod message;
mod mutation;
mod performatives;
mod receiving;
mod sending;
mod support;
mod violations;
