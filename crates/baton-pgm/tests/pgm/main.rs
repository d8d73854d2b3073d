mod codec;
mod network;
mod sessions;
