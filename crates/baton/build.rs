//! Has the linker keep together the functions that a broker runs. Linux maps a binary 64 KiB at a
//! time, so scattered among the others they take twice the memory, and a start more page faults.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=layout.ld");
    let is = |name, value| var(name).is_ok_and(|it| it == value);
    // GNU ld and LLD read such a script. A linker that the user has chosen may not.
    let flags = var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let has_own_linker = var("RUSTC_LINKER").is_ok() || flags.contains("link");
    if is("CARGO_CFG_TARGET_OS", "linux") && is("PROFILE", "release") && !has_own_linker {
        let directory = var("CARGO_MANIFEST_DIR").expect("Cargo sets it");
        println!("cargo::rustc-link-arg-bins=-T{directory}/layout.ld");
    }
}
