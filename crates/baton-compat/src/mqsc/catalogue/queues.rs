//! The attributes of queues: Local, Alias, Remote and Model.

use super::attribute::*;

pub const NO_CLUSTERS: &str = "there are no clusters, so nothing is advertised; use remote queues";
pub const OWN_HEADER: &str = "an AMQP message always carries its own";
pub const MAX_LENGTH: u64 = 100 << 20;

#[rustfmt::skip]
pub const ALL: &[Attribute] = &[
    choice("ACCTQ", "QMGR|ON|OFF").of("LM"),
    status("ALTDATE"),
    status("ALTTIME"),
    name("BOQNAME").of("LM").acts(),
    count("BOTHRESH", "0").of("LM")
        .differs("the queue manager moves the message, where in MQ the client does"),
    count_or("CAPEXPRY", "NOLIMIT"),
    text("CFSTRUCT", 12).of("LM").rare(),
    text("CLCHNAME", 20).of("LM"),
    name("CLUSNL").of("LAR").unsupported(NO_CLUSTERS),
    name("CLUSTER").of("LAR").unsupported(NO_CLUSTERS),
    number("CLWLPRTY", "0", 0, 9).of("LAR"),
    number("CLWLRANK", "0", 0, 9).of("LAR"),
    choice("CLWLUSEQ", "QMGR|ANY|LOCAL").of("L"),
    status("CRDATE").of("LM"),
    status("CRTIME").of("LM"),
    status("CURDEPTH").of("L"),
    text("CUSTOM", 128),
    choice("DEFBIND", "OPEN|NOTFIXED|GROUP").of("LAR"),
    choice("DEFPRESP", "SYNC|ASYNC"),
    number("DEFPRTY", "0", 0, 9).idle(OWN_HEADER),
    choice("DEFPSIST", "NO|YES").idle(OWN_HEADER),
    choice("DEFREADA", "NO|YES|DISABLED").of("LAM"),
    choice("DEFSOPT", "SHARED|EXCL").of("LM")
        .differs("EXCL acts as NOSHARE, since no consumer can ask to share"),
    status("DEFTYPE").of("L"),
    choice("DEFTYPE", "TEMPDYN|PERMDYN|SHAREDYN").of("M").acts(),
    text("DESCR", 64).acts(),
    choice("DISTL", "NO|YES").of("LM"),
    choice("GET", "ENABLED|DISABLED").of("LAM").acts(),
    flag("HARDENBO", "HARDENBO").of("LM").idle("backout counts always survive a restart"),
    choice("IMGRCOVQ", "QMGR|YES|NO").of("LM"),
    choice("INDXTYPE", "NONE|MSGID|CORRELID|GROUPID|MSGTOKEN").of("LM").rare(),
    name("INITQ").of("LM").acts(),
    status("IPPROCS").of("L"),
    count("MAXDEPTH", "5000").of("LM").acts(),
    count_or("MAXFSIZE", "DEFAULT").of("LM"),
    number("MAXMSGL", "4194304", 0, MAX_LENGTH).of("LM").acts(),
    choice("MONQ", "QMGR|OFF|LOW|MEDIUM|HIGH").of("LM"),
    choice("MSGDLVSQ", "PRIORITY|FIFO").of("LM")
        .differs("with FIFO every message gets priority 4"),
    choice("NPMCLASS", "NORMAL|HIGH").of("LM")
        .idle("non-persistent messages never survive a restart"),
    status("OPPROCS").of("L"),
    choice("OTELPCTL", "QMGR|MANUAL|AUTO").rare(),
    choice("OTELTRAC", "QMGR|ON|OFF").rare(),
    name("PROCESS").of("LM").acts(),
    choice("PROPCTL", "COMPAT|NONE|ALL|FORCE|V6COMPAT").of("LAM"),
    choice("PUT", "ENABLED|DISABLED").acts(),
    number("QDEPTHHI", "80", 0, 100).of("LM").acts(),
    number("QDEPTHLO", "20", 0, 100).of("LM").acts(),
    choice("QDPHIEV", "DISABLED|ENABLED").of("LM").acts(),
    choice("QDPLOEV", "DISABLED|ENABLED").of("LM").acts(),
    choice("QDPMAXEV", "ENABLED|DISABLED").of("LM").acts(),
    choice("QSVCIEV", "NONE|HIGH|OK").of("LM"),
    count("QSVCINT", "999999999").of("LM"),
    count("RETINTVL", "999999999").of("LM"),
    name("RNAME").of("R").acts(),
    name("RQMNAME").of("R").acts(),
    choice("SCOPE", "QMGR|CELL").of("LAR"),
    flag("SHARE", "SHARE").of("LM").acts(),
    choice("STATQ", "QMGR|ON|OFF").of("LM"),
    text("STGCLASS", 8).of("LM").rare(),
    name("STREAMQ").of("L").differs(
        "it is a bridge, so producers need `send` on that queue too, a copy that is refused fails \
         the put as with MUSTDUP, and nothing is copied until that queue is defined"),
    name("STREAMQ").of("M"),
    choice("STRMQOS", "BESTEF|MUSTDUP").of("LM").idle("it is always MUSTDUP"),
    name("TARGET").of("A").acts(),
    choice("TARGTYPE", "QUEUE|TOPIC").of("A").acts(),
    text("TRIGDATA", 64).of("LM").acts(),
    number("TRIGDPTH", "1", 1, MOST).of("LM").acts(),
    flag("TRIGGER", "NOTRIGGER").of("LM").acts(),
    number("TRIGMPRI", "0", 0, 9).of("LM").acts(),
    choice("TRIGTYPE", "FIRST|EVERY|DEPTH|NONE").of("LM").acts(),
    choice("USAGE", "NORMAL|XMITQ").of("L").acts(),
    choice("USAGE", "NORMAL|XMITQ").of("M"),
    name("XMITQ").of("R").acts(),
];
