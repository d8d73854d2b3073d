//! Each `sslmode`, against right and wrong certificates.

use baton_store::StoreError;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::pair::{NEW, assert_fails, open};
use crate::server::Postgres;

type Authority = CertifiedIssuer<'static, KeyPair>;

fn named(name: &str) -> CertificateParams {
    let mut parameters = CertificateParams::new([name.to_owned()]).unwrap();
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters
}

fn authority(name: &str) -> Authority {
    let mut parameters = named(name);
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    Authority::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

/// The paths of a certificate and its key.
fn issue(postgres: &Postgres, authority: &Authority, name: &str) -> (String, String) {
    let key = KeyPair::generate().unwrap();
    let certificate = named(name).signed_by(&key, authority).unwrap();
    (
        postgres.write(&format!("{name}.crt"), &certificate.pem()),
        postgres.write(&format!("{name}.key"), &key.serialize_pem()),
    )
}

#[test]
fn each_mode_accepts_what_it_should_and_no_more() {
    let mut postgres = Postgres::running();
    let required = open(&format!("{}?sslmode=require", postgres.url()), NEW);
    assert_fails(required, "server does not support TLS");

    let ours = authority("ours");
    let right = postgres.write("right.crt", &ours.pem());
    let wrong = postgres.write("wrong.crt", &authority("theirs").pem());
    let (certificate, key) = issue(&postgres, &ours, "localhost");
    let (own_certificate, own_key) = issue(&postgres, &ours, "clerk");
    postgres.sql("CREATE USER clerk SUPERUSER; CREATE USER guest SUPERUSER PASSWORD 'p'");
    postgres.stop();
    let access =
        ["baton 127.0.0.1/32 trust", "clerk 127.0.0.1/32 cert", "all 127.0.0.1/32 scram-sha-256"];
    postgres.write("pg_hba.conf", &access.map(|line| format!("hostssl all {line}\n")).concat());
    postgres.settings = vec![
        "ssl=on".into(),
        format!("ssl_cert_file={certificate}"),
        format!("ssl_key_file={key}"),
        format!("ssl_ca_file={right}"),
    ];
    postgres.start();

    let full = format!("sslmode=verify-full&sslrootcert={right}");
    let own = format!("user=clerk&sslcert={own_certificate}&sslkey={own_key}");
    for (host, options, refusal) in [
        ("localhost", full.clone(), None),
        ("localhost", format!("{full}&{own}"), None),
        ("localhost", format!("{full}&user=guest&password=p&channel_binding=require"), None),
        ("localhost", format!("{full}&user=clerk"), Some("requires a valid client certificate")),
        ("127.0.0.1", full.clone(), Some("not valid for name")),
        ("127.0.0.1", format!("sslrootcert={right}"), Some("not valid for name")),
        ("localhost", format!("sslmode=verify-full&sslrootcert={wrong}"), Some("UnknownIssuer")),
        // Whether the system trusts others or nobody, it does not trust ours.
        ("localhost", "ssl=true".into(), Some("cannot use")),
        ("127.0.0.1", format!("sslmode=verify-ca&sslrootcert={right}"), None),
        ("127.0.0.1", format!("sslmode=verify-ca&sslrootcert={wrong}"), Some("UnknownIssuer")),
        ("127.0.0.1", format!("sslmode=require&sslrootcert={wrong}"), Some("UnknownIssuer")),
        ("127.0.0.1", format!("sslrootcert={right}.gone"), Some("cannot read sslrootcert")),
        ("127.0.0.1", "sslmode=verify-ca".into(), Some("name a file with sslrootcert")),
        ("127.0.0.1", "sslmode=require".into(), None),
        ("127.0.0.1", String::new(), None),
        ("127.0.0.1", "sslmode=disable".into(), Some("no encryption")),
    ] {
        let url = format!("postgresql://baton@{host}:{}/postgres?{options}", postgres.port);
        match (open(&url, NEW), refusal) {
            (opened, None) => opened.expect(&url).store.close().unwrap(),
            (opened, Some(cause)) => {
                let error = assert_fails(opened, cause);
                assert!(matches!(error, StoreError::DatabaseRefused { .. }), "{url}: {error}");
            }
        }
    }
}
