use std::fs;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use baton_auth::Step;
use ring::hmac;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::task::JoinSet;
use tokio::time::{Instant, advance};

use crate::support::{Server, assert_put_off, assert_refused, proven, web_service};

const SETTINGS: &str = "[jwt]\nissuer = 'idp'\naudience = 'baton'";
const UNSIGNED: &str = "no key in the set has signed";

fn encode(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

fn key(number: u8) -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(&[number; 32]).unwrap()
}

fn merged(mut object: Value, changes: Value) -> Value {
    object.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    object
}

fn key_set(number: u8, changes: Value) -> String {
    let x = encode(key(number).public_key());
    let ours = json!({"kty": "OKP", "crv": "Ed25519", "kid": number.to_string(), "x": x});
    json!({"keys": [{"kty": "oct", "k": x}, 7, merged(ours, changes)]}).to_string()
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

fn unsigned(header: Value, changes: Value) -> String {
    let claims = json!({"iss": "idp", "aud": "baton", "sub": "bob", "exp": now() + 600});
    format!("{}.{}", encode(header.to_string()), encode(merged(claims, changes).to_string()))
}

fn signed(number: u8, text: String) -> String {
    format!("{text}.{}", encode(key(number).sign(text.as_bytes())))
}

async fn log_in(server: &Server, number: u8, changes: Value) -> Step {
    let header = json!({"alg": "EdDSA", "kid": number.to_string()});
    server.plain("token", &signed(number, unsigned(header, changes))).await
}

async fn with_key_file(more_settings: &str) -> (Server, NamedTempFile) {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, key_set(1, json!({}))).unwrap();
    let settings = format!("{SETTINGS}\nkeys_file = {:?}\n{more_settings}", file.path());
    (Server::new(&settings).await, file)
}

#[tokio::test(start_paused = true)]
async fn a_token_names_its_user_groups_and_end() {
    let (server, _file) = with_key_file("user_claim = 'a.b'\ngroups_claim = 'realm.roles'").await;
    let end = now() + 100;
    let claims =
        json!({"a.b": "cy", "realm": {"roles": ["y", 1, "x"]}, "aud": ["z", "baton"], "exp": end});
    let identity = proven(log_in(&server, 1, claims).await);
    assert_eq!((identity.user.as_str(), identity.source), ("cy", "jwt"));
    assert_eq!(identity.groups, ["x", "y"]);
    let expiry = identity.expires_at.unwrap().duration_since(UNIX_EPOCH).unwrap();
    assert!(expiry.abs_diff(Duration::from_secs(end)) < Duration::from_millis(1));
    assert!(
        proven(log_in(&server, 1, json!({"a.b": "cy", "exp": 1e300})).await).expires_at.is_some()
    );
}

#[tokio::test(start_paused = true)]
async fn every_claim_is_checked() {
    let (server, _file) = with_key_file("").await;
    proven(log_in(&server, 1, json!({"nbf": now() + 30})).await);
    for (changes, cause) in [
        (json!({"iss": "other"}), "issuer"),
        (json!({"iss": null}), "issuer"),
        (json!({"aud": ["other"]}), "audience"),
        (json!({"aud": null}), "audience"),
        (json!({"exp": now() - 1}), "expired"),
        (json!({"exp": "never"}), "no expiry"),
        (json!({"nbf": now() + 120}), "not valid yet"),
        (json!({"nbf": "now"}), "not valid yet"),
        (json!({"sub": 7}), "no text in \"sub\""),
        (json!({"sub": "admin"}), "reserved"),
        (json!({"sub": "keyed"}), "a built-in user"),
    ] {
        assert_refused(log_in(&server, 1, changes).await, cause);
    }
}

#[tokio::test(start_paused = true)]
async fn forgeries_are_refused() {
    let (server, _file) = with_key_file("").await;
    let text = |algorithm: &str| unsigned(json!({"alg": algorithm}), json!({}));
    let good = signed(1, text("EdDSA"));
    proven(server.plain("token", &good).await);
    let (confused, public_key) =
        (text("HS256"), hmac::Key::new(hmac::HMAC_SHA256, key(1).public_key().as_ref()));
    let altered = unsigned(json!({"alg": "EdDSA"}), json!({"sub": "eve"}));
    for (token, cause) in [
        (format!("{}.", text("none")), "\"none\" is refused"),
        (format!("{confused}.{}", encode(hmac::sign(&public_key, confused.as_bytes()))), "HS256"),
        (signed(1, text("ES256")), UNSIGNED),
        (signed(2, text("EdDSA")), UNSIGNED),
        (format!("{}.", text("EdDSA")), UNSIGNED),
        (format!("{altered}.{}", good.rsplit_once('.').unwrap().1), UNSIGNED),
        (signed(1, unsigned(json!({"alg": "EdDSA", "crit": ["b64"]}), json!({}))), "critical"),
    ] {
        assert_refused(server.plain("token", &token).await, cause);
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_serves_only_the_use_that_the_set_gives_it() {
    let (server, file) = with_key_file("").await;
    for changes in [
        json!({"use": "enc"}),
        json!({"key_ops": []}),
        json!({"alg": "ES256"}),
        json!({"kid": "9"}),
    ] {
        fs::write(&file, key_set(1, changes)).unwrap();
        assert_refused(log_in(&server, 1, json!({})).await, UNSIGNED);
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_key_works_at_once_and_a_withdrawn_one_lapses() {
    let (server, file) = with_key_file("").await;
    proven(log_in(&server, 1, json!({})).await);
    fs::write(&file, key_set(2, json!({}))).unwrap();
    advance(Duration::from_millis(1)).await;
    proven(log_in(&server, 2, json!({})).await);
    fs::write(&file, r#"{"keys": []}"#).unwrap();
    advance(Duration::from_secs(300)).await;
    // A client that hangs up during the refresh gains the old key no time.
    let _ = tokio::time::timeout(Duration::ZERO, log_in(&server, 2, json!({}))).await;
    assert_refused(log_in(&server, 2, json!({})).await, UNSIGNED);
}

#[tokio::test(start_paused = true)]
async fn old_keys_outlast_an_outage_by_an_hour() {
    let (server, file) = with_key_file("").await;
    proven(log_in(&server, 1, json!({})).await);
    file.close().unwrap();
    advance(Duration::from_secs(3000)).await;
    proven(log_in(&server, 1, json!({})).await);
    assert_put_off(log_in(&server, 2, json!({})).await, "cannot read the keys");
    advance(Duration::from_secs(600)).await;
    assert_put_off(log_in(&server, 1, json!({})).await, "cannot read the keys");
}

#[tokio::test]
async fn logins_share_a_fetch_and_fetches_are_spaced() {
    let answers = [1, 2, 3].map(|number| (200, key_set(number, json!({}))));
    let (url, requests) = web_service(answers.into()).await;
    let server = Server::new(&format!("{SETTINGS}\nkeys_url = '{url}'")).await;
    let began = Instant::now();
    proven(log_in(&server, 1, json!({})).await);
    let mut logins = JoinSet::new();
    for server in vec![server; 10] {
        logins.spawn(async move { proven(log_in(&server, 2, json!({})).await) });
    }
    logins.join_all().await;
    assert_eq!(requests.len(), 2);
    assert!(began.elapsed() >= Duration::from_secs(1));
}
