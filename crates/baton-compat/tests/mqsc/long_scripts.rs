//! What a script remembers from one command to the next.

use baton_compat::{Report, mqsc};
use baton_model::admin::AdminRequest;

use crate::Estate;

/// How many bytes of replies the script reads.
fn cost(estate: &mut Estate, script: &str) -> usize {
    let (mut bytes, mut report) = (0, Report::default());
    let mut counting = |request: AdminRequest| {
        estate.0.ask(request).inspect(|reply| bytes += serde_json::to_vec(reply).unwrap().len())
    };
    let status = mqsc::run_script(&mut counting, "a.mqsc", script, &mut Vec::new(), &mut report);
    assert_eq!(status.unwrap(), 0, "{report}");
    bytes
}

#[test]
fn what_definitions_read_grows_only_with_their_number() {
    for command in [
        "DEFINE CHL(C#) CHLTYPE(SDR) CONNAME('127.0.0.1(1)') XMITQ(X#)",
        "DEFINE CHL(C#) CHLTYPE(RCVR)",
        "DEFINE SUB(S#) TOPICSTR('t/#') DEST(Q)",
        "DEFINE SUB(S#) TOPICSTR('t/#') DESTCLAS(MANAGED)",
    ] {
        let [few, many] = [10, 60].map(|count| {
            let numbered = |n: u32| command.replace('#', &n.to_string()) + " REPLACE\n";
            let script = String::from_iter((0..count).map(numbered));
            let mut estate = Estate::with("DEFINE QL(Q)");
            [cost(&mut estate, &script), cost(&mut estate, &script)]
        });
        assert!(many[0] < 8 * few[0] && many[1] < 8 * few[1], "{command}: {few:?}, {many:?}");
    }
}

#[test]
fn a_script_defines_the_same_as_its_commands_one_by_one() {
    let script = "DEFINE QL(Q)
        SET CHLAUTH('R.GUARDED.*') TYPE(ADDRESSMAP) ADDRESS('10.*') USERSRC(NOACCESS)
        DEFINE CHL(R.OPEN) CHLTYPE(RCVR) MCAUSER('both')
        DEFINE CHL(R.GUARDED.1) CHLTYPE(RCVR)
        DEFINE CHL(R.GUARDED.2) CHLTYPE(RCVR) MCAUSER('both')
        SET CHLAUTH('R.GUARDED.3') TYPE(ADDRESSMAP) ADDRESS('11.*') USERSRC(NOACCESS)
        DEFINE CHL(R.GUARDED.3) CHLTYPE(RCVR)
        ALTER CHL(R.OPEN) CHLTYPE(RCVR) MCAUSER('own')
        DELETE CHL(R.GUARDED.1)
        DEFINE CHL(R.GUARDED.4) CHLTYPE(RCVR)
        DEFINE CHL(S.1) CHLTYPE(SDR) CONNAME('127.0.0.1(1)') XMITQ(X)
        DEFINE CHL(S.2) CHLTYPE(SDR) CONNAME('127.0.0.1(1)') XMITQ(X)
        DELETE CHL(S.1)
        DEFINE CHL(S.3) CHLTYPE(SDR) CONNAME('127.0.0.1(1)') XMITQ(X)
        ALTER CHL(S.3) CHLTYPE(SDR) XMITQ(Y)
        DEFINE CHL(S.4) CHLTYPE(SDR) CONNAME('127.0.0.1(1)') XMITQ(X)
        DEFINE CHL(S.5) CHLTYPE(SDR) CONNAME('127.0.0.1(1)') XMITQ(Y)
        DEFINE SUB(A) TOPICSTR('a/b') DEST(Q)
        ALTER SUB(A) SELECTOR('n = 1')
        DEFINE SUB(B) TOPICSTR('b') DESTCLAS(MANAGED)
        DELETE SUB(B)
        DEFINE SUB(B) LIKE(A) TOPICSTR('c')";
    let mut apart = Estate::with("");
    let lines = Vec::from_iter(script.lines());
    for end in 1..=lines.len() {
        apart.load(lines[end - 1]);
        let mut whole = Estate::with(&lines[..end].join("\n"));
        assert_eq!(whole.definitions(), apart.definitions(), "{}", lines[end - 1]);
    }
    assert_eq!(apart.gateway("S.4").attributes["xmit_queue"], "X");
}
