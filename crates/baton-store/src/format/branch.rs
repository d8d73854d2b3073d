//! A branch of a global transaction.

use baton_model::xa::{
    Answer, BranchState, PreparedGet, PreparedPut, PreparedRoute, StoredBranch, Xid,
};

use super::fields::{Field, converted, fields};

const STATES: [BranchState; 4] =
    [BranchState::Active, BranchState::Prepared, BranchState::Committed, BranchState::RolledBack];
const ANSWERS: [Answer; 4] = [Answer::Accepted, Answer::Released, Answer::Failed, Answer::Rejected];

fields!(StoredBranch { state, user, client_id, began_at, gets, puts, topics });
fields!(PreparedGet { at, answer, words });
fields!(PreparedPut { body, priority, info, dedup_id, routes });
fields!(PreparedRoute {
    queue,
    store,
    is_subscription,
    is_copy,
    is_repeat,
    source_key,
    topic,
    heading
});

converted! {
    Xid as String: ToString::to_string, |text| text.parse().ok();
    BranchState as u8: |state| *state as u8, |tag| STATES.get(usize::from(tag)).copied();
    Answer as u8: |answer| *answer as u8, |tag| ANSWERS.get(usize::from(tag)).copied();
}
