//! Completions and manual pages.

use std::fs;
use std::process::Command;

use crate::run::{Run, assert_has, baton};

#[test]
fn bash_completes_commands_and_options() {
    let directory = tempfile::tempdir().unwrap();
    let script = directory.path().join("baton");
    fs::write(&script, baton("completions bash").run().ok()).unwrap();
    let complete = |words: &str| {
        let ask = r#"source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _baton baton "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
            echo "${COMPREPLY[@]}""#;
        Command::new("bash").args(["-c", ask]).arg(&script).args(words.split(' ')).run().ok()
    };
    assert_eq!(complete("baton que"), "queue\n");
    assert_eq!(complete("baton queue pu"), "purge\n");
    assert_eq!(complete("baton trigger-monitor --qu"), "--queue\n");
}

#[test]
fn every_shell_gets_a_script_and_any_other_the_list_of_them() {
    for shell in ["elvish", "fish", "powershell", "zsh"] {
        let script = baton(&format!("completions {shell}")).run().ok();
        assert_has(&script, &["trigger-monitor", "memory-limit"]);
    }
    baton("completions csh").run().ends(2, &["csh", "bash", "zsh"]);
}

#[test]
fn every_command_has_a_page_and_no_page_has_a_variables_value() {
    let directory = tempfile::tempdir().unwrap();
    let out = directory.path().join("man1");
    baton("man --out").arg(&out).env("BATON_NAME", "MINE").run().ok();
    let page = |name: &str| fs::read_to_string(out.join(format!("{name}.1"))).unwrap();

    let help = baton("--help").run().ok();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let listed = listed.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let names = Vec::from_iter(listed.filter_map(|line| line.split_whitespace().next()));
    assert!(names.len() > 50, "{help}");
    for name in names.into_iter().filter(|name| *name != "help") {
        assert_has(&page(&format!("baton-{name}")), &[".SH SYNOPSIS", "SEE ALSO"]);
    }
    assert_has(&page("baton"), &[r"\-\-url", "BATON_URL", ".nf\nExit status"]);
    assert_has(&page("baton-queue-delete"), &[r"\-\-purge", r"baton\-queue\fR(1)"]);
    assert!(!page("baton-queue-delete").contains(r"\-\-url"));
    assert!(page("baton-serve").contains("BATON_NAME") && !page("baton-serve").contains("MINE"));

    baton("man --out").arg(out.join("baton.1")).run().fails(&["cannot create", "baton.1"]);
}
