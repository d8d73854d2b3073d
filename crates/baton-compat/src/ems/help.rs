//! The commands' forms, for `help` and for completion.

const FORMS: &str = "\
add member GROUP USER[,USER...]
addprop queue|topic|route|factory NAME PROPERTIES
commit
connect [URL [USER [PASSWORD]]]
create bridge source=TYPE:NAME target=TYPE:NAME [selector=\"SELECTOR\"]
create durable TOPIC NAME [clientid=ID,nolocal,selector=\"SELECTOR\"]
create factory NAME [TYPE] url=URL [PROPERTIES]
create group NAME [DESCRIPTION]
create jndiname NAME queue|topic|jndiname NAME
create queue|topic|route|store|channel|transport NAME [PROPERTIES]
create user NAME [DESCRIPTION] [password=PASSWORD]
delete all queues|topics|durables|users|groups [PATTERN]
delete bridge source=TYPE:NAME target=TYPE:NAME
delete connection ID
delete durable NAME [clientid=ID]
delete queue|topic|route|store|channel|transport|factory|jndiname|user|group NAME
disconnect
echo on|off
exit
grant admin user=USER|group=GROUP PERMISSIONS
grant queue|topic NAME user=USER|group=GROUP PERMISSIONS
help [COMMAND]
info
purge all queues|topics [PATTERN]
purge queue|topic|durable NAME
remove member GROUP USER[,USER...]
removeprop queue|topic|route|factory NAME PROPERTIES
resume route NAME
revoke admin user=USER|group=GROUP PERMISSIONS
revoke queue|topic NAME user=USER|group=GROUP PERMISSIONS
set password USER [PASSWORD]
set server PARAMETER=VALUE...
setprop queue|topic|route|factory NAME PROPERTIES
show bridge queue|topic NAME
show bridges [type=queue|topic] [PATTERN]
show connections [type=q|t|s] [host=HOST] [user=USER] [version] [address] [counts] [full]
show consumers [queue=NAME|topic=NAME] [user=USER] [connection=ID] [durable]
show durables|subscriptions [PATTERN]
show parents USER
show queue|topic|durable|route|store|channel|transport|factory|jndiname|user|group|members NAME
show queues|topics [PATTERN] [static|dynamic|notemp]
show routes|stores|db|channels|transports|factories|jndinames|users|groups|transactions
show server|state|config
show stat queue NAME
showacl admin|queue|topic|user|group [NAME]
shutdown
suspend route NAME
time on|off
transaction commit|rollback XID
whoami";

pub fn verbs() -> impl Iterator<Item = &'static str> {
    FORMS.lines().filter_map(|form| form.split(' ').next())
}

/// The words that may follow a verb.
pub fn subjects(verb: &str) -> impl Iterator<Item = &'static str> {
    let forms = FORMS.lines().filter_map(|form| form.split_once(' '));
    let seconds = forms.filter(move |it| it.0 == verb).filter_map(|it| it.1.split(' ').next());
    seconds.flat_map(|words| words.split('|')).filter(|word| !word.starts_with('['))
}

/// The forms of one verb, or of all.
pub fn forms(verb: Option<&str>) -> String {
    let is_wanted = |known: &str| verb.is_some_and(|verb| verb.eq_ignore_ascii_case(known));
    let wants_all = !verbs().any(is_wanted);
    let wanted = FORMS.lines().zip(verbs()).filter(|(_, verb)| wants_all || is_wanted(verb));
    wanted.map(|(form, _)| format!("  {form}\n")).collect()
}

/// Where the last word of `line` begins, and what it could become.
pub fn complete(line: &str) -> (usize, Vec<String>) {
    let start = line.rfind(' ').map_or(0, |blank| blank + 1);
    let (before, begun) = (line[..start].to_lowercase(), line[start..].to_lowercase());
    let mut words: Vec<&str> = match before.split_whitespace().collect::<Vec<_>>()[..] {
        [] | ["help"] => verbs().collect(),
        [verb] => subjects(verb).collect(),
        ["create" | "addprop" | "setprop" | "removeprop", "queue" | "topic", _, ..] => {
            super::define::PROPERTIES.iter().map(|it| it.name).collect()
        }
        _ => Vec::new(),
    };
    words.retain(|word| word.to_lowercase().starts_with(&begun));
    words.sort_unstable();
    words.dedup();
    (start, words.into_iter().map(str::to_owned).collect())
}
