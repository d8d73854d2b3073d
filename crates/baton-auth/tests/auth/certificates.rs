use baton_auth::Step;

use crate::support::{Server, assert_put_off, assert_refused, proven};

async fn external(server: &Server, common_name: Option<&str>) -> Step {
    let mut server = server.clone();
    server.transport.has_certificate = true;
    server.transport.common_name = common_name.map(str::to_owned);
    assert_eq!(server.mechanisms()[0], "EXTERNAL");
    server.begin("EXTERNAL").step(None).await
}

#[tokio::test(start_paused = true)]
async fn a_mapped_subject_comes_before_the_common_name() {
    let mut server = Server::new("").await;
    let identity = proven(external(&server, Some("orders")).await);
    assert_eq!((identity.user.as_str(), identity.source), ("orders", "certificate"));
    server.users.certificate_user = Some("ann".to_owned());
    assert_eq!(proven(external(&server, Some("orders")).await).user, "ann");
    assert_refused(server.begin("EXTERNAL").step(None).await, "without a client certificate");
}

#[tokio::test(start_paused = true)]
async fn a_common_name_cannot_be_just_anyone() {
    let mut server = Server::new("").await;
    for (name, cause) in [
        ("admin", "reserved"),
        ("Anonymous", "reserved"),
        ("ann", "a built-in user"),
        ("keyed", "a built-in user"),
        ("", "1 to 256"),
        (&"x".repeat(257), "1 to 256"),
        ("a\nb", "control"),
    ] {
        assert_refused(external(&server, Some(name)).await, cause);
    }
    assert_refused(external(&server, None).await, "no common name");
    server.users.is_standby = true;
    assert_put_off(external(&server, Some("orders")).await, "standby");
    assert_put_off(external(&server, None).await, "standby");
}
