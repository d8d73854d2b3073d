//! A branch of a global transaction.

use baton_model::xa::{
    Answer, BranchState, PreparedGet, PreparedPut, PreparedRoute, StoredBranch, Xid,
};

use super::fields::{Field, converted, fields, tags};

tags!(BranchState { Active = 0, Prepared = 1, Committed = 2, RolledBack = 3 });
tags!(Answer { Accepted = 0, Released = 1, Failed = 2, Rejected = 3 });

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
}
