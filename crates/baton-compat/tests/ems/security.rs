use baton_compat::Verdict;
use baton_compat::ems::Options;

use crate::site::Site;

#[test]
fn nothing_is_opened_by_a_missing_or_false_setting() {
    let mut site = Site::new();
    let files = [
        (
            "tibemsd.conf",
            "authorization = disabled\nqueues = queues.conf\nusers = users.conf\nuser_auth = ldap",
        ),
        ("queues.conf", "plain\nfalsy secure=false"),
        ("users.conf", "anonymous::\nadmin::\napp::\nold:$2$abc:"),
    ];
    assert!(site.import(&files), "{}", site.report);
    assert!(site.queue("plain").secure && site.queue("falsy").secure);
    assert!(site.json().contains(r#""authorization":"enabled""#) && !site.json().contains("$2$"));
    for words in [
        "authorization stays on",
        "(plain, falsy)",
        "[auth]",
        "--user anonymous",
        "empty password",
        "(old)",
    ] {
        site.assert_noted(Verdict::FailsClosed, words);
    }
    assert_eq!(
        site.grants(),
        ["connect on the queue manager to user app", "connect on the queue manager to user old"]
    );
}

#[test]
fn permissions_never_give_more_than_in_ems() {
    for (command, expected) in [
        ("queue q group=g all", "send,receive,browse on queue q to group g"),
        ("topic t.> group=g use_durable, publish", "publish,use_durable on topic t.> to group g"),
        ("queue q group=g purge", "view on queue q to group g"),
        ("queue q group=g create,delete,modify", "create,view on queue q to group g"),
        ("queue q group=g create delete modify purge", "create,view on queue q to group g"),
        (
            "queue q group=g create delete modify purge receive",
            "receive,administer on queue q to group g",
        ),
        ("admin group=g all", "administer on the queue manager to group g"),
        ("admin group=g view-all,view-user", "view on the queue manager to group g"),
        (
            "admin group=g view-destination",
            "view on queue > to group g; view on topic > to group g",
        ),
        ("admin group=g change-user,shutdown,view-server", ""),
        ("admin user=stranger all", ""),
        ("admin anonymous all", ""),
        ("admin group=all all", ""),
    ] {
        let mut site = Site::new();
        site.run(&format!("create group g\ngrant {command}"));
        assert_eq!(site.grants().join("; "), expected, "{command}");
        assert!(
            !expected.is_empty() || site.report.of(Verdict::FailsClosed).count() > 0,
            "{command}"
        );
    }
}

#[test]
fn revoking_part_of_a_right_takes_all_of_it() {
    let mut site = Site::new();
    site.run("create group g\ngrant admin group=g all\ngrant queue q group=g send,receive,create,delete,modify,purge");
    site.run("revoke admin group=g shutdown\nrevoke queue q group=g purge");
    assert_eq!(site.grants(), ["send,receive on queue q to group g"]);
    site.run("grant queue q group=g create,delete,modify,purge");
    assert_eq!(site.grants(), ["send,receive,administer on queue q to group g"]);
    site.run("revoke queue q group=g receive");
    assert_eq!(site.grants(), ["send on queue q to group g"]);
    assert!(site.run("revoke queue q group=g receive").contains("had no such grant"));
    assert!(site.run("showacl queue q").contains("group g     queue q  send"));
    site.run("revoke queue q group=g all");
    assert!(site.grants().is_empty());
}

#[test]
fn only_users_defined_here_become_administrators() {
    let mut site = Site::new();
    assert!(site.import(&[("groups.conf", "$admin:\"Administrators\"\n  admin\n  stranger")]));
    site.assert_noted(Verdict::FailsClosed, "stranger");
    assert!(site.grants().is_empty() && !site.json().contains("stranger"));
    site.run("create user ann\nadd member $admin ann");
    assert!(site.grants().contains(&"administer on the queue manager to group $admin".to_owned()));
}

#[test]
fn no_other_group_makes_an_outsider_an_administrator() {
    let mut site = Site::new();
    let acl = ("acl.conf", "ADMIN GROUP=ops PERM=all");
    assert!(site.import(&[("groups.conf", "ops:\n  stranger"), acl]));
    site.assert_noted(Verdict::FailsClosed, "(group ops)");
    assert!(site.grants().is_empty());
    let output = site.run(
        "remove member ops stranger\ngrant admin group=ops all\nadd member ops one\n\
         add member ops admin,two\ngrant admin three all\ngrant admin four all",
    );
    assert!(output.contains("Not added to group 'ops': two\n"), "{output}");
    assert!(output.ends_with("No permission has been granted to user four\n"), "{output}");
    assert_eq!(site.run("show members ops"), " User Name\n admin\n");
}

#[test]
fn no_password_is_printed_or_kept() {
    let mut site = Site::new();
    let script = "set password nobody hunter2\ncreate user u two words password = hunter2\ncreate user u d hunter2\n\
        connect tcp://h u hunter2\ncreate factory F url=tcp://u:hunter2@h:1\ncreate factory G ssl_password=hunter2\n\
        set server ssl_password=hunter2 ldap_credential=hunter2 jre_option=-Dpassword=hunter2\n\
        create store S type=dbstore dbstore_driver_url=jdbc:x://h?password=hunter2 dbstore_driver_password=hunter2\n\
        create queue password.reset\nshow config";
    let options = Options {
        echoes: true,
        ignores_failures: true,
        ignores_syntax: true,
        ..Options::default()
    };
    let (_, output) = site.attempt(script, options);
    let all = format!("{output}{}{}", site.json(), site.report);
    assert!(
        !all.contains("hunter2") && output.contains("Command: create queue password.reset\n"),
        "{all}"
    );
}
