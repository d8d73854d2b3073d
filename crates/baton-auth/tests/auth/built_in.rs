use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use baton_auth::{Exchange, Step};
use ring::{digest, hmac, pbkdf2};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::support::{SECRET, Server, assert_put_off, assert_refused, proven};

async fn challenge(exchange: &mut Exchange, user: &str) -> String {
    let step = exchange.step(Some(format!("n,,n={user},r=ours").into())).await;
    let Step::Challenge(challenge) = step else { panic!("{step:?}") };
    String::from_utf8(challenge.to_vec()).unwrap()
}

async fn scram(server: &Server, user: &str, password: &str) -> Step {
    let mut exchange = server.begin("SCRAM-SHA-256");
    let challenge = challenge(&mut exchange, user).await;
    let fields: Vec<&str> = challenge.split(',').map(|field| &field[2..]).collect();
    let (salt, iterations) = (STANDARD.decode(fields[1]).unwrap(), fields[2].parse().unwrap());
    let mut salted = [0; 32];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, iterations, &salt, password.as_bytes(), &mut salted);
    let sign = |key: &[u8], text: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes())
    };
    let key = sign(&salted, "Client Key");
    let last = format!("c=biws,r={}", fields[0]);
    let stored = digest::digest(&digest::SHA256, key.as_ref());
    let signature = sign(stored.as_ref(), &format!("n={user},r=ours,{challenge},{last}"));
    let proof: Vec<u8> = key.as_ref().iter().zip(signature.as_ref()).map(|(a, b)| a ^ b).collect();
    exchange.step(Some(format!("{last},p={}", STANDARD.encode(proof)).into())).await
}

#[tokio::test(start_paused = true)]
async fn both_mechanisms_take_the_right_password_and_no_other() {
    let mut server = Server::new("").await;
    server.users.verifiers.insert("damaged", "SCRAM-SHA-256$".to_owned());
    for (user, password) in [("ann", "pencil"), ("admin", SECRET)] {
        for step in [server.plain(user, password).await, scram(&server, user, password).await] {
            let identity = proven(step);
            assert_eq!((identity.user.as_str(), identity.source), (user, "password"));
        }
    }
    for (user, password, cause) in [
        ("ann", "Pencil", "the password is wrong"),
        ("ann", &server.users.verifiers["ann"], "the password is wrong"),
        ("admin", &SECRET[1..], "the password is wrong"),
        ("Ann", "pencil", "no built-in user"),
        ("keyed", "pencil", "has no password"),
        ("damaged", "pencil", "unreadable"),
    ] {
        assert_refused(server.plain(user, password).await, cause);
        assert_refused(scram(&server, user, password).await, cause);
    }
    assert_refused(server.plain("keyed", "").await, "empty");
    assert_refused(scram(&server, "keyed", "").await, "has no password");
    assert_refused(server.begin("PLAIN").step(Some("admin\0ann\0pencil".into())).await, "act as");
}

#[tokio::test]
async fn a_hash_is_salted_and_needs_a_usable_password() {
    let server = Server::new("").await;
    assert_ne!(
        server.logins.hash("pencil".to_owned()).await.unwrap(),
        server.users.verifiers["ann"]
    );
    for password in [String::new(), "a\0b".to_owned(), "x".repeat(1025)] {
        assert!(server.logins.hash(password).await.unwrap_err().contains("1 to 1024 bytes"));
    }
}

#[tokio::test(start_paused = true)]
async fn an_unknown_user_looks_like_a_known_one_even_after_a_restart() {
    let salt_and_cost = async |server: &Server, user| {
        let sent = challenge(&mut server.begin("SCRAM-SHA-256"), user).await;
        let (salt, cost) = sent.split_once(",s=").unwrap().1.split_once(",i=").unwrap();
        (salt.to_owned(), cost.to_owned())
    };
    let (server, restarted) = (Server::new("").await, Server::new("").await);
    let (real, invented) =
        (salt_and_cost(&server, "ann").await, salt_and_cost(&server, "bob").await);
    assert_eq!((real.0.len(), &real.1), (invented.0.len(), &invented.1));
    assert_eq!(salt_and_cost(&restarted, "bob").await, invented);
    assert_ne!(salt_and_cost(&server, "cy").await, invented);
    for user in ["ann", "bob", "admin"] {
        let asked = Instant::now();
        server.plain(user, "wrong").await;
        assert_eq!(asked.elapsed(), Duration::from_millis(200));
    }
}

#[tokio::test(start_paused = true)]
async fn plain_needs_tls_or_loopback_or_the_setting() {
    for (settings, address, is_allowed) in [
        ("", "192.0.2.1:1", false),
        ("", "127.0.0.1:1", true),
        ("", "[::ffff:127.0.0.1]:1", true),
        ("allow_plaintext_passwords = true", "192.0.2.1:1", true),
    ] {
        let mut server = Server::new(settings).await;
        server.transport.is_encrypted = false;
        server.transport.address = address.parse().unwrap();
        assert_eq!(server.mechanisms().contains(&"PLAIN"), is_allowed, "{address}");
        if is_allowed {
            proven(server.plain("ann", "pencil").await);
        } else {
            assert_refused(server.plain("ann", "pencil").await, "allow_plaintext_passwords");
            assert_refused(server.begin("PLAIN").step(None).await, "allow_plaintext_passwords");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_without_an_initial_response_is_asked_and_proves_itself_once() {
    let mut exchange = Server::new("").await.begin("PLAIN");
    assert!(matches!(exchange.step(None).await, Step::Challenge(it) if it.is_empty()));
    proven(exchange.step(Some("\0ann\0pencil".into())).await);
    assert_refused(exchange.step(Some("\0ann\0pencil".into())).await, "already over");
}

#[tokio::test(start_paused = true)]
async fn a_standby_admits_the_administrator_and_holds_nothing_against_others() {
    let mut server = Server::new("").await;
    server.users.is_standby = true;
    let asked = Instant::now();
    for _ in 0..20 {
        assert_put_off(server.plain("ann", "pencil").await, "standby");
        assert_put_off(
            server.begin("SCRAM-SHA-256").step(Some("n,,n=ann,r=x".into())).await,
            "standby",
        );
    }
    proven(scram(&server, "admin", SECRET).await);
    assert_eq!(asked.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn hanging_up_before_the_refusal_does_not_evade_the_delay() {
    let server = Server::new("").await;
    for _ in 0..5 {
        assert!(timeout(Duration::from_millis(1), server.plain("ann", "guess")).await.is_err());
    }
    let asked = Instant::now();
    proven(scram(&server, "ann", "pencil").await);
    assert!(asked.elapsed() >= Duration::from_millis(100));
}

#[tokio::test(start_paused = true)]
async fn the_local_administrator_passes_a_queue_of_guesses() {
    let mut server = Server::new("").await;
    server.transport.is_local = true;
    let mut guesses = JoinSet::new();
    for _ in 0..100 {
        let server = server.clone();
        guesses.spawn(async move { server.plain("admin", "guess").await });
    }
    sleep(Duration::from_secs(10)).await;
    assert!(std::iter::from_fn(|| guesses.try_join_next()).count() < 20);
    let asked = Instant::now();
    proven(scram(&server, "admin", SECRET).await);
    assert_eq!(asked.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn nonsense_is_refused_without_a_panic() {
    let pieces: Vec<&[u8]> =
        b"n,,n=admin,r=x n, y, , = =2C n= r= a= c=biws ,p= \0 admin \xff \xe2\x82\xac \x60\x82"
            .split(|byte| *byte == b' ')
            .collect();
    let (server, mut random) = (Server::new("").await, fastrand::Rng::with_seed(1));
    for mechanism in ["PLAIN", "SCRAM-SHA-256", "EXTERNAL", "GSSAPI", "ANONYMOUS"].repeat(500) {
        let mut exchange = server.begin(mechanism);
        loop {
            let chosen = (0..random.usize(..8)).flat_map(|_| pieces[random.usize(..pieces.len())]);
            match exchange.step(Some(chosen.copied().collect())).await {
                Step::Challenge(_) => {}
                step => break assert_refused(step, ""),
            }
        }
    }
}
