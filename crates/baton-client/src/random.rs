//! Ids that no other client has.

pub fn id() -> u128 {
    let mut bytes = [0; 16];
    // The standard library's hash maps cannot do without it either.
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    u128::from_ne_bytes(bytes)
}
