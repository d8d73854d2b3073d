use baton_auth::{AuthConfig, Logins};

fn check(settings: &str) -> Result<(), String> {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in [("empty", "\n"), ("secret", "hunter2\n"), ("keys", r#"{"keys": []}"#)] {
        std::fs::write(directory.path().join(name), text).unwrap();
    }
    let config: AuthConfig = toml::from_str(settings).map_err(|it| it.message().to_owned())?;
    assert!(!format!("{config:?}").contains("hunter2"));
    Logins::new(&config.relative_to(directory.path())).map(drop)
}

#[track_caller]
fn assert_problem(settings: &str, words: &str) {
    let problem = check(settings).unwrap_err();
    assert!(problem.contains(words) && !problem.contains("hunter2"), "{problem}");
}

#[test]
fn each_source_needs_tls_off_loopback_unless_told_otherwise() {
    for table in [
        "[ldap]\nuser_base = 'o=x'\nurl = 'ldap://HOST'",
        "[jwt]\nissuer = 'i'\naudience = 'a'\nkeys_url = 'http://HOST'",
        "[callout]\nurl = 'http://HOST'",
    ] {
        for host in ["localhost", "127.0.0.1:1", "[::1]:1"] {
            assert_eq!(check(&table.replace("HOST", host)), Ok(()));
        }
        let remote = table.replace("HOST", "localhost.invalid");
        assert_problem(&remote, "is not encrypted");
        assert_eq!(check(&format!("{remote}\nallow_plaintext = true")), Ok(()));
    }
}

#[test]
fn a_mistake_is_named() {
    for (settings, words) in [
        ("allow_plaintext = true", "unknown field `allow_plaintext`"),
        ("callout.url = 'https://me:hunter2@localhost'", "[auth.callout]: the URL may not hold"),
        ("callout.url = 'ldap://localhost'", "a URL like https://"),
        ("callout.url = 'http://localhost:99999'", "a URL like https://"),
        ("callout = { url = 'https://localhost', ca_file = 'secret' }", "holds no certificate"),
        ("callout = { url = 'http://localhost', ca_file = 'secret' }", "does not use TLS"),
        (
            "callout = { url = 'http://localhost', token_file = 'empty' }",
            "empty: its first line is empty",
        ),
        ("callout = { url = 'http://localhost', timeout_seconds = 0 }", "at least 1"),
        ("jwt = { issuer = 'i', audience = 'a' }", "either keys_file or keys_url"),
        ("jwt = { issuer = 'i', audience = '', keys_file = 'keys' }", "may not be empty"),
        ("jwt = { issuer = 'i', audience = 'a', keys_file = 'keys' }", "holds no RSA"),
        ("jwt = { issuer = 'i', audience = 'a', keys_file = 'secret' }", "not the expected JSON"),
        ("ldap = { url = 'ldaps://localhost', user_base = '', start_tls = true }", "needs ldap://"),
        ("ldap = { url = 'ldap://localhost/o=x', user_base = '' }", "goes in user_base"),
        ("kerberos.groups_from_ldap = true", "needs [auth.ldap]"),
    ] {
        assert_problem(settings, words);
    }
    for (setting, words) in [
        ("bind_password = 'hunter2'", "unknown field `bind_password`"),
        ("bind_dn = 'cn=me'", "go together"),
        ("bind_dn = 'cn=me'\nbind_password_file = 'absent'", "cannot be read"),
        ("user_filter = '(uid=ann)'", "user_filter must be"),
        ("user_filter = 'uid={user}'", "user_filter must be"),
        ("user_attribute = 'a b'", "user_attribute is not"),
        ("group_filter = '(member={dn})'", "need group_base"),
    ] {
        assert_problem(
            &format!("[ldap]\nurl = 'ldap://localhost'\nuser_base = ''\n{setting}"),
            words,
        );
    }
}

#[test]
fn kerberos_that_cannot_work_says_why() {
    let words = if cfg!(feature = "kerberos") { "KRB5_KTNAME" } else { "--features kerberos" };
    assert_problem("kerberos.service = 'no-such-service'", words);
}
