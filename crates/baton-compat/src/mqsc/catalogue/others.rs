//! The attributes of the other objects.

use super::attribute::*;
use super::queues::{NO_CLUSTERS, OWN_HEADER};

const DESCR: Attribute = text("DESCR", 64).acts();
const ALTDATE: Attribute = status("ALTDATE");
const ALTTIME: Attribute = status("ALTTIME");
const CONTROL: Attribute = choice("CONTROL", "MANUAL|QMGR|STARTONLY").acts();
const DELIVERY: &str = "ASPARENT|ALL|ALLAVAIL|ALLDUR";
const ALLOWED_ONLY: &str = "it runs only if baton.toml allows that program, and without a shell";
const BY_GRANTS: &str = "anyone with the authority may subscribe";
const IN_CONFIG: &str = "the directory is set under [auth.ldap] in baton.toml";

#[rustfmt::skip]
pub const TOPIC: &[Attribute] = &[
    ALTDATE, ALTTIME, DESCR,
    Attribute { form: Form::Number(1, MOST, "ASPARENT|NOLIMIT"), ..count_or("CAPEXPRY", "ASPARENT") },
    choice("CLROUTE", "DIRECT|TOPICHOST"),
    status("CLSTATE"),
    name("CLUSTER").unsupported(NO_CLUSTERS),
    name("COMMINFO"),
    text("CUSTOM", 128),
    choice("DEFPRESP", "ASPARENT|SYNC|ASYNC"),
    count_or("DEFPRTY", "ASPARENT").idle(OWN_HEADER),
    choice("DEFPSIST", "ASPARENT|NO|YES").idle(OWN_HEADER),
    choice("DURSUB", "ASPARENT|YES|NO").idle(BY_GRANTS),
    choice("MCAST", "ASPARENT|ENABLED|DISABLED|ONLY"),
    name("MDURMDL"),
    name("MNDURMDL"),
    choice("NPMSGDLV", DELIVERY),
    choice("PMSGDLV", DELIVERY),
    choice("PROXYSUB", "FIRSTUSE|FORCE"),
    choice("PUB", "ASPARENT|ENABLED|DISABLED").differs("DISABLED above a topic beats its own ENABLED"),
    choice("PUBSCOPE", "ASPARENT|QMGR|ALL"),
    choice("SUB", "ASPARENT|ENABLED|DISABLED").idle(BY_GRANTS),
    choice("SUBSCOPE", "ASPARENT|QMGR|ALL"),
    text("TOPICSTR", 10_240).differs("`.` separates levels, as `/` does"),
    choice("TYPE", "LOCAL").acts(),
    choice("USEDLQ", "ASPARENT|YES|NO"),
    choice("WILDCARD", "PASSTHRU|BLOCK"),
];

#[rustfmt::skip]
pub const SUB: &[Attribute] = &[
    ALTDATE, ALTTIME,
    status("CRDATE"),
    status("CRTIME"),
    name("DEST").differs(
        "it is a bridge, so publishers need `send` on that queue too, a copy that is refused fails \
         the publication, and the queue cannot be deleted"),
    choice("DESTCLAS", "PROVIDED|MANAGED")
        .differs("MANAGED makes a shared durable subscription of that name, without a client id"),
    text("DESTCORL", 48),
    name("DESTQMGR").acts(),
    status("DISTYPE"),
    status("DURABLE"),
    count_or("EXPIRY", "UNLIMITED"),
    choice("PSPROP", "MSGPROP|NONE|COMPAT|RFH2"),
    text("PUBACCT", 64),
    text("PUBAPPID", 32),
    Attribute { form: Form::Number(0, 9, "ASPUB|ASQDEF"), ..count_or("PUBPRTY", "ASPUB") },
    choice("REQONLY", "NO|YES"),
    text("SELECTOR", 10_240).acts(),
    status("SELTYPE"),
    status("SUBID"),
    number("SUBLEVEL", "1", 0, 9),
    choice("SUBSCOPE", "ALL|QMGR"),
    status("SUBTYPE"),
    text("SUBUSER", 1024),
    name("TOPICOBJ").acts(),
    text("TOPICSTR", 10_240).acts(),
    text("USERDATA", 10_240),
    choice("VARUSER", "ANY|FIXED"),
    choice("WSCHEMA", "TOPIC|CHAR").acts(),
];

#[rustfmt::skip]
pub const LISTENER: &[Attribute] = &[
    ALTDATE, ALTTIME, DESCR, CONTROL,
    count("ADAPTER", "0").of("N"),
    count("BACKLOG", "0").of("TS"),
    count("COMMANDS", "0").of("N"),
    text("IPADDR", 264).of("T").acts(),
    name("LOCLNAME").of("N"),
    count("NTBNAMES", "0").of("N"),
    number("PORT", "0", 0, 65_535).of("T")
        .differs("a listener speaks AMQP 1.0, so IBM's client libraries cannot connect to it"),
    count("SESSIONS", "0").of("N"),
    count("SOCKET", "0").of("S"),
    text("TPNAME", 64).of("L"),
];

#[rustfmt::skip]
pub const SERVICE: &[Attribute] = &[
    ALTDATE, ALTTIME, DESCR, CONTROL,
    choice("SERVTYPE", "COMMAND|SERVER").acts(),
    text("STARTARG", 255).acts(),
    text("STARTCMD", 255).differs(ALLOWED_ONLY),
    text("STDERR", 255).acts(),
    text("STDOUT", 255).acts(),
    text("STOPARG", 255).acts(),
    text("STOPCMD", 255).differs(ALLOWED_ONLY),
];

const APPLICATION_TYPES: &str =
    "UNIX|DEF|CICS|DOS|IMS|MVS|NOTESAGT|NSK|OS2|OS400|VMS|WINDOWS|WINDOWSNT|WLM";

#[rustfmt::skip]
pub const PROCESS: &[Attribute] = &[
    ALTDATE, ALTTIME, DESCR,
    text("APPLICID", 256).differs(ALLOWED_ONLY),
    count_or("APPLTYPE", APPLICATION_TYPES).or("UNIX").acts(),
    text("ENVRDATA", 128).acts(),
    text("USERDATA", 128).acts(),
];

#[rustfmt::skip]
pub const NAMELIST: &[Attribute] = &[
    ALTDATE, ALTTIME, DESCR,
    status("NAMCOUNT"),
    list("NAMES", 48),
    choice("NLTYPE", "NONE|QUEUE|Q|CLUSTER|AUTHINFO").rare(),
];

#[rustfmt::skip]
pub const AUTHINFO: &[Attribute] = &[
    ALTDATE, ALTTIME, DESCR,
    choice("ADOPTCTX", "NO|YES").of("OL").acts(),
    choice("AUTHENMD", "OS|PAM").of("O"),
    choice("AUTHORMD", "OS|SEARCHGRP|SEARCHUSR|SRCHGRPSN").of("L").idle(IN_CONFIG),
    text("BASEDNG", 1024).of("L").idle(IN_CONFIG),
    text("BASEDNU", 1024).of("L").idle(IN_CONFIG),
    choice("CHCKCLNT", "REQUIRED|NONE|OPTIONAL|REQDADM").of("OL").acts(),
    choice("CHCKLOCL", "OPTIONAL|NONE|REQUIRED|REQDADM").of("OL").idle("local clients log in as others do"),
    text("CLASSGRP", 128).of("L").idle(IN_CONFIG),
    text("CLASSUSR", 128).of("L").idle(IN_CONFIG),
    text("CONNAME", 264).of("L")
        .fails_closed("the directory's users cannot log in until [auth.ldap] in baton.toml names it"),
    text("CONNAME", 264).of("C"),
    number("FAILDLAY", "1", 0, 60).of("OL").idle("failed logins are always slowed"),
    text("FINDGRP", 128).of("L").idle(IN_CONFIG),
    text("GRPFIELD", 128).of("L").idle(IN_CONFIG),
    secret("LDAPPWD").of("LC"),
    text("LDAPUSER", 1024).of("LC").idle(IN_CONFIG),
    choice("NESTGRP", "NO|YES").of("L").idle(IN_CONFIG),
    text("OCSPURL", 256).of("P"),
    choice("SECCOMM", "NO|YES|ANON").of("L").idle(IN_CONFIG),
    text("SHORTUSR", 128).of("L").idle(IN_CONFIG),
    text("USRFIELD", 128).of("L").idle(IN_CONFIG),
];

#[rustfmt::skip]
pub const COMMINFO: &[Attribute] = &[
    ALTDATE, ALTTIME, DESCR,
    choice("BRIDGE", "DISABLED|ENABLED"),
    count_or("CCSID", "ASPUB"),
    choice("COMMEV", "DISABLED|ENABLED|EXCEPTION"),
    choice("ENCODING", "ASPUB|NORMAL|REVERSED|S390|TNS"),
    text("GRPADDR", 264),
    count("MCHBINT", "2000"),
    choice("MCPROP", "ALL|REPLY|USER|NONE|COMPAT"),
    count("MONINT", "60"),
    count("MSGHIST", "100"),
    choice("NSUBHIST", "NONE|ALL"),
    number("PORT", "1414", 0, 65_535),
    choice("TYPE", "MULTICAST"),
];
