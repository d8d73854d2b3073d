//! The catalogue of reason codes. Below 65,536 they are IBM MQ's; a number is never reused.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Why something was refused or set aside. Match on the constants, such as [`ReasonCode::Q_FULL`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ReasonCode(pub u32);

/// What `baton explain` says about a reason code.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Explanation {
    pub code: ReasonCode,
    pub name: &'static str,
    pub meaning: &'static str,
    pub remedy: &'static str,
}

macro_rules! catalogue {
    ($($number:literal $name:ident $meaning:literal $remedy:literal)*) => {
        impl ReasonCode {
            $(#[doc = $meaning] pub const $name: Self = Self($number);)*
        }

        /// Every reason code that Baton gives, in numeric order.
        pub const CATALOGUE: &[Explanation] = &[$(Explanation {
            code: ReasonCode::$name,
            name: stringify!($name),
            meaning: $meaning,
            remedy: $remedy,
        }),*];
    };
}

catalogue! {
    258 EXPIRED
        "The message's time to live ran out before anyone took it."
        "Give it a longer time to live, or consume sooner."
    259 COA
        "The message arrived on its queue. Its producer asked for this report."
        "Nothing is wrong."
    260 COD
        "The message was consumed. Its producer asked for this report."
        "Nothing is wrong."
    2001 ALIAS_BASE_Q_TYPE_ERROR
        "The alias names another alias or a model."
        "Name a local queue or a topic with `baton queue alter NAME target=QUEUE`."
    2003 BACKED_OUT
        "The unit of work was backed out: its puts are gone and its gets are back in place."
        "Mend the cause and run the unit of work again."
    2004 BUFFER_ERROR
        "The application could not read a streamed body from its source, or write it out."
        "Mend the cause and try again."
    2009 CONNECTION_BROKEN
        "The connection was lost. Any open unit of work was backed out."
        "Connect again and repeat the unit of work."
    2010 DATA_LENGTH_ERROR
        "A streamed body was not as long as it was said to be."
        "Give its exact length, and keep a file from changing while it is put."
    2016 GET_INHIBITED
        "Gets are disabled on the queue."
        "Allow them with `baton queue alter NAME get=enabled`."
    2017 HANDLE_NOT_AVAILABLE
        "The connection has as many producers and consumers as max_links allows."
        "Close some, or raise the limit with `baton manager alter max_links=N`."
    2018 HCONN_ERROR
        "There is no such connection."
        "See the current ones with `baton connection list`."
    2019 HOBJ_ERROR
        "The queue handle is closed."
        "Open the queue again."
    2024 SYNCPOINT_LIMIT_REACHED
        "The unit of work is too large or too old, or the connection has too many units of work."
        "Commit more often."
    2025 MAX_CONNS_LIMIT_REACHED
        "The queue manager, or the user, has as many connections as it may."
        "Close some, or raise the limit with `baton manager alter`."
    2027 MISSING_REPLY_TO_Q
        "The request names no queue for its reply."
        "Set the message's reply-to."
    2030 MSG_TOO_BIG_FOR_Q
        "The message is longer than the queue's max_length."
        "Send less, or raise the limit with `baton queue alter NAME max_length=BYTES`."
    2031 MSG_TOO_BIG_FOR_Q_MGR
        "The message is longer than any queue can take."
        "Keep the body within 512 MiB and the properties within 256 KiB."
    2033 NO_MSG_AVAILABLE
        "No message arrived in time."
        "Wait longer, or check the queue with `baton queue show NAME`."
    2035 NOT_AUTHORIZED
        "The client did not authenticate, or may not do this. The log has the details, under the reference."
        "Check the user and password, and look for the cause in the queue manager's log."
    2042 OBJECT_IN_USE
        "The queue is open, or holds uncommitted work, in a way that conflicts with this request."
        "Find the other user with `baton connection list`, and wait for it or stop it."
    2045 OPTION_NOT_VALID_FOR_TYPE
        "A remote queue takes only puts, unless a route leads to it."
        "Get from it on its own queue manager."
    2046 OPTIONS_ERROR
        "An option or attribute is unknown, has a bad value or contradicts another."
        "Correct it and try again."
    2051 PUT_INHIBITED
        "Puts are disabled on the queue."
        "Allow them with `baton queue alter NAME put=enabled`."
    2052 Q_DELETED
        "The queue was deleted while it was open."
        "Create it again, then reopen it."
    2053 Q_FULL
        "The queue has reached its max_depth or max_bytes."
        "Consume from it, or raise the limit with `baton queue alter NAME max_depth=N`."
    2055 Q_NOT_EMPTY
        "The queue still holds messages."
        "Consume them first, or discard them with `baton queue delete NAME --purge`."
    2056 Q_SPACE_NOT_AVAILABLE
        "The disk that holds the data directory is full."
        "Free some space or consume messages; puts resume by themselves."
    2057 Q_TYPE_ERROR
        "A queue of this type cannot be used in this way."
        "See its type with `baton queue show NAME`, and use a local queue."
    2058 Q_MGR_NAME_ERROR
        "No queue manager of that name is known, or the one that answered has another."
        "Name the right one, with `*` before the name of a group in a CCDT."
    2059 Q_MGR_NOT_AVAILABLE
        "The queue manager did not answer."
        "Start it with `baton serve`, or check the address."
    2072 SYNCPOINT_NOT_AVAILABLE
        "The unit of work does not exist on this connection, or has ended. Nothing was done in it."
        "Begin a new unit of work."
    2080 TRUNCATED_MSG_FAILED
        "The next message is larger than the consumer said it can take. It stays on its queue."
        "Raise the link's max-message-size."
    2082 UNKNOWN_ALIAS_BASE_Q
        "The alias names a queue or topic that does not exist."
        "Create it, or name another with `baton queue alter NAME target=QUEUE`."
    2085 UNKNOWN_OBJECT_NAME
        "There is no object of that name."
        "Check the name, which is case-sensitive, or create it with `baton queue create NAME`."
    2087 UNKNOWN_REMOTE_Q_MGR
        "No transmission queue, alias or route leads to the queue manager that is named."
        "Check the name, or make a way there with `baton queue create MANAGER usage=xmit` and a sender channel."
    2092 XMIT_Q_USAGE_ERROR
        "The queue is not a transmission queue."
        "Name one that has usage=xmit."
    2100 OBJECT_ALREADY_EXISTS
        "An object of that name exists."
        "Choose another name, or change the object with `baton queue alter`."
    2102 RESOURCE_PROBLEM
        "The queue manager is short of a resource."
        "See its log."
    2110 FORMAT_ERROR
        "The message is not well formed."
        "Correct the program that sent it."
    2119 NOT_CONVERTED
        "Text was loaded as bytes: its character set is unknown, or it is not valid in that."
        "Unload it from IBM MQ converted to CCSID 1208, or convert it in the application."
    2152 OBJECT_NAME_ERROR
        "The name is not allowed."
        "Use 1 to 249 characters with no spaces, `*`, `>` or `?`, not starting with `$`."
    2161 Q_MGR_QUIESCING
        "The queue manager is stopping, and lets only units of work in flight finish."
        "Commit or back out, disconnect, and connect again once it has restarted."
    2162 Q_MGR_STOPPING
        "The queue manager is stopping now. Open units of work were backed out."
        "Connect again once it has restarted."
    2195 UNEXPECTED_ERROR
        "Something failed that has no code of its own."
        "See the cause, and the queue manager's log."
    2196 UNKNOWN_XMIT_Q
        "The transmission queue does not exist."
        "Create it with `baton queue create NAME usage=xmit`."
    2202 CONNECTION_QUIESCING
        "An administrator stopped the connection. Its units of work were backed out."
        "Ask why before connecting again."
    2260 XQH_ERROR
        "A message was put straight on a transmission queue, so it has nowhere to go."
        "Put to a remote queue, or to queue://MANAGER/QUEUE."
    2362 BACKOUT_THRESHOLD_REACHED
        "The message was backed out as often as its queue's backout_threshold allows."
        "Find out why consumers fail on it, then put it again."
    2381 KEY_REPOSITORY_ERROR
        "The client cannot use the file of its CA, its certificate or its key."
        "Check the paths and the password. `baton cert init` makes such files."
    2393 SSL_INITIALIZATION_ERROR
        "One end would not take the other's certificate, or only one of them speaks TLS."
        "Name the queue manager's CA with --ca, or get a new certificate with `baton cert issue`."
    2428 NO_SUBSCRIPTION
        "There is no durable subscription of that name for this client id."
        "See those that exist with `baton subscription list`."
    2429 SUBSCRIPTION_IN_USE
        "The subscription has a consumer or uncommitted work, so it cannot be opened, changed or deleted."
        "Close its consumers first, or make it a shared subscription."
    2459 SELECTOR_SYNTAX_ERROR
        "The selector is not a valid JMS message selector."
        "Correct it at the position given. Strings take single quotes: region = 'EU'."
    2537 CHANNEL_NOT_AVAILABLE
        "The channel or route is stopped or down, or has as many connections as it may."
        "Look at it with `baton channel show NAME`."
    2538 HOST_NOT_AVAILABLE
        "Nothing is listening at the address."
        "Start the queue manager with `baton serve`, or check --url and BATON_URL."
    2540 UNKNOWN_CHANNEL_NAME
        "The far end has no receiver channel of that name, or no route to this queue manager."
        "Create it there. Both ends of a channel share a name, and a route has that of its far end."
    2543 STANDBY_Q_MGR
        "This instance of the queue manager is a standby, and serves no clients."
        "Give the client the addresses of all instances. `baton replica status` shows which is active."
    2549 CALL_INTERRUPTED
        "The connection was lost before the answer came, so the put or commit may or may not have happened."
        "Look at the queues before repeating it."
    2565 MULTICAST_INTERFACE_ERROR
        "This host cannot send to a multicast group, or cannot join it."
        "Name a network interface that can: in the channel's `interface`, or the daemon's --interface."
    65536 REJECTED
        "A consumer rejected the message."
        "See the consumer's own words in the BATON_DLQ_DETAIL property."
    65537 OUT_OF_ORDER
        "On an ordered queue, a consumer accepted a message after an earlier one had gone back. Its connection was closed and its work backed out."
        "When a message goes back, release those that came after it too; or set turn=1."
    65538 HOLD_TIMEOUT
        "A consumer kept its turn on an ordered queue too long. Its connection was closed and its work backed out."
        "Answer sooner, or allow longer with `baton queue alter NAME hold_timeout=TIME`."
    65540 SEQUENCE_MISMATCH
        "The ends of a channel disagree on what it has carried: one was restored, replaced or pointed elsewhere."
        "Find out which with `baton channel status` at both ends, then use `baton channel reset NAME` at the sender."
    65541 CHANNEL_IN_DOUBT
        "The sender does not know whether its last messages arrived. That settles itself when it next reaches the same receiver."
        "If it never will, compare the ends' sequence numbers and use `baton channel resolve NAME commit` or `backout`."
    65542 UNDELIVERABLE
        "The far end could neither deliver the next message nor dead-letter it. The message is still on its transmission queue."
        "Mend the cause there, then use `baton channel start NAME`."
    65543 TOO_MANY_HOPS
        "The message passed 32 queue managers, so their definitions lead in a circle."
        "Follow its remote queue definitions, aliases and bridges, and break the circle."
    65550 XA_UNKNOWN_BRANCH
        "There is no such branch. It has been settled, or was rolled back before it was prepared."
        "See those that exist with `baton transaction list`."
    65551 XA_DUPLICATE_BRANCH
        "A branch with this XID exists."
        "Join it, or use another XID."
    65552 XA_WRONG_STATE
        "The branch is not in a state that allows this."
        "See its state with `baton transaction list`."
    65553 XA_READ_ONLY
        "The branch did no work, so it was ended instead of prepared."
        "Nothing is wrong. Leave it out of the second phase."
    65554 XA_COMMITTED_BY_HAND
        "An administrator committed the branch while it was in doubt."
        "Check that the transaction's other branches agree, then forget it."
    65555 XA_ROLLED_BACK_BY_HAND
        "An administrator rolled the branch back while it was in doubt."
        "Check that the transaction's other branches agree, then forget it."
    65570 MESSAGES_LOST
        "A subscriber of a multicast daemon has missed messages, or may have."
        "Fetch the current state anew. Only a subscriber of the queue manager itself misses nothing."
}

impl ReasonCode {
    /// The catalogue's entry, unless the code came from a newer release.
    #[doc(hidden)]
    pub fn explanation(self) -> Option<&'static Explanation> {
        CATALOGUE.iter().find(|entry| entry.code == self)
    }

    /// The name without IBM's `MQRC_` prefix.
    pub fn name(self) -> &'static str {
        self.explanation().map_or("UNKNOWN", |entry| entry.name)
    }

    /// Finds a code by number or name, in any letter case, with or without `MQRC_`.
    #[doc(hidden)]
    pub fn find(text: &str) -> Option<Self> {
        let text = text.trim().to_ascii_uppercase();
        let name = text.strip_prefix("MQRC_").unwrap_or(&text);
        let number = text.parse().ok().map(Self);
        CATALOGUE
            .iter()
            .find(|entry| entry.name == name || Some(entry.code) == number)
            .map(|entry| entry.code)
    }
}

impl fmt::Display for ReasonCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // MQ calls the numbers outside this range feedback codes, which have no such prefix.
        let prefix = if (2000..3000).contains(&self.0) { "MQRC_" } else { "" };
        write!(f, "{} {prefix}{}", self.0, self.name())
    }
}

impl fmt::Debug for ReasonCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_unique_and_in_order() {
        assert!(CATALOGUE.windows(2).all(|pair| pair[0].code < pair[1].code));
    }

    #[test]
    fn codes_are_found_as_people_write_them() {
        for text in ["2053", " 2053 ", "Q_FULL", "mqrc_q_full"] {
            assert_eq!(ReasonCode::find(text), Some(ReasonCode::Q_FULL), "{text}");
        }
        assert_eq!(ReasonCode::find("1"), None);
        assert_eq!(ReasonCode::Q_FULL.to_string(), "2053 MQRC_Q_FULL");
        assert_eq!(ReasonCode::EXPIRED.to_string(), "258 EXPIRED");
    }
}
