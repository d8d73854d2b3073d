//! What must be true once the demo has run.

use baton_client::Client;
use serde::Serialize;

use super::{INPUT, MESSAGES, OUTPUT, TOKENS};
use crate::failure::Outcome;
use crate::output::counted;

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub passed: bool,
    pub found: String,
}

pub async fn run(client: &Client) -> Outcome<Vec<Check>> {
    let output = client.browse(OUTPUT).await?.collect().await?;
    let numbers: Vec<u64> = output
        .iter()
        .map(|message| message.as_text().and_then(|text| text.trim_end().parse().ok()).unwrap_or(0))
        .collect();
    let tokens = client.admin().queue_show(TOKENS).await?.depth;
    let left = client.admin().queue_show(INPUT).await?.depth;
    Ok(judge(&numbers, tokens, left))
}

fn judge(numbers: &[u64], tokens: u64, left: u64) -> Vec<Check> {
    let (count, missing) = (numbers.len() as u64, (1..=MESSAGES).filter(|n| !numbers.contains(n)));
    let missing = missing.count() as u64;
    let extra = count + missing - MESSAGES;
    let reversals = numbers.windows(2).filter(|pair| pair[0] > pair[1]).count();
    let check = |name, passed, found| Check { name, passed, found };
    vec![
        check(
            "every number once",
            missing == 0 && extra == 0,
            format!("{count} on {OUTPUT}, {missing} missing, {extra} repeated"),
        ),
        check("in order", reversals == 0, format!("{reversals} out of order")),
        check("one token left", tokens == 1, format!("{} on {TOKENS}", counted(tokens, "token"))),
        check("input empty", left == 0, format!("{} on {INPUT}", counted(left, "message"))),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failed(change: fn(&mut Vec<u64>), tokens: u64, left: u64) -> Vec<&'static str> {
        let mut numbers = (1..=MESSAGES).collect();
        change(&mut numbers);
        let checks = judge(&numbers, tokens, left).into_iter();
        checks.filter(|check| !check.passed).map(|check| check.name).collect()
    }

    #[test]
    fn each_check_can_fail() {
        assert!(failed(|_| (), 1, 0).is_empty());
        assert_eq!(failed(|numbers| numbers.truncate(9), 1, 0), ["every number once"]);
        assert_eq!(failed(|numbers| numbers.insert(0, 1), 1, 0), ["every number once"]);
        assert_eq!(failed(|numbers| numbers.swap(3, 4), 1, 0), ["in order"]);
        assert_eq!(failed(|_| (), 2, 1), ["one token left", "input empty"]);
    }
}
