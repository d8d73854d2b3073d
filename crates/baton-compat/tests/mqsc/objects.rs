//! Defining, altering, displaying and deleting.

use baton_compat::{Manager, Verdict, ask};
use baton_model::admin::{AdminReply, AdminRequest};
use baton_model::gateway::{Family, GatewayState, GatewayStatus};

use crate::Estate;

impl Estate {
    pub fn gateway(&mut self, name: &str) -> Box<GatewayStatus> {
        let request = AdminRequest::GatewayShow { family: Family::Channel, name: name.into() };
        ask!(self, request, AdminReply::Gateway(it) => it).unwrap()
    }

    fn bridges(&mut self) -> Vec<String> {
        let all = ask!(self, AdminRequest::BridgeList, AdminReply::Bridges(it) => it).unwrap();
        all.iter().map(|it| format!("{} {}", it.source, it.target)).collect()
    }
}

#[test]
fn defaults_come_from_ibm_then_from_the_default_object_or_like() {
    let mut estate = Estate::with(
        "DEFINE QL(A) DEFBIND(GROUP)\nALTER QL(SYSTEM.DEFAULT.LOCAL.QUEUE) MAXDEPTH(9)\nDEFINE QL(B)\n\
         DEFINE QL(C) LIKE(A)\nDEFINE QL(D) LIKE(A) DESCR('d')\nDEFINE QL(D) REPLACE\nALTER QL(C) PUT(DISABLED)",
    );
    let depths = ["A", "B", "C", "D"].map(|name| estate.queue(name).attributes.max_depth);
    assert_eq!((depths, estate.queue("A").attributes.max_length), ([5000, 9, 5000, 9], 4 << 20));
    let grouped = "QUEUE(A) TYPE(QLOCAL) DEFBIND(GROUP)|QUEUE(C) TYPE(QLOCAL) DEFBIND(GROUP)";
    assert_eq!(estate.shown("Q(*) WHERE(DEFBIND EQ GROUP)"), grouped);
    assert_eq!(estate.shown("QL(D*) DESCR"), "QUEUE(D) TYPE(QLOCAL) DESCR( )");
    assert_eq!(estate.shown("QL(*) WHERE(MAXDEPTH LT 10)").matches("QUEUE(").count(), 3);
}

#[test]
fn like_copies_the_attributes_of_other_platforms_too() {
    let mut estate = Estate::with("DEFINE QL(A) STGCLASS(S)\nDEFINE QL(B) LIKE(A)");
    assert_eq!(estate.shown("QL(B) STGCLASS"), "QUEUE(B) TYPE(QLOCAL) STGCLASS(S)");
}

#[test]
fn native_attributes_stay_the_truth() {
    let mut estate = Estate::with(
        "DEFINE QL(Q) MAXDEPTH(7) DEFSOPT(EXCL) DEFPSIST(YES)\nALTER QMGR MAXUMSGS(999999)",
    );
    assert!(!estate.queue("Q").attributes.share);
    assert_eq!(estate.shown("QMGR MAXUMSGS"), "QMNAME(QM1) MAXUMSGS(999999)");
    estate.natively(
        r#"[{"command":"queue_alter","name":"Q","attributes":{"max_depth":"0","share":"true","order":"strict"}},
            {"command":"manager_alter","attributes":{"max_unit_messages":"5"}}]"#,
    );
    estate.load("ALTER QL(Q) DESCR('x')");
    let expected = "QUEUE(Q) TYPE(QLOCAL) DEFPSIST(YES) DEFSOPT(SHARED) MAXDEPTH(999999999) SHARE";
    assert_eq!(estate.shown("QL(Q) MAXDEPTH DEFSOPT SHARE DEFPSIST"), expected);
    assert_eq!(estate.shown("QMGR MAXUMSGS"), "QMNAME(QM1) MAXUMSGS(5)");
    let attributes = estate.queue("Q").attributes;
    assert_eq!((attributes.max_depth, attributes.order.to_string()), (0, "strict".into()));
}

#[test]
fn an_attribute_without_effect_is_listed_once() {
    let run = Estate::with("")
        .load("DEFINE QL(A) DEFPSIST(YES) MAXDEPTH(1)\nDEFINE QL(B) DEFPSIST(NO) CLUSTER(C)");
    run.assert_says(Verdict::WithoutEffect, "DEFPSIST");
    run.assert_says(Verdict::Works, "MAXDEPTH");
    run.assert_says(Verdict::Unsupported, "CLUSTER");
    assert_eq!(run.report.of(Verdict::WithoutEffect).next().unwrap().subjects, ["A", "B"]);
}

#[test]
fn what_a_queue_names_may_be_defined_later() {
    let mut estate =
        Estate::with("DEFINE QALIAS(A) TARGET(T) TARGTYPE(TOPIC)\nDEFINE QL(Q) STREAMQ(Z)");
    estate.load("DEFINE QL(Z)\nDEFINE TOPIC(T) TOPICSTR('news/eu')\nDEFINE SUB(S) TOPICOBJ(T) TOPICSTR('+') DEST(Z)");
    assert_eq!(estate.queue("A").attributes.target.as_deref(), Some("topic://news/eu"));
    assert_eq!(estate.shown("QA(A) TARGQ"), "QUEUE(A) TYPE(QALIAS) TARGET(T)");
    assert_eq!(estate.bridges(), ["queue:Q queue:Z", "topic:news/eu/+ queue:Z"]);
    assert_eq!(estate.number("DEFINE TOPIC(U) TOPICSTR('news.eu')"), "8150");
    estate.load("DELETE QL(Q)\nDELETE SUB(S)\nDELETE TOPIC(T)\nDELETE QL(Z)\nDELETE QA(A)");
    assert_eq!(estate.definitions(), Estate::with("").definitions());
}

#[test]
fn senders_wait_to_be_started_and_may_share_a_queue() {
    let mut estate = Estate::with(
        "DEFINE QL(X) USAGE(XMITQ)\nDEFINE CHL(A) CHLTYPE(SDR) XMITQ(X) CONNAME('a(1), ::1') HBINT(0)\n\
         DEFINE CHL(B) CHLTYPE(SDR) LIKE(A) SSLCIPH(ANY)\nDEFINE CHL(B) CHLTYPE(CLNTCONN) CONNAME(B)",
    );
    assert_eq!(estate.gateway("A").attributes["url"], "amqp://a:1,[::1]:1414");
    assert_eq!(
        (estate.gateway("A").state, estate.number("DIS CHS(*)")),
        (GatewayState::Stopped, "8420".into())
    );
    estate.load("START CHL(B)");
    assert_eq!(estate.gateway("B").attributes["xmit_queue"], "X");
    assert_eq!(estate.number("START CHL(A)"), "9531");
    let expected = "CHANNEL(A) CHLTYPE(SDR) HBINT(0) XMITQ(X)";
    assert_eq!(estate.shown("CHL(A) XMITQ HBINT"), expected);
    assert_eq!(estate.shown("CHL(B) DESCR").matches("CHANNEL(B)").count(), 2);

    estate
        .load("ALTER CHL(B) CHLTYPE(SDR) SSLPEER('CN=far')")
        .assert_says(Verdict::FailsClosed, "SSLPEER");
    assert_eq!(
        (estate.gateway("B").state, estate.number("START CHL(B)")),
        (GatewayState::Stopped, "8101".into())
    );
    estate.load("STOP CHL(A)\nRESET CHL(B) SEQNUM(8)\nRESOLVE CHL(B) ACTION(BACKOUT)");
    assert_eq!(estate.gateway("B").sequence, Some(7));
    assert!(estate.shown("CHS(A)").contains("STATUS(STOPPED)"));
}

#[test]
fn each_kind_is_created_changed_displayed_and_deleted() {
    let mut estate = Estate::with("");
    for (object, parameters, numbers) in [
        ("QMODEL", "DEFTYPE(PERMDYN)", "8006 8008 8409 8007"),
        ("QREMOTE", "RNAME('') RQMNAME('')", "8006 8008 8409 8007"),
        ("CHANNEL", "CHLTYPE(CLUSSDR)", "8014 8016 8414 8015"),
        ("CHANNEL", "CHLTYPE(RQSTR)", "8014 8016 8414 8015"),
        ("CHANNEL", "CHLTYPE(SVRCONN)", "8014 8016 8414 8015"),
        ("TOPIC", "TOPICSTR('a/')", "8690 8691 8633 8692"),
        ("LISTENER", "TRPTYPE(TCP) PORT(1)", "8626 8623 8630 8628"),
        ("SERVICE", "STARTARG(+QMNAME+)", "8625 8624 8629 8627"),
        ("PROCESS", "APPLICID('/x')", "8010 8012 8407 8011"),
        ("NAMELIST", "NAMES(A,'b')", "8552 8551 8550 8553"),
        ("AUTHINFO", "AUTHTYPE(OCSP)", "8563 8567 8566 8564"),
    ] {
        let created = estate.number(&format!("DEFINE {object}(X) {parameters}"));
        let changed = estate.number(&format!("ALTER {object}(X) {parameters} DESCR('new')"));
        assert!(estate.shown(&format!("{object}(X)")).contains("DESCR(new)"), "{object}");
        let [shown, deleted] =
            ["DISPLAY", "DELETE"].map(|verb| estate.number(&format!("{verb} {object}(X)")));
        assert_eq!([created, changed, shown, deleted].join(" "), numbers);
        assert_eq!(estate.definitions(), Estate::with("").definitions(), "{object}");
    }
}
