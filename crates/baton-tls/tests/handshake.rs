//! Both ends over loopback, with files from an [`Authority`].

use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use baton_tls::{
    Acceptor, Authority, Certificate, ClientFiles, Connector, DEFAULT_PASSWORD, ServerFiles,
    TlsError,
};
use bytes::BytesMut;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

/// From and until so many days from now.
fn days(from: i32, until: i32) -> Range<SystemTime> {
    let (day, now) = (Duration::from_secs(86_400), SystemTime::now());
    let at = |days: i32| match days {
        ..0 => now - day * days.unsigned_abs(),
        _ => now + day * days.unsigned_abs(),
    };
    at(from)..at(until)
}

struct Site {
    directory: TempDir,
    authority: Authority,
}

impl Site {
    fn new() -> Self {
        let authority = Authority::new(days(-9, 99)).unwrap();
        let site = Self { directory: tempfile::tempdir().unwrap(), authority };
        site.write("ca.pem", site.authority.own.certificate_pem());
        site.write("crl.pem", site.authority.first_revocation_list().unwrap());
        site.issue("server", days(-1, 30));
        site.issue("app", days(-1, 30));
        site
    }

    fn path(&self, file: &str) -> PathBuf {
        self.directory.path().join(file)
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    fn write(&self, file: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(file), contents).unwrap();
    }

    fn issue(&self, name: &str, validity: Range<SystemTime>) {
        let hosts = if name == "server" { vec!["localhost".to_owned()] } else { Vec::new() };
        let issued = self.authority.issue(name, &hosts, validity).unwrap();
        self.write(&format!("{name}.pem"), issued.certificate_pem());
        self.write(&format!("{name}.key"), issued.key_pem());
        self.write(&format!("{name}.p12"), issued.pkcs12(DEFAULT_PASSWORD).unwrap());
    }

    fn revoke(&self, file: &str) {
        let certificate = Certificate::read(&self.path(file)).unwrap();
        let list = self.authority.revoke(&self.path("crl.pem"), &certificate).unwrap();
        self.write("crl.pem", list.unwrap());
    }

    fn server(&self) -> ServerFiles {
        ServerFiles::in_directory(self.directory.path())
    }

    fn acceptor(&self) -> Acceptor {
        Acceptor::load(self.server()).unwrap()
    }

    fn client(&self, certificate: Option<&str>) -> ClientFiles {
        ClientFiles {
            ca: Some(self.path("ca.pem")),
            revoked: Some(self.path("crl.pem")),
            certificate: certificate.map(|file| self.path(file)),
            ..ClientFiles::default()
        }
    }
}

async fn sockets() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let near = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    (near, listener.accept().await.unwrap().0)
}

type Verdicts = (Result<(), TlsError>, Result<Option<Certificate>, TlsError>);

/// What the client and the server make of a connection, on which the server sends a greeting.
async fn meet_as(host: &str, client: ClientFiles, acceptor: &Acceptor) -> Verdicts {
    let (mut near, far) = sockets().await;
    let connecting = async move {
        let mut session = Connector::load(client).unwrap().connect(host, &mut near).await?;
        let (mut received, mut plain) = (Vec::new(), BytesMut::new());
        near.read_to_end(&mut received).await.unwrap();
        session.decrypt(&received, &mut plain)?;
        assert_eq!(plain, "hello");
        Ok(())
    };
    let accepting = async {
        let (mut stream, certificate) = acceptor.accept(far).await?;
        stream.write_all(b"hello").await.unwrap();
        stream.shutdown().await.unwrap();
        Ok(certificate)
    };
    tokio::join!(connecting, accepting)
}

async fn meet(client: ClientFiles, acceptor: &Acceptor) -> Verdicts {
    meet_as("localhost", client, acceptor).await
}

#[track_caller]
fn assert_says<T>(result: Result<T, TlsError>, words: &str) {
    let error = result.err().expect("it should have failed");
    assert!(error.to_string().contains(words), "no `{words}` in: {error}");
    assert!(error.is_lasting() && !error.is_hang_up());
}

#[track_caller]
fn assert_refused((client, server): Verdicts, client_words: &str, server_words: &str) {
    assert_says(client, client_words);
    assert_says(server, server_words);
}

#[tokio::test]
async fn a_client_certificate_is_optional_unless_it_is_required() {
    let site = Site::new();
    for file in [None, Some("app.pem"), Some("app.p12")] {
        let (client, server) = meet(site.client(file), &site.acceptor()).await;
        client.unwrap();
        assert_eq!(server.unwrap().map(|it| it.subject).as_deref(), file.map(|_| "CN=app"));
    }
    let strict = ServerFiles { requires_client_certificate: true, ..site.server() };
    let verdicts = meet(site.client(None), &Acceptor::load(strict).unwrap()).await;
    assert_refused(verdicts, "requires a client certificate", "presented no certificate");
}

#[tokio::test]
async fn both_ends_say_what_is_wrong_with_the_clients_certificate() {
    let (site, other) = (Site::new(), Site::new());
    site.issue("old", days(-3, -2));
    site.issue("early", days(2, 3));
    site.revoke("app.pem");
    site.write("stranger.pem", other.read("app.pem") + &other.read("app.key"));
    for (file, client_words, server_words) in [
        ("old.pem", "CN=old: it expired on 20", "CN=old expired on 20"),
        ("early.pem", "not yet valid", "CN=early is not valid until"),
        ("app.pem", "CN=app: it is revoked", "CN=app is revoked in"),
        ("stranger.pem", "is not trusted", "not trusted: its issuer CN=Baton CA"),
        ("server.pem", "not for this use", "not for use by a client"),
    ] {
        let verdicts = meet(site.client(Some(file)), &site.acceptor()).await;
        assert_refused(verdicts, client_words, server_words);
    }
}

#[tokio::test]
async fn both_ends_say_what_is_wrong_with_the_servers_certificate() {
    let site = Site::new();
    let verdicts = meet_as("127.0.0.1", site.client(None), &site.acceptor()).await;
    assert_refused(verdicts, "not for the host 127.0.0.1: it names localhost", "another host");
    let other = Site::new();
    let verdicts = meet(other.client(None), &site.acceptor()).await;
    assert_refused(verdicts, "CN=server is not trusted", "is not trusted");
    site.revoke("server.pem");
    assert_refused(meet(site.client(None), &site.acceptor()).await, "is revoked", "is revoked");
    site.issue("server", days(-3, -2));
    assert_refused(meet(site.client(None), &site.acceptor()).await, "expired on", "expired on");
}

#[tokio::test]
async fn a_list_from_another_authority_lets_nobody_through() {
    let site = Site::new();
    let client = ClientFiles { revoked: None, ..site.client(Some("app.pem")) };
    site.write("crl.pem", Site::new().read("crl.pem"));
    let verdicts = meet(client, &site.acceptor()).await;
    assert_refused(verdicts, "no revocation list", "needs a revocation list from its issuer");
}

#[tokio::test]
async fn a_revocation_is_taken_even_while_the_servers_own_files_are_faulty() {
    let site = Site::new();
    let acceptor = site.acceptor();
    let certificate = meet(site.client(Some("app.pem")), &acceptor).await.1.unwrap().unwrap();
    assert_eq!((acceptor.reload(), acceptor.recheck(&certificate)), (Ok(false), Ok(())));

    site.write("server.key", site.read("app.key"));
    let first_list = site.read("crl.pem");
    site.revoke("app.pem");
    site.write("crl.pem", first_list + &site.read("crl.pem"));
    assert_says(acceptor.reload(), "has no certificate for the key in");
    assert_eq!([acceptor.reload(), acceptor.reload()], [Ok(true), Ok(false)]);
    assert_says(acceptor.recheck(&certificate), "CN=app is revoked");
    meet(site.client(None), &acceptor).await.0.unwrap();

    site.issue("server", days(-3, -2));
    assert_eq!(acceptor.reload(), Ok(true));
    assert_says(meet(site.client(None), &acceptor).await.0, "expired");
}

#[tokio::test]
async fn a_mistaken_protocol_is_named_and_a_probe_is_only_a_hang_up() {
    let acceptor = Site::new().acceptor();
    let sending = async |opening: &[u8]| {
        let (mut near, far) = sockets().await;
        near.write_all(opening).await.unwrap();
        near.shutdown().await.unwrap();
        acceptor.accept(far).await.map(drop)
    };
    assert_says(sending(b"AMQP\x03\x01\0\0").await, "spoke plain AMQP to a TLS port");
    assert_says(sending(b"GET / HTTP/1.1\r\n").await, "spoke plain HTTP");
    assert!(sending(b"").await.unwrap_err().is_hang_up());
    assert!(sending(b"\x16\x03").await.unwrap_err().is_hang_up());
}

#[test]
fn a_faulty_file_is_named_and_never_quoted() {
    let site = Site::new();
    let (certificate, key) = (site.read("server.pem"), site.read("server.key"));
    let secret = key.lines().nth(1).unwrap();
    let pkcs12 = fs::read(site.path("server.p12")).unwrap();
    site.write("password", "not the password\n");
    for (contents, words) in [
        (&b""[..], "own is empty"),
        (secret.as_bytes(), "own is not PEM, DER or PKCS#12"),
        (key.as_bytes(), "own has no certificate"),
        (certificate.as_bytes(), "own has no key, and"),
        (format!("{certificate}{}", &key[..99]).as_bytes(), "damaged or cut short"),
        (format!("{certificate}{key}{key}").as_bytes(), "has 2 keys"),
        (&pkcs12, "does not open with that password"),
        (&pkcs12[..99], "own is damaged"),
    ] {
        site.write("own", contents);
        let (certificate, password_file) = (site.path("own"), Some(site.path("password")));
        let loaded =
            Acceptor::load(ServerFiles { certificate, password_file, ..Default::default() });
        let text = format!("{loaded:?}");
        assert!(!text.contains(secret) && !text.contains("not the password"), "{text}");
        assert_says(loaded, words);
    }
    let without_ca = ServerFiles { client_ca: None, ..site.server() };
    assert_says(Acceptor::load(without_ca), "without a client_ca");
    site.write("crl.pem", certificate);
    assert_says(Acceptor::load(site.server()), "crl.pem has no revocation list");
}
