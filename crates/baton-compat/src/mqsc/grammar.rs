//! Which verbs go with which objects, and the options of each.

use super::catalogue::Noun;
use super::catalogue::attribute::*;
use super::catalogue::records::{AUTHREC, CHLAUTH, IGNSTATE};

#[derive(Clone, Copy, PartialEq)]
pub enum Name {
    None,
    Optional,
    Required,
}

pub struct Production {
    pub verb: &'static str,
    /// Separated by `|`.
    pub objects: &'static str,
    pub name: Name,
    pub options: &'static [Attribute],
}

const fn production(
    verb: &'static str,
    objects: &'static str,
    name: Name,
    options: &'static [Attribute],
) -> Production {
    Production { verb, objects, name, options }
}

/// Baton's own: lifts MQ's limits on names and sizes.
pub const EXTENDED: &str = "EXTENDED";

/// Baton's own: the client channel has native rules, and must be closed wherever it lacks them.
pub const GUARDED: &str = "GUARDED";

/// Those of z/OS, which every command takes.
pub const SCOPES: &[Attribute] = &[name("CMDSCOPE"), name("QSGDISP"), name("CHLDISP")];

const DEFINED: &str = "QLOCAL|QALIAS|QREMOTE|QMODEL|CHANNEL|TOPIC|SUB|LISTENER|SERVICE|PROCESS|\
                       NAMELIST|AUTHINFO|COMMINFO";
const QUEUE_TYPE: Attribute = choice("TYPE", "ALL|QLOCAL|QALIAS|QREMOTE|QMODEL|QCLUSTER");
const CHANNEL_TYPES: &str = "ALL|SDR|SVR|RCVR|RQSTR|SVRCONN|CLNTCONN|CLUSSDR|CLUSRCVR|AMQP|MQTT";
const CHLTYPE: Attribute = choice("CHLTYPE", CHANNEL_TYPES);
const CONNAME: Attribute = text("CONNAME", 264);
const FORCE: Attribute = flag("FORCE", "");

#[rustfmt::skip]
pub const PRODUCTIONS: &[Production] = &[
    production("DEFINE", DEFINED, Name::Required,
        &[text("LIKE", 10_240), flag("REPLACE", ""), flag(EXTENDED, ""), flag(GUARDED, ""), FORCE]),
    production("ALTER", DEFINED, Name::Required, &[flag(EXTENDED, ""), FORCE]),
    production("ALTER", "QMGR", Name::None, &[flag(EXTENDED, ""), FORCE]),
    production("DELETE", DEFINED, Name::Required, &[flag("PURGE", ""), choice("AUTHREC", "YES|NO"),
        choice("CHLTABLE", "QMGRTBL|CLNTTBL"), CHLTYPE, IGNSTATE]),
    production("DELETE", "AUTHREC", Name::None, AUTHREC),
    production("SET", "AUTHREC", Name::None, AUTHREC),
    production("SET", "CHLAUTH", Name::Required, CHLAUTH),
    production("CLEAR", "QLOCAL", Name::Required, &[]),
    production("START", "CHANNEL|SERVICE", Name::Required, &[IGNSTATE]),
    production("START", "LISTENER", Name::Optional, &[IGNSTATE]),
    production("STOP", "CHANNEL", Name::Required, &[choice("MODE", "QUIESCE|FORCE|TERMINATE"),
        choice("STATUS", "STOPPED|INACTIVE"), CONNAME, IGNSTATE]),
    production("STOP", "SERVICE", Name::Required, &[IGNSTATE]),
    production("STOP", "LISTENER", Name::Optional, &[IGNSTATE]),
    production("STOP", "CONN", Name::Required, &[text("EXTCONN", 32)]),
    production("RESET", "CHANNEL", Name::Required, &[number("SEQNUM", "1", 1, MOST)]),
    production("RESOLVE", "CHANNEL", Name::Required, &[choice("ACTION", "COMMIT|BACKOUT")]),
    production("PING", "CHANNEL", Name::Required, &[number("DATALEN", "16", 16, 32_768)]),
    production("PING", "QMGR", Name::None, &[]),
    production("REFRESH", "SECURITY", Name::Optional, &[choice("TYPE", "AUTHSERV|CONNAUTH|SSL|CLASSES")]),
    production("DISPLAY", "QMGR|QMSTATUS", Name::None, &[]),
    production("DISPLAY", "QUEUE|QLOCAL|QALIAS|QREMOTE|QMODEL", Name::Required,
        &[QUEUE_TYPE, name("CLUSTER"), name("CLUSNL"), choice("TARGTYPE", "QUEUE|TOPIC")]),
    production("DISPLAY", "CHANNEL", Name::Required, &[CHLTYPE, choice("TYPE", CHANNEL_TYPES)]),
    production("DISPLAY", "TOPIC", Name::Required, &[choice("TYPE", "LOCAL|ALL|CLUSTER"), name("CLUSTER")]),
    production("DISPLAY", "SUB", Name::Required, &[choice("SUBTYPE", "USER|ALL|ADMIN|API|PROXY"),
        choice("DURABLE", "ALL|YES|NO")]),
    production("DISPLAY", "LISTENER", Name::Required, &[choice("TRPTYPE", "ALL|TCP|LU62|NETBIOS|SPX")]),
    production("DISPLAY", "AUTHINFO", Name::Required, &[choice("AUTHTYPE", "ALL|IDPWOS|IDPWLDAP|CRLLDAP|OCSP")]),
    production("DISPLAY", "SERVICE|PROCESS|NAMELIST|COMMINFO|LSSTATUS|SVSTATUS", Name::Required, &[]),
    production("DISPLAY", "AUTHREC", Name::None, AUTHREC),
    production("DISPLAY", "CHLAUTH", Name::Required, CHLAUTH),
    production("DISPLAY", "QSTATUS", Name::Required, &[choice("TYPE", "QUEUE|HANDLE"),
        choice("OPENTYPE", "ALL|INPUT|OUTPUT")]),
    production("DISPLAY", "CHSTATUS", Name::Required, &[CHLTYPE, CONNAME, name("XMITQ")]),
    production("DISPLAY", "CONN", Name::Required, &[choice("TYPE", "CONN|HANDLE|ALL|*"), text("EXTCONN", 32)]),
];

/// Commands of MQ's that have no counterpart.
#[rustfmt::skip]
pub const UNSUPPORTED: &[(&str, &str)] = &[
    ("CLEAR", "TOPICSTR"),
    ("DELETE", "POLICY"),
    ("DISPLAY", "APSTATUS|AUTHSERV|CHINIT|CLUSQMGR|CMDSERV|ENTAUTH|POLICY|PUBSUB|QCLUSTER|SBSTATUS|TCLUSTER|TPSTATUS"),
    ("PURGE", "CHANNEL"),
    ("REFRESH", "CLUSTER|QMGR"),
    ("RESET", "CLUSTER|QMGR|QSTATS"),
    ("RESUME", "QMGR"),
    ("SET", "LOG|POLICY"),
    ("START", "CHINIT|CMDSERV"),
    ("SUSPEND", "QMGR"),
];

#[rustfmt::skip]
const SYNONYMS: &[(&str, &str)] = &[
    ("DEF", "DEFINE"), ("ALT", "ALTER"), ("DIS", "DISPLAY"), ("STA", "START"), ("REF", "REFRESH"),
    ("RES", "RESOLVE"), ("Q", "QUEUE"), ("QL", "QLOCAL"), ("QA", "QALIAS"), ("QR", "QREMOTE"),
    ("QM", "QMODEL"), ("QC", "QCLUSTER"), ("QS", "QSTATUS"), ("CHL", "CHANNEL"), ("CHS", "CHSTATUS"),
    ("LSTR", "LISTENER"), ("NL", "NAMELIST"), ("PRO", "PROCESS"), ("SEC", "SECURITY"),
    ("QMS", "QMSTATUS"), ("TPS", "TPSTATUS"), ("CHI", "CHINIT"),
];

pub fn in_full(word: &str) -> &str {
    SYNONYMS.iter().find(|(short, _)| *short == word).map_or(word, |(_, full)| *full)
}

pub fn find(verb: &str, object: &str) -> Option<&'static Production> {
    PRODUCTIONS.iter().find(|it| it.verb == verb && is_among(it.objects, object))
}

pub fn verbs() -> Vec<&'static str> {
    let mut verbs: Vec<_> = PRODUCTIONS.iter().map(|it| it.verb).collect();
    verbs.sort_unstable();
    verbs.dedup();
    verbs
}

pub fn objects_of(verb: &str) -> Vec<&'static str> {
    let productions = PRODUCTIONS.iter().filter(|it| it.verb == verb);
    productions.flat_map(|it| it.objects.split('|')).collect()
}

/// What DISPLAY may ask for.
pub fn displayable(object: &str) -> Vec<&'static str> {
    if let Some(class) = Noun::of(object).map(Noun::class) {
        let own = class.attributes.iter().map(|it| it.keyword);
        let heads = [class.keyword, class.type_keyword, "QMNAME"];
        return own.chain(heads).filter(|it| !it.is_empty()).collect();
    }
    let recorded = match object {
        "AUTHREC" => "PROFILE ENTITY ENTTYPE OBJTYPE AUTHLIST",
        "CHLAUTH" => {
            "CHLAUTH TYPE DESCR CUSTOM SSLPEER SSLCERTI ADDRESS CLNTUSER QMNAME ADDRLIST USERLIST \
             MCAUSER USERSRC CHCKCLNT WARN"
        }
        "QSTATUS" => {
            "QUEUE TYPE CURDEPTH IPPROCS OPPROCS UNCOM APPLDESC APPLTAG APPLTYPE CHANNEL CONNAME \
             INPUT USERID"
        }
        "CHSTATUS" => {
            "CHANNEL CHLTYPE CONNAME CURRENT RQMNAME STATUS XMITQ CHSTADA CHSTATI CURMSGS CURSEQNO \
             INDOUBT LSTSEQNO MCAUSER MSGS RAPPLTAG RPRODUCT SSLPEER XQMSGSA"
        }
        "CONN" => {
            "CONN TYPE APPLDESC APPLTAG APPLTYPE CHANNEL CONNAME OBJNAME OBJTYPE UOWSTATE UOWSTDA \
             UOWSTTI USERID"
        }
        "LSSTATUS" => {
            "LISTENER STATUS PID STARTDA STARTTI DESCR TRPTYPE CONTROL IPADDR PORT BACKLOG"
        }
        "SVSTATUS" => {
            "SERVICE STATUS PID STARTDA STARTTI DESCR SERVTYPE CONTROL STARTCMD STARTARG STOPCMD \
             STOPARG STDOUT STDERR"
        }
        _ => "QMNAME STATUS CONNS STARTDA STARTTI",
    };
    recorded.split_whitespace().chain(unrecorded(object)).collect()
}

/// Those that Baton does not record, and displays blank.
pub fn unrecorded(object: &str) -> impl Iterator<Item = &'static str> + use<> {
    let keywords = match object {
        "AUTHREC" | "LSSTATUS" | "SVSTATUS" => "",
        _ if Noun::of(object) == Some(Noun::Queue) => "",
        "CHLAUTH" => "ALTDATE ALTTIME",
        "QSTATUS" => {
            "CURFSIZE CURMAXFS LGETDATE LGETTIME LPUTDATE LPUTTIME MEDIALOG MONQ MSGAGE QTIME \
             ASTATE BROWSE HSTATE INQUIRE OUTPUT PID QMURID SET TID URID URTYPE"
        }
        "CHSTATUS" => {
            "SUBSTATE BATCHES BATCHSZ BUFSRCVD BUFSSENT BYTSRCVD BYTSSENT COMPHDR COMPMSG COMPRATE \
             COMPTIME CURLUWID CURSHCNV EXITTIME HBINT JOBNAME KAINT LOCLADDR LONGRTS LSTLUWID \
             LSTMSGDA LSTMSGTI MAXMSGL MAXSHCNV MCASTAT MONCHL NETTIME NPMSPEED RVERSION SECPROT \
             SHORTRTS SSLCERTI SSLCIPH SSLKEYDA SSLKEYTI SSLRKEYS STATCHL STOPREQ XBATCHSZ XQTIME"
        }
        "CONN" => {
            "EXTCONN ASTATE CLIENTID CONNOPTS CONNTAG DEST DESTQMGR EXTURID HSTATE OPENOPTS PID \
             QMURID READA SUBID SUBNAME TID TOPICSTR UOWLOG UOWLOGDA UOWLOGTI URTYPE"
        }
        "QMSTATUS" => {
            "CHINIT CMDSERV INSTNAME INSTDESC INSTPATH STANDBY LDAPCONN HOSTNAME DATPATH LOGPATH \
             LOGTYPE LOGINUSE LOGUTIL ARCHLOG CURRLOG MEDIALOG RECLOG"
        }
        _ => {
            "ALTDATE ALTTIME CRDATE CRTIME ADVCAP CLSTATE CMDLEVEL COMMANDQ DISTYPE QMID RESETSEQ SELTYPE SUBID"
        }
    };
    keywords.split_whitespace()
}
