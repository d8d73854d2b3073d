//! What is read, and what is printed.

use baton_compat::{Report, Verdict, mqsc};

use crate::Estate;

#[test]
fn the_output_is_runmqscs() {
    let script = "* first\ndef ql(a) +\n  descr('It''s')\ndis ql(a) descr share boqname\nDEFINE QL(A)\n\
                  DEFINE QL(B) MAXDEPT(1)\nend\nDEFINE QL(C)";
    let run = Estate::with("").run(script);
    let expected = "Starting MQSC for queue manager QM1.


       : * first
     1 : def ql(a) +
       :   descr('It''s')
AMQ8006I: IBM MQ queue created.
     2 : dis ql(a) descr share boqname
AMQ8409I: Display Queue details.
   QUEUE(A)                                TYPE(QLOCAL)
   BOQNAME( )                              DESCR(It's)
   SHARE
     3 : DEFINE QL(A)
AMQ8150E: IBM MQ object already exists.
     4 : DEFINE QL(B) MAXDEPT(1)
AMQ8405I: Syntax error detected at or near end of command segment below:-
DEFINE QL(B) MAXDEPT(1)

AMQ8427I: Valid syntax for the MQSC command:
  MAXDEPT is not a parameter of DEFINE QLOCAL; did you mean MAXDEPTH?

     5 : end
4 MQSC commands read.
One command has a syntax error.
One valid MQSC command could not be processed.
";
    assert_eq!((run.status, run.output.split_once('\n').unwrap().1), (10, expected));
    let places: Vec<_> = run.report.of(Verdict::Error).map(|it| it.at.to_string()).collect();
    assert_eq!(places, ["a.mqsc:5", "a.mqsc:6"]);
}

#[test]
fn every_spelling_defines_the_same() {
    let clean =
        Estate::with("DEFINE QLOCAL('A.B') DESCR('订单 x') MAXDEPTH(7) NOSHARE").definitions();
    for script in [
        "def ql ( a.b ),descr ('订单 x  '),maxdepth( 007 ) noshare;",
        "\tDEFINE\tQLOCAL(A.+  \n* comment +\n\n   B) DESCR('订单-\n x') MAX+\n DEPTH(7) NOSHARE ; * why",
    ] {
        assert_eq!(Estate::with(script).definitions(), clean, "{script}");
    }
}

#[test]
fn mistakes_get_mqs_numbers_and_change_nothing() {
    let mut estate = Estate::with("DEFINE QLOCAL(Q)\nDEFINE CHANNEL(C) CHLTYPE(RCVR)");
    let before = estate.definitions();
    let (long, huge) = (format!("DEFINE QL('{}')", "x".repeat(49)), "A".repeat(70_000));
    for (command, number) in [
        ("# comment", "8405"),
        (" * comment", "8405"),
        ("DEFI QL(A)", "8405"),
        ("DEL QL(Q)", "8405"),
        ("DEFINE QL(A) MAXDEPTH(1) MAXDEPTH(2)", "8405"),
        ("DEFINE QL(A) SHARE NOSHARE", "8405"),
        ("DEFINE QL(A) DESCR(two words)", "8405"),
        ("DEFINE QL(A) DESCR('open", "8405"),
        ("DEFINE QL(A) DESCR(‘curly’)", "8405"),
        ("DEFINE QL(A) CURDEPTH(1)", "8405"),
        ("DEFINE QL(A) +", "8405"),
        ("DEFINE QL(A); DEFINE QL(B)", "8405"),
        ("DEFINE QALIAS(A) MAXDEPTH(1)", "8405"),
        ("DEFINE CHANNEL(A)", "8405"),
        ("DEFINE CHANNEL(A) CHLTYPE(SVRCONN) XMITQ(Q)", "8405"),
        ("DISPLAY QL(*) WHERE(CURDEPTH IS 1)", "8405"),
        ("SET AUTHREC OBJTYPE(QUEUE) GROUP('g') AUTHADD(GET)", "8405"),
        (long.as_str(), "8413"),
        (huge.as_str(), "8413"),
        ("DEFINE QL(A-B)", "8424"),
        ("DEFINE QL('A.*') EXTENDED", "8424"),
        ("DEFINE QL(A) DEFPRTY(10)", "8425"),
        ("DEFINE CHANNEL(A) CHLTYPE(SDR)", "8425"),
        ("DEFINE TOPIC(T)", "8425"),
        ("SET CHLAUTH(C) TYPE(ADDRESSMAP) ADDRESS(*)", "8425"),
        ("DEFINE QL(A) LIKE(NONE)", "8147"),
        ("ALTER QL('q') MAXDEPTH(1)", "8147"),
        ("DISPLAY QL(X*)", "8147"),
        ("DEFINE SUB(S) TOPICSTR('t') DEST(NONE)", "8147"),
        ("DEFINE QL(SYSTEM.DEFAULT.LOCAL.QUEUE)", "8150"),
        ("DEFINE QALIAS(Q) REPLACE", "8151"),
        ("ALTER CHANNEL(C) CHLTYPE(SVRCONN)", "8151"),
        ("DELETE QALIAS(Q)", "8151"),
        ("DISPLAY CHSTATUS(C)", "8420"),
        ("SET CHLAUTH(C) TYPE(USERMAP) CLNTUSER('u') ACTION(REMOVE)", "8884"),
        ("REFRESH CLUSTER(X)", "8101"),
        ("DISPLAY QSTATUS(*) WHERE(MSGAGE GT 600)", "8101"),
        ("DISPLAY CHANNEL(*) WHERE(ALTDATE LT '2020-01-01')", "8101"),
        ("DEFINE QL(A) STREAMQ(A)", "8425"),
    ] {
        assert_eq!(estate.number(command), number, "{command:.80}");
    }
    assert_eq!(estate.definitions(), before);
}

#[test]
fn a_stray_character_in_a_keyword_is_named() {
    for (command, character) in [
        ("\u{feff}DEFINE QL(A)", "U+FEFF"),
        ("\u{1b}[32mDEFINE QL(A)", "U+001B"),
        ("DEFINE QL(A) D\u{415}SCR('a')", "U+0415"),
        ("DISPLAY QMGR 订单", "U+8BA2"),
    ] {
        Estate::with("").run(command).assert_says(Verdict::Error, character);
    }
}

#[test]
fn a_secret_is_never_echoed_or_kept() {
    let mut estate = Estate::with("");
    let run = estate.run(
        "DEFINE AUTHINFO(L) AUTHTYPE(IDPWLDAP) ldappwd ('hun+\n  ter2')\n\
         DEFINE CHANNEL(S) CHLTYPE(SDR) CONNAME('127.0.0.1(1)') XMITQ(X) PASSWORD('hun)ter2')\n\
         ALTER QMGR KEYRPWD('hunter2') WRONG\nALTER QMGR KEYRPWD('hunter2\nALTER QMGR INITKEY(hunter2 +",
    );
    let all = format!("{} {} {:?}", run.output, run.report, estate.definitions()).to_lowercase();
    assert!(!all.contains("hun") && !all.contains("ter2"), "{all}");
    assert_eq!(estate.shown("CHANNEL(S) PASSWORD"), "CHANNEL(S) CHLTYPE(SDR) PASSWORD(********)");
    run.assert_says(Verdict::Unsupported, "LDAPPWD");
}

#[test]
fn syntax_is_verified_without_a_queue_manager() {
    let (mut out, mut report) = (Vec::new(), Report::default());
    let options = mqsc::Options { is_quiet: true, ..Default::default() };
    let session = mqsc::Session::new(None, "f", options, &mut out, &mut report);
    assert_eq!(session.run("DELETE QLOCAL(NONE)").unwrap(), 0);
    let expected = "\n\n\nOne MQSC command read.\nNo commands have a syntax error.\n";
    assert!(String::from_utf8(out).unwrap().ends_with(expected));
}

#[test]
fn completion_knows_the_grammar() {
    for (line, start, words) in [
        ("de", 0, "DEFINE DELETE"),
        ("def q", 4, "QALIAS QLOCAL QMODEL QREMOTE"),
        ("def ql(a) maxd", 10, "MAXDEPTH("),
        ("def ql(a) usage(", 16, "NORMAL XMITQ"),
        ("def chl(a) chltype(s", 19, "SDR SVR SVRCONN"),
        ("dis qs(*) curd", 10, "CURDEPTH"),
    ] {
        let (from, found) = mqsc::complete(line);
        assert_eq!((from, found.join(" ").as_str()), (start, words), "{line}");
    }
}
