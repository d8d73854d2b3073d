use baton_rendezvous::Subject;

use crate::subject;

#[test]
fn wildcards_match_words_but_no_reserved_first_word() {
    for (pattern, heard, unheard) in [
        ("a.b", "a.b", "a.b.c"),
        ("a.*", "a.b", "a"),
        ("a.*.c", "a._b.c", "a.b.d"),
        ("a.>", "a.b.c", "a"),
        ("a*", "a*", "ab"),
        (">", "a", "_INBOX.a"),
        ("*.a", "b.a", "_RV.a"),
        ("_INBOX.>", "_INBOX.a.1", "INBOX.a"),
    ] {
        assert!(subject(pattern).matches(&subject(heard)), "{pattern} {heard}");
        assert!(!subject(pattern).matches(&subject(unheard)), "{pattern} {unheard}");
    }
}

#[test]
fn a_bad_subject_is_told_why() {
    let longest = format!("{0}.{0}", "a".repeat(127));
    assert!(Subject::new(&longest).is_ok());
    for (text, why) in [
        ("", "empty word"),
        ("a..b", "empty word"),
        ("a.>.b", "before its end"),
        ("a\0", "NUL"),
        (&"a".repeat(128), "127"),
        (&format!("{longest}.a"), "255"),
    ] {
        assert!(Subject::new(text).unwrap_err().to_string().contains(why), "{text}");
    }
}
