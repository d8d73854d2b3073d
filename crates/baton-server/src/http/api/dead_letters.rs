//! A queue's messages, counted by why and where they were dead-lettered.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use baton_model::{DeadLetter, Refusal};
use serde_json::{Value as Json, json};

use crate::http::call::Call;
use crate::http::failure::{Answer, json_answer};
use crate::http::messaging;
use crate::http::session::Session;

/// A longer queue is counted only in part.
const MOST_MESSAGES: usize = 10_000;
const LONGEST_SURVEY: Duration = Duration::from_secs(5);

pub async fn group(session: &mut Session, call: &Call) -> Answer {
    let (mut groups, mut seen, began) = (BTreeMap::new(), 0, Instant::now());
    let count = |why: Option<Arc<DeadLetter>>| {
        if seen == MOST_MESSAGES {
            return false;
        }
        let key = why.as_ref().map(|why| (why.reason.0, why.source.as_str().to_owned()));
        groups.entry(key).or_insert((0, why)).0 += 1;
        seen += 1;
        began.elapsed() < LONGEST_SURVEY
    };
    let complete = messaging::survey(session, call.name("name"), count).await?;
    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort_by_key(|(count, _)| Reverse(*count));
    let groups = groups.iter().map(|(count, first)| describe(*count, first.as_deref()));
    let all = json!({"complete": complete, "groups": Json::from_iter(groups)});
    Ok(json_answer(StatusCode::OK, &all))
}

fn describe(count: u64, first: Option<&DeadLetter>) -> Json {
    let remedy = first.map(|why| Refusal::new(why.reason, why.source.as_str(), "").remedy);
    json!({
        "reason": first.map(|why| why.reason.to_string()),
        "source": first.map(|why| why.source.as_str()),
        "count": count,
        "detail": first.map_or("", |why| &why.detail),
        "meaning": first.and_then(|why| why.reason.explanation()).map_or("", |it| it.meaning),
        "remedy": remedy.unwrap_or_default(),
    })
}
