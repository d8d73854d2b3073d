use baton_compat::Verdict;

use crate::site::Site;

const MAIN: &str = "# A server\nserver = HERE\nlisten = tcp://7222\nstore = /var/ems\nauthorization = enabled\n\
    routing = enabled\nflow_control = on\nmax_connections = 40\nmax_msg_memory = 512MB\nlogfile =\n\
    statistics = enabled\nqueues = queues.conf\ntopics = \"C:\\ems\\topics.conf\"\nstores = /far/away/stores.conf\n\
    bridges = bridges.conf\nroutes = routes.conf\ndurables = durables.conf\nfactories = factories.conf\n\
    users = users.conf\ngroups = groups.conf\nacl_list = acl.conf\nchannels = channels.conf\n\
    transports = transports.conf\n";

const ESTATE: [(&str, &str); 13] = [
    ("tibemsd.conf", MAIN),
    (
        "queues.conf",
        "[orders, jms/orders] o.in secure,store=fast,maxmsgs=9\no.> prefetch=3\nfar@FAR global\nown@HERE global\n$sys.undelivered maxmsgs=4\n",
    ),
    ("topics.conf", "p.> global,import=\"RV\",channel=FEED\n"),
    (
        "stores.conf",
        "[$sys.meta]\n  type=file\n  file=meta.db\n[fast]\n  type = file\n  file = /ems/fast.db\n  mode = async\n",
    ),
    ("bridges.conf", "[topic:p.a]\n  queue=o.in selector=\"city = '北京'\"\n"),
    ("routes.conf", "[FAR]\n  url = tcp://far:7222\n  incoming_topic=p.> selector=\"n > 1\"\n"),
    ("durables.conf", "p.a audit clientid=books,nolocal\np.a FAR route\n"),
    (
        "factories.conf",
        "[QCF]\n  type = queue\n  url = tcp://a:7222,tcp://b:7222\n  clientID = me\n",
    ),
    ("users.conf", "ann::\"订单: Ann #1\"\n"),
    ("groups.conf", "staff:\"Staff\"\n  ann\n"),
    ("acl.conf", "QUEUE=o.> GROUP=staff PERM=send,browse\nADMIN USER=ann PERM=view-all\n"),
    ("channels.conf", "[FEED]\n  address=239.1.1.1:7500\n  ttl=1\n"),
    ("transports.conf", "[RV]\n  type = tibrv\n  topic_import_dm = TIBEMS_RELIABLE\n  daemon =\n"),
];

const JSON: &str = r#"{"model_version": "1.0", "tibrvcm": [],
"tibemsd": {"server": "HERE", "primary_listens": [{"url": "tcp://7222", "ft_active": false}],
  "store": "/var/ems", "authorization": true, "routing": "true", "flow_control": true, "password": null,
  "max_connections": "40", "max_msg_memory": "512MB", "statistics": "enabled", "ssl": {"ssl_trusted_list": []}},
"queues": [{"name": "o.in", "secure": true, "global": false, "store": "fast", "maxmsgs": 9,
            "jndinames": [{"name": "orders"}, "jms/orders"]},
  {"name": "o.>", "prefetch": "3"}, {"name": "far@FAR", "global": true}, {"name": "own@HERE", "global": "true"},
  {"name": "$sys.undelivered", "maxmsgs": 4}],
"topics": [{"name": "p.>", "global": true, "import_transports": [{"name": "RV"}], "channel": "FEED"}],
"stores": [{"name": "$sys.meta", "type": "file", "file": "meta.db"},
  {"name": "fast", "type": "file", "file": "/ems/fast.db", "mode": "async"}],
"bridges": [{"source_type": "topic", "source_name": "p.a",
  "targets": [{"type": "queue", "name": "o.in", "selector": "city = '北京'"}]}],
"routes": [{"name": "FAR", "url": "tcp://far:7222",
  "selectors": [{"type": "incoming", "topic": "p.>", "selector": "n > 1"}]}],
"durables": [{"topic_name": "p.a", "name": "audit", "client_id": "books", "no_local": true, "route": false}],
"factories": [{"name": "QCF", "type": "queue", "url": "tcp://a:7222,tcp://b:7222", "clientid": "me"}],
"users": [{"name": "ann", "password": "", "description": "订单: Ann #1"}],
"groups": [{"name": "staff", "description": "Staff", "members": [{"name": "ann"}, {"name": ""}]}],
"acls": [{"type": "queue", "destination": "o.>", "group": "staff", "send": true, "browse": true, "receive": false},
  {"type": "admin", "user": "ann", "view_all": true}],
"channels": [{"name": "FEED", "address": "239.1.1.1:7500", "ttl": 1}],
"transports": [{"name": "RV", "type": "tibrv", "topic_import_dm": "TIBEMS_RELIABLE"}]}"#;

fn imported<T: AsRef<[u8]>>(files: &[(&str, T)]) -> Site {
    let mut site = Site::new();
    assert!(site.import(files), "{}", site.report);
    site
}

#[test]
fn a_whole_estate_is_defined_and_importing_it_again_changes_nothing() {
    let mut site = imported(&ESTATE);
    let queue = site.queue("o.in");
    assert_eq!((&*queue.store, queue.max_depth, queue.prefetch), ("fast", 9, Some(3)));
    assert_eq!(
        (site.queue("far").remote_manager, site.queue("own").global),
        (vec!["FAR".to_owned()], true)
    );
    assert_eq!(site.queue("$sys.undelivered").max_depth, 4);
    site.assert_noted(Verdict::WithoutEffect, "statistics");
    site.assert_noted(Verdict::Differs, "beside the main file");
    site.assert_noted(Verdict::Differs, "tibrv_transports=enabled");
    let json = site.json();
    for part in [
        r#""max_connections":"40""#,
        r#""url":"amqp://far:7222""#,
        "p.> n > 1",
        "city = '北京'",
        "订单: Ann #1",
        r#""client_id":"books","topic":"p.a","selector":null,"no_local":true"#,
        r#"{"clientID":"me","type":"queue","url":"tcp://a:7222,tcp://b:7222"}"#,
        r#""name":"jms/orders","attributes":{"kind":"queue","name":"o.in"}"#,
        r#""ems.file":"/ems/fast.db""#,
        r#""members":"ann""#,
    ] {
        assert!(json.contains(part), "{part}: {json}");
    }
    assert!(!json.contains(r#""path""#), "{json}");
    assert!(site.import(&ESTATE));
    assert_eq!(site.json(), json);
}

#[test]
fn the_json_form_gives_the_same() {
    let (mut files, mut json) = (imported(&ESTATE), imported(&[("tibemsd.json", JSON)]));
    assert_eq!(json.json(), files.json());
    assert_eq!(json.toml, files.toml);
    json.assert_noted(Verdict::Differs, "no schema");
    assert!(json.toml.unwrap().contains("address = \"0.0.0.0:7222\""));
}

#[test]
fn files_as_people_save_them_give_the_same() {
    let clean = imported(&ESTATE).json();
    let savings: [fn(&str) -> Vec<u8>; 5] = [
        |text| format!("\u{feff}{}", text.replace('\n', " \t\r\n\r\n")).into_bytes(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.trim_end().replace("\n  ", "\n\t").replace(" PERM=", "\tperm = ").into(),
        |text| {
            text.replace("secure,", "SECURE, ")
                .replace("queue", "QUEUE")
                .replace("QUEUEs.", "queues.")
                .into()
        },
        |text| text.replace('\n', "  # why\n  # and more\n").into(),
    ];
    for save in savings {
        assert_eq!(imported(&ESTATE.map(|(name, text)| (name, save(text)))).json(), clean);
    }
}

#[test]
fn a_second_import_follows_the_file() {
    let mut site = imported(&[("queues.conf", "a maxmsgs=1,global\nb")]);
    assert!(site.import(&[("prod-queues.conf", "a expiration=5\n> prefetch=8")]));
    let (a, b) = (site.queue("a"), site.queue("b"));
    assert_eq!(
        (a.max_depth, a.global, a.expiration, a.prefetch, b.prefetch),
        (0, false, 5000, Some(8), Some(8))
    );
}

#[test]
fn routes_follow_the_main_file_or_the_report_says_otherwise() {
    let routes = ("routes.conf", "[FAR]");
    let mut site = imported(&[routes]);
    assert!(!site.run("show routes").contains("stopped"));
    assert!(site.import(&[routes, ("tibemsd.conf", "routes = routes.conf")]));
    assert!(site.run("show routes").contains("stopped"));
    assert!(site.import(&[routes, ("tibemsd.conf", "routes = routes.conf\nrouting = on")]));
    site.assert_noted(Verdict::Differs, "starts no route");
}

#[test]
fn a_file_that_defines_nothing_is_reported() {
    for file in [("queues.conf", "# none\n"), ("tibemsd.conf", ""), ("tibemsd.json", "{}")] {
        let mut site = imported(&[file]);
        site.assert_noted(Verdict::WithoutEffect, "defines nothing");
        assert_eq!(site.json(), Site::new().json());
    }
}

#[test]
fn a_server_whose_stores_are_in_ftl_gets_files() {
    let mut site = imported(&[("stores.conf", "[$sys.meta]\ntype=ftl\n[own]\ntype=ftl")]);
    site.assert_noted(Verdict::Differs, "FTL is not used");
    assert!(site.run("show stores").contains(" own "));
}

#[test]
fn a_mistake_is_named_with_its_file_and_line() {
    for (file, text, words) in [
        ("queues.conf", "a\nb bogus", "queues.conf:2: Invalid property 'bogus'"),
        ("queues.conf", "a\n\na", "queues.conf:3: Queue 'a' already exists, at "),
        ("queues.conf", "a@A\na@B", "queues.conf:2: Queue 'a@B' already exists, at "),
        ("topics.conf", "a.b\na/b", "topics.conf:2: Topic 'a/b' already exists, at "),
        ("queues.conf", "a,secure", "queues.conf:1: Invalid name"),
        ("stores.conf", "[s]\ntype=file\nmode=fast", "stores.conf:3: 2046"),
        ("stores.conf", "[s]\n\ntype=tape", "stores.conf:3: type: invalid store type"),
        ("stores.conf", "type=file", "stores.conf:1: Invalid line"),
        ("routes.conf", "[R\nurl=tcp://a:1", "routes.conf:1: A closing ]"),
        ("bridges.conf", "[topic:t.*]\nqueue=missing", "bridges.conf:2: Queue 'missing' not found"),
        ("transports.conf", "[T]\ntype=tibrvcm\nrv_tport=RV", "certified messaging"),
        ("tibrvcm.conf", "T listener subject", "tibrvcm.conf:1: Rendezvous certified messaging"),
        ("groups.conf", "$admin:\nusers\n  eve", "groups.conf:2: It could be a group or a member"),
        ("groups.conf", " $admin:\n users\n  eve", "groups.conf:2: It could be a group or"),
        ("groups.conf", "staff:\n  CORP:ann\n  bob", "groups.conf:2: It could be a group or"),
        ("acl.conf", "QUEUE=q PERM=send", "acl.conf:1: Invalid ACL"),
        ("acl.conf", "TOPIC=a.+ USER=u PERM=all", "acl.conf:1: In 'a.+'"),
        ("users.conf", "ann", "users.conf:1: Invalid user"),
        (
            "tibemsd.conf",
            "server = A\nacl_list = gone.conf",
            "tibemsd.conf:2: Failed to open 'gone.conf'",
        ),
        (
            "tibemsd.conf",
            "authorization = perhaps",
            "tibemsd.conf:1: Invalid value for authorization",
        ),
        ("tibemsd.conf", "\nlisten = tcp://a:b", "tibemsd.conf:2: Invalid URL"),
        ("tibemsd.conf", "tibss_transports = enabled", "SmartSockets"),
        ("tibemsd.json", "{\n\"queues\": [,]}", "tibemsd.json:2: Invalid JSON"),
        (
            "tibemsd.json",
            "{\"queues\": [{\"name\": \"\\\"{\"},\n{\"name\": \"b\", \"odd\": 1}]}",
            "tibemsd.json:2: Invalid property 'odd'",
        ),
        (
            "tibemsd.json",
            "{\"tibemsd\": {\n\n\"routing\": 7}}",
            "tibemsd.json:3: Invalid value for routing",
        ),
        ("tibemsd.json", r#"{"users": [{"name": "u", "locked": true}]}"#, "Invalid key 'locked'"),
        ("tibemsd.json", "{\"acls\": [],\n\"acls\": []}", ":2: Invalid JSON: the key 'acls' is"),
        ("tibemsd.json", r#"{"queues": [{"name": "a", "name": "b"}]}"#, "'name' is given twice"),
        (
            "tibemsd.json",
            r#"{"bridges": [{"type": "queue", "name": "a"}]}"#,
            "'targets' is missing",
        ),
        ("notes.txt", "", "no tibemsd.conf"),
    ] {
        let mut site = Site::new();
        assert!(!site.import(&[(file, text)]), "{text}");
        site.assert_noted(Verdict::Error, words);
        assert_eq!(site.report.of(Verdict::Error).count(), 1, "{}", site.report);
    }
}

#[test]
fn what_is_ambiguous_or_endless_is_refused() {
    let mut site = Site::new();
    assert!(!site.import(&[("tibemsd.conf", ""), ("tibemsd.json", "{}")]));
    site.assert_noted(Verdict::Error, "several servers");
    assert!(!site.import(&[("acl.conf", "nonsense\n".repeat(5000))]));
    assert_eq!(site.report.of(Verdict::Error).count(), 101);
    assert!(!site.import(&[("users.conf", b"ann::\xb6\xa9")]));
    site.assert_noted(Verdict::Error, "users.conf:1: it is not UTF-8");
}
