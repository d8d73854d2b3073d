use baton_compat::ems::{Ending, MAX_LINE_BYTES, Options, amqp_url, complete, run_script};
use baton_compat::{Report, Verdict};
use baton_model::attribute::OverflowPolicy;

use crate::site::Site;

#[test]
fn properties_are_set_added_and_removed() {
    let mut site = Site::new();
    site.run(
        "CREATE Queue \"a.b\" maxmsgs=7, MaxBytes = 2MB overflowPolicy=discardOld,exclusive # why",
    );
    let queue = site.queue("a.b");
    assert_eq!((queue.max_depth, queue.max_bytes, queue.exclusive), (7, 2 << 20, true));
    assert_eq!(
        (queue.overflow_policy, &*queue.store),
        (OverflowPolicy::DiscardOld, "$sys.failsafe")
    );
    site.run(
        "addprop queue a.b expiration=2min,store=$sys.nonfailsafe\nremoveprop queue a.b exclusive",
    );
    let queue = site.queue("a.b");
    assert_eq!((queue.max_depth, queue.expiration, queue.exclusive), (7, 120_000, false));
    assert_eq!(queue.store, "$sys.nonfailsafe");
    site.run("setprop queue a.b global,failsafe");
    let queue = site.queue("a.b");
    assert_eq!((queue.max_depth, queue.expiration, queue.global), (0, 0, true));
    assert_eq!(queue.store, "$sys.failsafe");
    site.run("setprop queue a.b");
    assert!(!site.queue("a.b").global);
}

#[test]
fn the_default_prefetch_yields_to_any_entry_but_a_chosen_one_does_not() {
    let mut site = Site::new();
    let prefetches =
        |site: &mut Site| ["a.plain", "a.five", "b"].map(|it| site.queue(it).prefetch.unwrap());
    site.run(
        "create queue >\ncreate queue a.plain\ncreate queue a.five prefetch=5\ncreate queue b",
    );
    assert_eq!(prefetches(&mut site), [5, 5, 5]);
    site.run("create queue a.* prefetch=2\ncreate queue a.late");
    assert_eq!((prefetches(&mut site), site.queue("a.late").prefetch), ([2, 5, 5], Some(2)));
    site.run("addprop queue > prefetch=9");
    assert_eq!(prefetches(&mut site), [9, 5, 9]);
    site.run("removeprop queue > prefetch\ndelete queue a.*");
    assert_eq!(prefetches(&mut site), [5, 5, 5]);
    assert!(site.run("create topic t\nshow topic t").contains("*prefetch=64"));
}

#[test]
fn flow_control_and_routes_obey_the_servers_switches() {
    let mut site = Site::new();
    site.run("set server flow_control=disabled routing=disabled\ncreate queue q flowControl=1KB\ncreate route FAR");
    site.assert_noted(Verdict::WithoutEffect, "flowControl");
    assert_eq!(site.queue("q").flow_control, 0);
    assert!(site.run("show queue q").contains("Without Effect:        flowcontrol=1KB"));
    assert!(site.run("show routes").contains("stopped"));
    site.run("set server flow_control=enabled,routing=enabled");
    assert_eq!(site.queue("q").flow_control, 1024);
    assert!(!site.run("show queue q\nshow routes").contains("Without Effect"));
    assert!(!site.run("show routes").contains("stopped"));
    site.run("set server flow_control=off");
    assert_eq!(site.queue("q").flow_control, 0);
}

#[test]
fn a_mistake_is_named_with_its_line_and_changes_nothing() {
    let mut site = Site::new();
    site.run("create queue q\ncreate topic t\ncreate factory F queue url=tcp://7222");
    let before = site.json();
    let long = format!("create queue {}", "x".repeat(MAX_LINE_BYTES));
    for (line, words) in [
        ("craete queue x", "Invalid command 'craete'; did you mean 'create'?"),
        ("create queue", "name is missing"),
        ("create queue \"x", "closing quote"),
        ("create queue “x”", "curly quotes"),
        ("create queue q", "Error: Queue 'q' already exists"),
        ("create queue \"a b\"", "Error: Invalid name 'a b'"),
        ("delete user u", "Error: User 'u' not found"),
        ("delete jndiname J", "Error: JNDI name 'J' not found"),
        ("delete connection 9", "Error: Connection '9' not found"),
        ("delete bridge source=topic:t target=queue:q", "Bridge 'topic:t to queue:q' not found"),
        ("show bridges target=q", "Invalid parameter"),
        ("create queue x maxmsg=1", "did you mean 'maxmsgs'?"),
        ("create queue x maxmsgs", "needs a value"),
        ("create queue x maxmsgs=-1", "whole number"),
        ("create queue x maxRedelivery=1", "2 to 255"),
        ("create queue x redeliveryDelay=5sec", "15sec to 8hour"),
        ("create queue x global,exclusive", "cannot be exclusive"),
        ("create queue x@FAR exclusive", "routed queue"),
        ("create queue x store=none", "Error: Store 'none' not found"),
        ("create topic x exclusive", "Invalid property 'exclusive' for a topic"),
        ("create topic x prefetch=none", "needs a number"),
        ("create topic a.#", "wildcard here"),
        ("delete queue q@FAR", "'q@FAR' not found"),
        ("delete queue q@a@b", "'q@a@b' not found"),
        ("purge queue q@FAR", "'q@FAR' not found"),
        ("addprop queue q@FAR maxmsgs=1", "'q@FAR' not found"),
        ("show queue q@FAR", "'q@FAR' not found"),
        ("purge queue q.>", "use purge all queues"),
        ("setprop queue x secure", "'x' not found"),
        ("create bridge source=topic:t target=queue:q selector=\"a = \"", "Invalid selector. 2459"),
        ("create bridge source=topic:t", "needs one target"),
        ("create jndiname J queue x", "'x' not found"),
        ("create jndiname F queue q", "'F' already exists"),
        ("create factory G fast url=tcp://7222", "Invalid factory type"),
        ("create route R url=http://h", "Invalid URL"),
        ("create route R incoming_topic=t", "needs a selector"),
        ("create transport T type=tibss", "SmartSockets"),
        ("create transport T type=tibftl", "FTL"),
        ("create rvcmlistener T L t", "certified messaging"),
        ("grant queue q user=u publish", "Invalid permission 'publish'"),
        ("set server ssl_require_client_cert=enabled", "cannot be enforced"),
        ("set server ssl_crl_path=crls", "cannot be enforced"),
        ("set password u", "password is missing"),
        ("show connections typ=q", "Invalid parameter"),
        (&long, "longer than 64 KiB"),
    ] {
        let (ending, output) =
            site.attempt(&format!("# first\n{line}\ncreate queue next"), Options::default());
        assert!(ending != Ending::Done && output.contains(words), "{line:.80}: {output}");
        assert!(output.starts_with("Error: ") && output.ends_with(" (s.ems:2)\n"), "{output}");
        assert_eq!(site.json(), before, "{line:.80}");
    }
}

#[test]
fn a_routed_queue_answers_to_the_name_that_is_shown() {
    let mut site = Site::new();
    site.run("create queue far@FAR global\ncreate queue own");
    assert!(site.run("show queue far@FAR").contains(" far@FAR\n"));
    site.run("purge queue far@FAR\ndelete queue far@FAR\ndelete queue own@HERE");
    assert_eq!(site.json(), Site::new().json());
}

#[test]
fn ignore_passes_over_failures_but_not_bad_syntax() {
    let mut site = Site::new();
    let script = "delete queue none\ncreate queue a\nnonsense\ncreate queue b";
    let (ending, output) =
        site.attempt(script, Options { ignores_failures: true, ..Options::default() });
    assert_eq!(ending, Ending::BadSyntax);
    assert!(output.contains("Queue 'a' has been created") && !output.contains("'b'"), "{output}");
}

#[test]
fn a_script_may_answer_whether_it_is_sure() {
    let mut site = Site::new();
    site.run(
        "create queue a.1\ncreate queue a.2\ncreate queue a.3\ncreate queue a.>\ncreate queue keep",
    );
    site.run("create jndiname J queue a.1\ndelete queue a.1\nY\ndelete queue keep\n\nno\ndelete all queues a.*");
    let json = site.json();
    assert!(json.contains("keep") && json.contains("a.>") && !json.contains("jndi_name"), "{json}");
    assert!(["a.1", "a.2", "a.3"].iter().all(|name| !json.contains(name)), "{json}");
}

#[test]
fn a_script_for_the_start_can_be_run_again() {
    let mut site = Site::new();
    let script =
        "connect tcp://elsewhere:7222\ndelete queue old\ncreate queue q\naddprop queue q maxmsgs=3";
    for _ in 0..2 {
        let manager = &mut |request| site.engine.ask(request);
        assert!(run_script(manager, "s", script, &mut Vec::new(), &mut Report::default()).unwrap());
    }
    assert_eq!(site.queue("q").max_depth, 3);
    let manager = &mut |request| site.engine.ask(request);
    assert!(
        !run_script(manager, "s", "purge queue none", &mut Vec::new(), &mut Report::default())
            .unwrap()
    );
}

#[test]
fn tables_have_the_columns_of_ems() {
    let mut site = Site::new();
    site.run(
        "create queue in.> trace\ncreate queue in.a exclusive,prefetch=none\ncreate queue #b\n\
         create topic t global\ncreate bridge source=topic:t target=queue:in.a selector=\"k = 'x'\"\n\
         create durable t d clientid=c",
    );
    let expected = "                                                              All Msgs            Persistent Msgs
  Queue Name                        SNFGXIBCT  Pre  Rcvrs     Msgs    Size        Msgs    Size
  in.a                              +-+-+---* none      0        0     0.0 Kb        -          -
";
    assert_eq!(site.run("show queues in.a* static"), expected);
    assert!(
        site.run("show queues")
            .contains("  #b                                +-+------    5*     0 ")
    );
    assert!(
        site.run("show topics")
            .contains("  t                                 +-++--+---     1     1 ")
    );
    assert!(
        site.run("show queue in.a")
            .contains("secure,exclusive,prefetch=none,store=$sys.failsafe,*trace\n")
    );
    assert!(site.run("show bridge topic t").contains("in.a         Q     \"k = 'x'\""));
    assert!(site.run("show bridges type=topic").contains("\nT t "));
    assert!(site.run("show durables").contains("c:d      N       <offline>"));
    assert!(site.run("show server").contains(" Durables:                 1\n"));
    assert!(site.run("show durable d").contains(" Pending Msgs Size:     0.0 Kb\n"));
    assert!(site.run("show store $sys.failsafe").contains(" Access Mode:                sync\n"));
    site.run("purge durable d\ndelete durable c:d");
    assert!(!site.run("show durables").contains("c:d"));
}

#[test]
fn everything_that_help_offers_to_show_is_shown() {
    let mut site = Site::new();
    site.run(
        "create queue x\ncreate topic x\ncreate durable x x\ncreate route x\ncreate store x\n\
         create channel x address=239.0.0.1:1\ncreate transport x type=tibrv\ncreate factory x\n\
         create user x\ncreate group x\ncreate bridge source=queue:x target=topic:x",
    );
    let (start, subjects) = complete("SHOW ");
    assert_eq!((start, subjects.len()), (5, 35));
    for subject in subjects {
        let arguments = match subject.as_str() {
            "bridge" | "stat" => "queue x",
            "connections" | "consumers" => "full",
            _ => "x",
        };
        assert!(!site.run(&format!("show {subject} {arguments}")).is_empty());
    }
    assert_eq!(complete("addprop queue q maxm").1, ["maxmsgs"]);
}

#[test]
fn a_routes_selectors_are_edited_one_at_a_time() {
    let mut site = Site::new();
    site.run("create route R url=tcp://a:1,tcp://b zone_type=1hop incoming_topic=x selector=\"s = ';'\" topic_prefetch=9");
    site.run(
        "addprop route R incoming_topic=y selector=\"n > 1\"\nremoveprop route R incoming_topic=x",
    );
    let shown = site.run("show route R");
    for part in [" y n > 1\n", "amqp://a:1,b:7222", "1hop", "topic_prefetch=9"] {
        assert!(shown.contains(part), "{part}: {shown}");
    }
    assert!(!shown.contains("s = "), "{shown}");
}

#[test]
fn a_monitor_topic_has_durables_but_its_bridges_are_only_kept() {
    let mut site = Site::new();
    site.run("create topic $sys.monitor.x\ncreate durable $sys.monitor.x log\ncreate bridge source=topic:$sys.monitor.x target=queue:q");
    site.assert_noted(Verdict::WithoutEffect, "$sys.monitor");
    let shown = site.run("show topic $sys.monitor.x");
    assert!(shown.contains("bridge queue:q") && shown.contains("durable log"), "{shown}");
    assert!(site.run("show durables").contains("$sys.monitor.x"));
    site.run("delete durable log\ndelete bridge source=topic:$sys.monitor.x target=queue:q");
    assert!(!site.run("show topic $sys.monitor.x").contains("Without Effect"));
}

#[test]
fn urls_are_those_of_ems() {
    for (theirs, ours) in [
        ("tcp://7222", "amqp://localhost:7222"),
        ("mq", "amqp://mq:7222"),
        ("SSL://a,ssl://[::1]:9,ssl://a", "amqps://a:7243,[::1]:9"),
    ] {
        assert_eq!(amqp_url(theirs).as_deref(), Ok(ours));
    }
    for wrong in ["", "tcp://a:99999", "tcp://u:p@a:1", "tcp://a,ssl://b"] {
        assert!(amqp_url(wrong).is_err(), "{wrong}");
    }
}
