//! The parameters of authority records and channel authentication records.

use super::attribute::*;

const AUTHORITIES: &str = "NONE|ALL|ALLADM|ALLMQI|ALTUSR|BROWSE|CHG|CLR|CONNECT|CRT|CTRL|CTRLX|DLT|\
                           DSP|GET|INQ|PASSALL|PASSID|PUB|PUT|RESUME|SET|SETALL|SETID|SUB|SYSTEM";
const OBJECT_TYPES: &str =
    "QUEUE|QMGR|TOPIC|CHANNEL|CLNTCONN|PROCESS|NAMELIST|AUTHINFO|LISTENER|SERVICE|COMMINFO|RQMNAME";
pub const IGNSTATE: Attribute = choice("IGNSTATE", "NO|YES");

pub const AUTHREC: &[Attribute] = &[
    text("PROFILE", 249),
    choice("OBJTYPE", OBJECT_TYPES),
    list("GROUP", 1024),
    list("PRINCIPAL", 1024),
    choices("AUTHADD", AUTHORITIES),
    choices("AUTHRMV", AUTHORITIES),
    choice("MATCH", "PROFILE|EXACT|MEMBERSHIP"),
    text("SERVCOMP", 128),
    IGNSTATE,
];

pub const CHLAUTH: &[Attribute] = &[
    choice("TYPE", "ALL|BLOCKUSER|BLOCKADDR|SSLPEERMAP|ADDRESSMAP|USERMAP|QMGRMAP"),
    text("DESCR", 64),
    text("CUSTOM", 128),
    text("SSLPEER", 1024),
    text("SSLCERTI", 1024),
    text("ADDRESS", 264),
    text("CLNTUSER", 1024),
    name("QMNAME"),
    list("ADDRLIST", 264),
    list("USERLIST", 1024),
    text("MCAUSER", 1024),
    choice("USERSRC", "MAP|NOACCESS|CHANNEL"),
    choice("CHCKCLNT", "ASQMGR|REQUIRED|REQDADM"),
    choice("WARN", "NO|YES"),
    choice("ACTION", "ADD|REPLACE|REMOVE|REMOVEALL"),
    choice("MATCH", "GENERIC|EXACT|RUNCHECK|ALL"),
    IGNSTATE,
];
