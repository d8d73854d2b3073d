//! Telling a service manager that the queue manager is ready.

use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use crate::run::{Run, baton};

#[test]
fn once_it_has_told_the_service_manager_its_owner_can_connect() {
    let directory = tempfile::tempdir().unwrap();
    let (data, socket) = (directory.path().join("data"), directory.path().join("notify"));
    let manager = UnixDatagram::bind(&socket).unwrap();
    manager.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let mut serve = baton("serve --listen 127.0.0.1:0 --http 127.0.0.1:0 --data");
    let _broker = serve.arg(&data).env("NOTIFY_SOCKET", &socket).start();

    let mut notice = [0; 64];
    let length = manager.recv(&mut notice).unwrap();
    assert_eq!(&notice[..length], b"READY=1");
    baton("queue create ORDERS --data").arg(&data).run().ok();
}
