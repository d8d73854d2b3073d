//! TLS and certificates.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use baton_tls::Authority;
use tempfile::TempDir;

use crate::run::{Ended, Run, assert_has, baton, numbers};
use crate::support::{Broker, wait_until};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// A directory in which `baton cert init` has run, and where commands run.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        site.run("cert init").ok();
        site
    }

    fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    fn command(&self, words: &str) -> Command {
        let mut command = baton(words);
        command.current_dir(&self.0);
        command
    }

    fn run(&self, words: &str) -> Ended {
        self.command(words).run()
    }

    /// Another program, whose name is the first word.
    fn tool(&self, words: &str) -> String {
        let mut words = words.split_whitespace();
        Command::new(words.next().unwrap()).args(words).current_dir(&self.0).run().ok()
    }

    fn unstarted(&self, flags: &[&str]) -> Broker {
        Broker::unstarted(&[&["--tls", self.path("tls").to_str().unwrap()], flags].concat())
    }

    /// A broker where the user `app` may use the queue `Q`.
    fn serve(&self, flags: &[&str]) -> Broker {
        let mut broker = self.unstarted(flags);
        broker.start();
        admit_app(&broker);
        broker
    }

    /// A command with the CA, and with these options.
    fn client(&self, broker: &Broker, words: &str) -> Command {
        self.command(&format!("{words} --url amqps://{} --ca tls/ca.pem", broker.address))
    }

    fn put(&self, broker: &Broker, options: &str) -> Ended {
        self.client(broker, &format!("put Q x {options}")).run()
    }

    /// `baton cert` makes nothing that has expired, or that leaves out loopback.
    fn forge(&self, name: &str, hosts: &[String], validity: Range<SystemTime>) {
        let authority = Authority::in_directory(&self.path("tls")).unwrap();
        let issued = authority.issue(name, hosts, validity).unwrap();
        fs::write(self.path(&format!("tls/{name}.key")), issued.key_pem()).unwrap();
        fs::write(self.path(&format!("tls/{name}.pem")), issued.certificate_pem()).unwrap();
    }
}

fn expired() -> Range<SystemTime> {
    SystemTime::now() - 2 * DAY..SystemTime::now() - DAY
}

fn as_owner(broker: &Broker, words: &str) -> Ended {
    baton(words).arg("--data").arg(broker.data()).run()
}

fn admit_app(broker: &Broker) {
    for words in [
        "queue create Q",
        "user create app subject=CN=app password=opensesame",
        "grant connect --user app",
        "grant send,receive --queue Q --user app",
    ] {
        as_owner(broker, words).ok();
    }
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn the_commands_that_init_prints_lead_to_mutual_tls() {
    let site = Site(tempfile::tempdir().unwrap());
    let advice = site.run("cert init --client billing").ok();
    let mut commands = advice.lines().filter_map(|line| line.strip_prefix("  baton "));
    let serve = format!("{} --listen 127.0.0.1:0 --http 127.0.0.1:0", commands.next().unwrap());
    let broker = site.command(&format!("{serve} --require-client-certificate")).start();
    broker.await_output("\n");
    let ready = broker.stdout();
    let (_, port) = ready.trim().split_once("amqps://127.0.0.1:").unwrap();
    commands.for_each(|words| drop(site.run(&words.replace("5671", port)).ok()));
    assert_eq!(site.run("get ORDERS").ok(), "hello");

    let without = site.run(&format!("get ORDERS --url amqps://localhost:{port} --ca tls/ca.pem"));
    without.fails(&["2393", "the server requires a client certificate"]);
    broker.await_log("presented no certificate");
}

#[test]
fn keys_are_private_and_nothing_is_overwritten() {
    let site = Site::new();
    for file in ["ca.key", "server.key", "app.key", "app.p12"] {
        assert_eq!(mode(&site.path("tls").join(file)), 0o600, "{file}");
    }
    for file in ["ca.pem", "crl.pem", "server.pem", "app.pem", "truststore.p12"] {
        assert_eq!(mode(&site.path("tls").join(file)), 0o644, "{file}");
    }
    let key = fs::read(site.path("tls/app.key")).unwrap();
    site.run("cert init --client new").fails(&["tls/ca.pem exists", "cert issue"]);
    fs::remove_file(site.path("tls/app.pem")).unwrap();
    site.run("cert issue app").fails(&["tls/app.key exists", "--out"]);
    assert_eq!(fs::read(site.path("tls/app.key")).unwrap(), key);
    assert!(!site.path("tls/app.pem").exists() && !site.path("tls/new.pem").exists());
}

#[test]
fn mistakes_with_cert_are_named() {
    let site = Site::new();
    site.run("cert init --dir foreign").ok();
    site.run("cert issue ../up").ends(2, &["letters, digits"]);
    site.run("cert issue ca").ends(2, &["the CA's own files"]);
    site.run("cert issue server --out new").ends(2, &["--host"]);
    site.run("cert issue mq --host mq:5672").fails(&["`mq:5672` is not a host name"]);
    site.run("cert issue more --dir absent").fails(&["absent/ca.pem", "cert init"]);
    site.run("cert revoke nobody").fails(&["tls/nobody.pem cannot be read"]);
    site.run("cert revoke foreign/app.pem").fails(&["CN=app was not issued by"]);
    site.run("serve --cert tls/server.pem").ends(2, &["takes no --cert", "--tls"]);
    let unusable = site.run("serve --tls absent --listen 127.0.0.1:0 --http 127.0.0.1:0");
    assert_has(&unusable.stderr, &["absent/server.pem cannot be read"]);
}

#[test]
fn openssl_accepts_the_certificates_and_the_growing_list() {
    let site = Site::new();
    site.run("cert issue second").ok();
    let verify = "openssl verify -x509_strict -CAfile tls/ca.pem -CRLfile tls/crl.pem -crl_check";
    site.tool(&format!("{verify} -purpose sslserver -verify_ip ::1 tls/server.pem"));
    site.tool(&format!("{verify} -purpose sslclient tls/app.pem tls/second.pem"));
    assert_has(&site.run("cert revoke app").ok(), &["Revoked CN=app"]);
    assert_has(&site.run("cert revoke tls/app.pem").ok(), &["already"]);
    site.run("cert revoke second").ok();
    site.run("cert issue app --out later").ok();
    assert_has(&site.run("cert revoke app").ok(), &["Revoked CN=app"]);
    assert_has(&site.run("cert revoke later/app.pem").ok(), &["already"]);
    site.run("cert issue APP").fails(&["only in case"]);
    let list = site.tool("openssl crl -in tls/crl.pem -CAfile tls/ca.pem -noout -text -crlnumber");
    assert_has(&list, &["crlNumber=0x04"]);
    assert_eq!(list.matches("Serial Number").count(), 3);
}

#[test]
fn a_bad_client_certificate_is_named_at_both_ends() {
    let site = Site::new();
    site.forge("old", &[], expired());
    site.run("cert init --dir foreign").ok();
    site.run("cert issue gone").ok();
    site.run("cert revoke gone").ok();
    let broker = site.serve(&[]);
    for (file, told, logged) in [
        ("tls/old.pem", "CN=old: it expired on", "CN=old expired on"),
        ("tls/gone.p12", "CN=gone: it is revoked", "CN=gone is revoked in"),
        ("foreign/app.pem", "its issuer is not trusted", "CN=app is not trusted"),
    ] {
        site.put(&broker, &format!("--cert {file}")).fails(&["2393", told]);
        broker.await_log(logged);
    }
    site.put(&broker, "").fails(&["2035"]);
    site.put(&broker, "--cert tls/app.pem").ok();
}

#[test]
fn a_bad_server_certificate_is_named_and_a_new_one_needs_no_restart() {
    let site = Site::new();
    let broker = site.serve(&[]);
    let put = |options: &str| site.put(&broker, &format!("--cert tls/app.pem {options}"));
    let await_refusal = |words: &str| {
        wait_until(words, || put("").stderr.contains(words));
        // A worker waits out an outage, but not this.
        site.client(&broker, "consume Q --cert tls/app.pem").run().ends(1, &["2393", words]);
    };
    site.run("cert init --dir foreign").ok();
    let distrustful = format!("put Q x --url amqps://{}?ca=foreign/ca.pem", broker.address);
    site.run(&distrustful).fails(&["2393", "CN=server is not trusted", "foreign/ca.pem"]);
    put("--crl tls/crl.pem").ok();
    site.run("cert revoke server").ok();
    put("--crl tls/crl.pem").fails(&["2393", "CN=server is revoked in tls/crl.pem"]);

    site.forge("server", &["127.0.0.1".into()], expired());
    await_refusal("CN=server expired on");
    broker.await_log("clients will refuse it");
    site.forge("server", &["mq.example.com".into()], expired().start..SystemTime::now() + DAY);
    await_refusal("is not for the host 127.0.0.1: it names mq.example.com");

    site.run("cert issue server --host localhost --out new").ok();
    fs::rename(site.path("new/server.pem"), site.path("tls/server.pem")).unwrap();
    broker.await_log("has no certificate for the key");
    put("").fails(&["is not for the host"]);
    fs::rename(site.path("new/server.key"), site.path("tls/server.key")).unwrap();
    wait_until("the new certificate is in use", || put("--crl tls/crl.pem").code == Some(0));
}

#[test]
fn revoking_a_certificate_ends_its_connections_and_no_others() {
    let site = Site::new();
    site.run("cert issue app --out second").ok();
    let broker = site.serve(&[]);
    let worker = |file: &str| {
        let worker = site.client(&broker, &format!("consume Q --cert {file}")).start();
        wait_until("it works", || {
            site.put(&broker, "--cert second/app.pem").ok();
            !worker.stdout().is_empty()
        });
        worker
    };
    let (doomed, spared) = (worker("tls/app.pem"), worker("second/app.pem"));
    site.run("cert revoke tls/app.pem").ok();
    doomed.wait().ends(1, &["revoked"]);
    site.client(&broker, "put Q afterwards --cert second/app.pem").run().ok();
    spared.await_output("afterwards");
    assert!(!spared.stderr().contains("reconnecting"), "{}", spared.stderr());
}

#[test]
fn one_nodes_bad_certificate_does_not_keep_a_client_from_the_next() {
    let (site, foreign) = (Site::new(), Site::new());
    let (good, bad) = (site.serve(&[]), foreign.serve(&[]));
    let url = format!("amqps://{},{}?ca=tls/ca.pem&cert=tls/app.p12", bad.address, good.address);
    site.run(&format!("put Q x --url {url}")).ok();
    assert_eq!(as_owner(&good, "get Q").ok(), "x");
}

#[test]
fn the_files_of_openssl_and_keytool_are_read() {
    let site = Site::new();
    fs::write(site.path("password"), "p4ss-w0rd\r\n").unwrap();
    fs::write(site.path("wrong"), "n0t-the-w0rd").unwrap();
    let export = "openssl pkcs12 -export -certfile tls/ca.pem -passout pass:p4ss-w0rd";
    for words in [
        &format!("{export} -in tls/server.pem -inkey tls/server.key -out server.p12"),
        &format!("{export} -in tls/app.pem -inkey tls/app.key -out modern.p12"),
        &format!("{export} -in tls/app.pem -inkey tls/app.key -out legacy.p12 -legacy"),
        "keytool -importkeystore -srckeystore tls/app.p12 -srcstorepass changeit \
         -destkeystore java.p12 -deststorepass p4ss-w0rd -destkeypass p4ss-w0rd",
        "openssl pkcs8 -topk8 -in tls/app.key -passout pass:p4ss-w0rd -out locked.key",
        "openssl ec -in tls/app.key -out sec1.key",
        "openssl x509 -in tls/app.pem -outform der -out app.der",
        "openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=app -CA tls/ca.pem -CAkey tls/ca.key \
         -addext basicConstraints=CA:false -keyout rsa.key -out rsa.pem",
    ] {
        site.tool(words);
    }
    let [certificate, password, ca] =
        ["server.p12", "password", "tls/ca.pem"].map(|it| site.path(it));
    let table =
        format!("certificate = {certificate:?}\npassword_file = {password:?}\nclient_ca = {ca:?}");
    fs::write(site.path("baton.toml"), format!("[tls]\n{table}\n")).unwrap();
    let broker = Broker::with_flags(&["--config", site.path("baton.toml").to_str().unwrap()]);
    admit_app(&broker);

    for files in ["modern.p12", "legacy.p12", "java.p12", "app.der --cert-key locked.key"] {
        let put = |more: &str| site.put(&broker, &format!("--cert {files} {more}"));
        put("--cert-password-file password").ok();
        put("").fails(&["2381", "password"]);
        let refused = put("--cert-password-file wrong");
        refused.fails(&["2381", "does not open with that password"]);
        assert!(!refused.stderr.contains("w0rd"));
    }
    site.put(&broker, "--cert tls/app.pem --cert-key sec1.key").ok();
    site.put(&broker, "--cert rsa.pem").ok();
    let url = format!("amqps://{}?ca=tls/truststore.p12&cert=tls/app.p12", broker.address);
    site.run(&format!("put Q x --url {url}")).ok();
    assert!(!broker.log().contains("w0rd"));
}

#[test]
fn a_user_with_a_password_needs_no_certificate_and_the_password_is_never_shown() {
    let site = Site::new();
    let broker = site.serve(&[]);
    fs::write(site.path("password"), "opensesame\n").unwrap();
    let put = |login: &str, options: &str| {
        site.run(&format!("put Q x --url amqps://{login}@{} {options}", broker.address))
    };
    put("app:opensesame", "--ca tls/ca.pem").ok();
    put("app", "--ca tls/ca.pem --password-file password").ok();
    for (ended, words) in [
        (put("app:opensesame2", "--ca tls/ca.pem --cert tls/app.pem"), "2035"),
        (put("app:opensesame", "--ca password"), "password is not PEM"),
        (put("app:opensesame", "--ca tls/app.pem"), "is not trusted"),
    ] {
        ended.fails(&[words]);
        assert!(!ended.stderr.contains("opensesame"), "{}", ended.stderr);
    }
    assert!(!broker.log().contains("opensesame"));
}

#[test]
fn the_wrong_scheme_is_named() {
    let site = Site::new();
    let (secure, plain) = (site.serve(&[]), Broker::dev());
    let unencrypted = format!("status --url amqp://{}", secure.address);
    site.run(&unencrypted).fails(&["2393", "speaks TLS", "Use amqps://"]);
    secure.await_log("spoke plain AMQP to a TLS port");
    site.put(&plain, "").fails(&["2393", "does not speak TLS"]);
    site.run(&format!("put Q x --url {} --ca tls/ca.pem", plain.url())).ends(2, &["has no TLS"]);
}

#[test]
fn the_channel_is_chosen_by_option() {
    let site = Site::new();
    let broker = site.serve(&[]);
    as_owner(&broker, "channel create APP.SVRCONN").ok();
    let _worker =
        site.client(&broker, "consume Q --cert tls/app.pem --channel APP.SVRCONN").start();
    wait_until("it has entered by that channel", || {
        as_owner(&broker, "connection list --json").ok().contains("APP.SVRCONN")
    });
}

#[test]
fn health_is_served_over_https() {
    let site = Site::new();
    // On an address of its own, so that nothing takes the port meanwhile.
    let http = TcpListener::bind("127.0.0.3:0").unwrap().local_addr().unwrap();
    let broker =
        site.command(&format!("serve --tls tls --listen 127.0.0.1:0 --http {http}")).start();
    broker.await_output("is ready");
    let request = "GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";
    fs::write(site.path("request"), request).unwrap();
    let words =
        "s_client -quiet -verify_return_error -verify_hostname localhost -CAfile tls/ca.pem";
    let mut client = Command::new("openssl");
    client.args(words.split(' ')).arg("-connect").arg(http.to_string()).current_dir(&site.0);
    let answer = client.stdin(fs::File::open(site.path("request")).unwrap()).run().ok();
    assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
}

#[test]
fn long_and_many_messages_pass_whole() {
    let site = Site::new();
    let broker = site.serve(&[]);
    let (long, many) = (numbers(1_500_000), numbers(5_000));
    fs::write(site.path("long"), &long).unwrap();
    fs::write(site.path("many"), &many).unwrap();
    let run = |words: &str| site.client(&broker, &format!("{words} --cert tls/app.pem")).run().ok();
    run("put Q --file long");
    assert!(run("get Q").trim_end() == long.trim_end());
    run("put Q --lines --file many");
    assert!(run("get Q --all") == many);
}

#[test]
fn the_benchmark_runs_over_tls() {
    let site = Site::new();
    let mut broker = site.unstarted(&["--dev"]);
    broker.start();
    let words = "bench A --duration 0.2 --warmup 0 --cert tls/app.pem";
    assert_has(&site.client(&broker, words).run().ok(), &["MESSAGES/S"]);
}

#[test]
fn the_owner_needs_no_password() {
    let broker = Broker::with_flags(&[]);
    as_owner(&broker, "queue create Q").ok();
    let by_variable = |words: &str| baton(words).env("BATON_DATA", broker.data()).run();
    by_variable("token init TOKEN.Q --data cargo").ok();
    assert_has(&by_variable("browse TOKEN.Q").ok(), &["cargo"]);
    by_variable("status --cert app.pem").ends(2, &["need --url"]);
    by_variable(&format!("status --url {}", broker.url())).fails(&["2035"]);
    broker.command("status --data").arg(broker.data()).run().ok();
    baton("status --data absent").run().fails(&["absent/local.url", "give --url"]);
}

#[test]
fn the_owners_worker_finds_the_broker_again_after_a_restart() {
    let mut broker = Broker::with_flags(&[]);
    as_owner(&broker, "queue create Q").ok();
    let worker = baton("consume Q --data").arg(broker.data()).start();
    for word in ["before", "after"] {
        as_owner(&broker, &format!("put Q {word}")).ok();
        worker.await_output(word);
        broker.kill_and_restart();
    }
}

#[test]
fn a_stale_address_never_gets_the_owners_secret() {
    let data = tempfile::tempdir().unwrap();
    let impostor = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("amqp://{}\n", impostor.local_addr().unwrap());
    fs::write(data.path().join("local.url"), url).unwrap();
    fs::write(data.path().join("admin.secret"), "opensesame\n").unwrap();
    let command = baton("queue list --data").arg(data.path()).start();

    let (mut socket, _) = impostor.accept().unwrap();
    let offer_of_plain =
        b"AMQP\x03\x01\0\0\0\0\0\x15\x02\x01\0\0\0\x53\x40\xc0\x08\x01\xa3\x05PLAIN";
    socket.write_all(offer_of_plain).unwrap();
    let mut heard = Vec::new();
    socket.read_to_end(&mut heard).unwrap();
    assert!(!String::from_utf8_lossy(&heard).contains("opensesame"));
    command.wait().fails(&["2035", "does not offer SCRAM-SHA-256"]);
}
