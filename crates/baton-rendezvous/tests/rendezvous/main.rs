mod client;
mod message;
mod subject;

use baton_rendezvous::Subject;

/// Bytes that the open daemon sent.
fn observed(name: &str) -> Vec<u8> {
    let mut lines = include_str!("../observed.txt").lines();
    let hex = lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')).unwrap();
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

fn subject(text: &str) -> Subject {
    Subject::new(text).unwrap()
}
