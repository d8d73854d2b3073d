//! The attributes of channels: Sender, serVer, Receiver, reQuester, svrcoNn, Clntconn, clUssdr,
//! cluster receiver (X), Amqp and mqTt.

use super::attribute::*;
use super::manager::HOST_KEYS;
use super::queues::MAX_LENGTH;

/// Those that speak MQ's own protocol.
const OWN: &str = "SVRQNCUX";
const MESSAGE: &str = "SVRQUX";
const SENDING: &str = "SVUX";
const RECEIVING: &str = "RQX";
const NO_EXITS: &str = "no exit is ever run";
const NO_BATCHES: &str = "a batch is whatever the receiver stores with one sync";

#[rustfmt::skip]
pub const ALL: &[Attribute] = &[
    choice("AFFINITY", "PREFERRED|NONE").of("C"),
    status("ALTDATE"),
    status("ALTTIME"),
    count_or("AMQPKA", "AUTO").of("A"),
    count("BACKLOG", "4096").of("T"),
    number("BATCHHB", "0", 0, 999_999).of(SENDING).idle(NO_BATCHES),
    count("BATCHINT", "0").of(SENDING).idle(NO_BATCHES),
    number("BATCHLIM", "5000", 0, 999_999).of(SENDING).idle(NO_BATCHES),
    number("BATCHSZ", "50", 1, 9999).of(MESSAGE).idle(NO_BATCHES),
    text("CERTLABL", 64).idle(HOST_KEYS),
    number("CLNTWGHT", "0", 0, 99).of("C"),
    name("CLUSNL").of("UX"),
    name("CLUSTER").of("UX"),
    number("CLWLPRTY", "0", 0, 9).of("UX"),
    number("CLWLRANK", "0", 0, 9).of("UX"),
    number("CLWLWGHT", "50", 1, 99).of("UX"),
    choices("COMPHDR", "NONE|SYSTEM").of(OWN),
    choices("COMPMSG", "NONE|RLE|ZLIBFAST|ZLIBHIGH|LZ4FAST|LZ4HIGH|ANY").of("SV")
        .differs("any method deflates the link"),
    choices("COMPMSG", "NONE|RLE|ZLIBFAST|ZLIBHIGH|LZ4FAST|LZ4HIGH|ANY").of("RQNCUX"),
    text("CONNAME", 264).of("SV")
        .differs("the far end must be a Baton queue manager, and the sender must log in to it"),
    text("CONNAME", 264).of("QCUX"),
    choice("CONVERT", "NO|YES").of(SENDING),
    choice("DEFCDISP", "PRIVATE|SHARED|FIXSHARED").rare(),
    choice("DEFRECON", "NO|YES|QMGR|DISABLED").of("C"),
    text("DESCR", 64).acts(),
    number("DISCINT", "6000", 0, 999_999).of("SV").acts(),
    number("DISCINT", "6000", 0, 999_999).of("NUX"),
    number("HBINT", "300", 0, 999_999).of("SV").acts(),
    number("HBINT", "300", 0, 999_999).of("RQNCUX").idle("the end that dials sets it"),
    text("JAASCFG", 1024).of("T"),
    count_or("KAINT", "AUTO").of(OWN),
    name("LOCLADDR").of("SVQCUXAT"),
    count("LONGRTY", "999999999").of(SENDING).acts(),
    count("LONGTMR", "1200").of(SENDING).acts(),
    count("MAXINST", "999999999").of("NA").acts(),
    count("MAXINSTC", "999999999").of("N")
        .differs("0 closes the channel, and any other has no effect; see max_connections_per_user"),
    number("MAXMSGL", "4194304", 0, MAX_LENGTH),
    text("MCANAME", 20).of("SVQUX"),
    choice("MCATYPE", "PROCESS|THREAD").of("SVQUX"),
    text("MCAUSER", 1024).of("N")
        .differs("only a client that has logged in acts as that user, who has only its grants"),
    text("MCAUSER", 1024).of("RQ").differs("the sender must log in as that user"),
    text("MCAUSER", 1024).of("SVUXAT"),
    text("MODENAME", 8).of("SVQCUX"),
    choice("MONCHL", "QMGR|OFF|LOW|MEDIUM|HIGH").of("SVRQNUX"),
    text("MRDATA", 32).of(RECEIVING),
    text("MREXIT", 128).of(RECEIVING).unsupported(NO_EXITS),
    count("MRRTY", "10").of(RECEIVING).acts(),
    count("MRTMR", "1000").of(RECEIVING).acts(),
    list("MSGDATA", 32).of(MESSAGE),
    list("MSGEXIT", 128).of(MESSAGE).unsupported(NO_EXITS),
    number("NETPRTY", "0", 0, 9).of("X"),
    choice("NPMSPEED", "FAST|NORMAL").of(MESSAGE),
    secret("PASSWORD").of("SV").acts(),
    secret("PASSWORD").of("QCU"),
    number("PORT", "5672", 0, 65_535).of("AT"),
    choice("PROPCTL", "COMPAT|NONE|ALL").of(SENDING),
    choices("PROTOCOL", "MQTTV311|MQTTV3|HTTP").of("T"),
    choice("PUTAUT", "DEF|CTX|ONLYMCA|ALTMCA").of(RECEIVING)
        .fails_closed("with CTX or ALTMCA the receiver is closed, since only its own user is checked"),
    choice("PUTAUT", "DEF|ONLYMCA").of("N").rare(),
    name("QMNAME").of("C"),
    list("RCVDATA", 32).of(OWN),
    list("RCVEXIT", 128).of(OWN).unsupported(NO_EXITS),
    status("RESETSEQ").of(MESSAGE),
    text("SCYDATA", 32).of(OWN),
    text("SCYEXIT", 128).of(OWN).fails_closed("no exit is run, so the channel is closed until it is unset"),
    list("SENDDATA", 32).of(OWN),
    list("SENDEXIT", 128).of(OWN).unsupported(NO_EXITS),
    number("SEQWRAP", "999999999", 100, MOST).of(MESSAGE),
    count("SHARECNV", "10").of("NC"),
    count("SHORTRTY", "10").of(SENDING).acts(),
    count("SHORTTMR", "60").of(SENDING).acts(),
    choice("SPLPROT", "PASSTHRU|REMOVE|ASPOLICY").of("SVRQ").rare(),
    choice("SSLCAUTH", "REQUIRED|OPTIONAL").of("RQNXAT").acts(),
    choice("SSLCAUTH", "REQUIRED|OPTIONAL").of("V"),
    text("SSLCIPH", 64)
        .differs("it requires TLS 1.2 or 1.3 with Baton's own ciphers, whichever is named"),
    secret("SSLKEYP").of("T"),
    text("SSLKEYR", 256).of("T"),
    text("SSLPEER", 1024).of("RQNCUXA").acts(),
    text("SSLPEER", 1024).of("SV")
        .fails_closed("a sender verifies the host name instead, and does not start until it is unset"),
    choice("STATCHL", "QMGR|OFF|LOW|MEDIUM|HIGH").of(MESSAGE),
    name("TMPMODEL").or("SYSTEM.DEFAULT.MODEL.QUEUE").of("A"),
    text("TMPQPRFX", 32).or("AMQP.*").of("A"),
    text("TPNAME", 64).of("SVQCUX"),
    name("TPROOT").or("SYSTEM.BASE.TOPIC").of("A"),
    choice("TRPTYPE", "TCP|LU62|NETBIOS|SPX").acts().unsupported("it is always TCP"),
    choice("USECLTID", "NO|YES").of("AT"),
    choice("USEDLQ", "YES|NO").of("RQ").acts(),
    choice("USEDLQ", "YES|NO").of("SVUX"),
    text("USERID", 1024).of("SV").differs("the sender logs in as that user"),
    text("USERID", 1024).of("QCU"),
    name("XMITQ").of("SV").acts(),
];
