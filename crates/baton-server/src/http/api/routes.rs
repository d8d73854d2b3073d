//! Every route. A test compares the commands here, and their fields, with `AdminRequest`.

use axum::routing::MethodFilter;

use super::fields::Field;

pub struct Route {
    pub method: Method,
    /// Its parameters are fields too.
    pub path: &'static str,
    /// For an admin command, its name.
    pub name: &'static str,
    /// The other fields: in the body if the method has one, else in the query. `?` marks an option.
    fields: &'static str,
    pub action: Action,
    pub summary: &'static str,
}

#[derive(Clone, Copy)]
pub enum Method {
    Get,
    Post,
    Put,
    Patch,
    Delete,
}

#[derive(Clone, Copy)]
pub enum Action {
    Command(Reply),
    AnyCommand,
    Put,
    Publish,
    Browse,
    Get,
    Describe,
    Peek(Reply),
    DeadLetters(Reply),
    BriefFigures(Reply),
    Mqsc(Reply),
    Ems(Reply),
    LogIn(Reply),
    ShowLogin(Reply),
    LogOut(Reply),
}

#[derive(Clone, Copy)]
pub enum Reply {
    Done,
    /// With the name of its schema.
    One(&'static str),
    List(&'static str),
}

impl Method {
    pub fn filter(self) -> MethodFilter {
        match self {
            Self::Get => MethodFilter::GET,
            Self::Post => MethodFilter::POST,
            Self::Put => MethodFilter::PUT,
            Self::Patch => MethodFilter::PATCH,
            Self::Delete => MethodFilter::DELETE,
        }
    }

    pub fn word(self) -> &'static str {
        ["get", "post", "put", "patch", "delete"][self as usize]
    }

    pub fn has_body(self) -> bool {
        !matches!(self, Self::Get | Self::Delete)
    }
}

impl Route {
    pub fn path_fields(&self) -> impl Iterator<Item = Field> {
        let names = self.path.split('/').filter_map(|it| it.strip_prefix('{')?.strip_suffix('}'));
        names.map(|name| Field::of(self.name, name))
    }

    pub fn fields(&self) -> impl Iterator<Item = Field> {
        self.fields.split_whitespace().map(|name| Field::of(self.name, name))
    }
}

macro_rules! routes {
    ($($method:ident $path:literal $name:ident $fields:literal $action:ident $(($reply:ident $($schema:ident)?))? $summary:literal;)*) => {
        pub const ROUTES: &[Route] = &[$(Route {
            method: Method::$method,
            path: $path,
            name: stringify!($name),
            fields: $fields,
            action: Action::$action $((Reply::$reply $((stringify!($schema)))?))?,
            summary: $summary,
        }),*];
    };
}

routes! {
    Get "/openapi.json" openapi "" Describe "This document";
    Post "/commands" command "" AnyCommand "Carry out any admin command, as sent to $admin";
    Post "/mqsc" mqsc "text" Mqsc(One Output) "Run one MQSC command";
    Post "/ems" ems "text confirmed?" Ems(One Output) "Run one command of tibemsadmin";

    Post "/login" log_in "user password" LogIn(Done) "Get a cookie that stands for a login";
    Get "/login" login "" ShowLogin(One Whoami) "Say who is asking";
    Delete "/login" log_out "" LogOut(Done) "End the cookie's login";

    Post "/queues/{name}/messages" put "" Put "Put a message";
    Post "/topics/{name}/messages" publish "" Publish "Publish a message";
    Get "/queues/{name}/messages" browse
        "limit? after? body_bytes? selector? message_id? correlation_id?" Browse
        "Show messages without consuming them";
    Get "/queues/{name}/messages/{position}" peek "" Peek(One BrowsedMessage)
        "Show the message at a position";
    Get "/queues/{name}/dead-letters" dead_letters "" DeadLetters(One DeadLetters)
        "Count a queue's messages by why and where they were dead-lettered";
    Delete "/queues/{name}/messages/next" get "wait_ms? selector? message_id? correlation_id?" Get
        "Consume one message";
    Post "/queues/{queue}/messages/delete" messages_delete "positions" Command(One Handled)
        "Remove chosen messages";
    Post "/queues/{queue}/messages/move" messages_move "positions to" Command(One Handled)
        "Move chosen messages to another queue";
    Post "/queues/{queue}/messages/retry" messages_retry "positions" Command(One Handled)
        "Put chosen dead letters back where they came from";
    Get "/traces/{message_id}" trace "" Command(List TraceStep) "Show a traced message's path";

    Get "/figures" figures "latency?" Command(One Figures) "Give everything that is measured";
    Get "/figures/brief" brief_figures "limit? queue? topics?" BriefFigures(One Figures)
        "The same with only the deepest queues or one queue, and topics only on request";
    Get "/alerts" alert_list "" Command(One Alerts) "Show alerts, silences and receivers";
    Post "/alerts/acknowledge" alert_acknowledge "rule object?" Command(One Alerts)
        "Stop the escalation of alerts";
    Post "/alerts/silence" alert_silence "rule duration_ms object?" Command(One Alerts)
        "Send no notice of alerts for a time";
    Post "/log/level" log_level "level?" Command(One LogLevel) "Show or set the log's level";

    Get "/status" status "" Command(One Status) "Show the role, state and counts";
    Post "/stop" stop "immediate? timeout_ms?" Command(Done) "Begin to stop the queue manager";
    Get "/manager" manager_show "" Command(One Manager) "Show the queue manager's attributes";
    Patch "/manager" manager_alter "attributes" Command(One Manager) "Change them";
    Get "/definitions" definitions "" Command(One Definitions) "Give every definition as a command";
    Post "/definitions" apply "commands" Command(Done) "Create or alter many objects, or none";

    Get "/queues" queue_list "pattern?" Command(List Queue) "List queues";
    Post "/queues" queue_create "name attributes?" Command(One Queue) "Create a queue";
    Get "/queues/{name}" queue_show "" Command(One Queue) "Show a queue";
    Patch "/queues/{name}" queue_alter "attributes" Command(One Queue) "Change a queue";
    Delete "/queues/{name}" queue_delete "purge? force?" Command(Done) "Delete a queue";
    Post "/queues/{name}/purge" queue_purge "" Command(One Purged) "Remove a queue's messages";
    Post "/queues/{name}/resume" queue_resume "action group?" Command(One Queue)
        "End a queue's halt";
    Get "/tokens/{queue}" token_status "" Command(One Token) "Show a token queue and its workers";

    Get "/topics" topic_list "" Command(List Topic) "List topics";
    Post "/topics" topic_create "name attributes?" Command(One Topic) "Create a topic";
    Get "/topics/{name}" topic_show "" Command(One Topic) "Show a topic";
    Patch "/topics/{name}" topic_alter "attributes" Command(One Topic) "Change a topic";
    Delete "/topics/{name}" topic_delete "" Command(Done) "Delete a topic";
    Get "/subscriptions" subscription_list "" Command(List Subscription) "List subscriptions";
    Post "/subscriptions" subscription_create "name topic client_id? selector? no_local? shared?"
        Command(Done) "Create a durable subscription";
    Delete "/subscriptions/{name}" subscription_delete "client_id?" Command(Done)
        "Delete a durable subscription and its messages";
    Get "/bridges" bridge_list "" Command(List Bridge) "List bridges";
    Post "/bridges" bridge_create "source target selector?" Command(Done) "Create a bridge";
    Delete "/bridges/{source}/{target}" bridge_delete "" Command(Done) "Delete a bridge";

    Get "/stores" store_list "" Command(List Store) "List stores";
    Post "/stores" store_create "name attributes?" Command(One Store) "Create a store";
    Get "/stores/{name}" store_show "" Command(One Store) "Show a store";
    Patch "/stores/{name}" store_alter "attributes" Command(One Store) "Change a store";
    Delete "/stores/{name}" store_delete "" Command(Done) "Delete a store that nothing uses";

    Get "/connections" connection_list "" Command(List Connection) "List connections";
    Delete "/connections/{id}" connection_stop "" Command(Done) "End a connection";
    Get "/transactions" transaction_list "" Command(List Transaction) "List XA branches";
    Post "/transactions/{xid}/commit" transaction_commit "" Command(Done) "Commit a branch by hand";
    Post "/transactions/{xid}/rollback" transaction_rollback "" Command(Done)
        "Roll a branch back by hand";
    Delete "/transactions/{xid}" transaction_forget "" Command(Done)
        "Forget a branch that was settled by hand";

    Get "/replicas" replica_status "" Command(One Replicas) "Show the replicated group";
    Put "/replicas/{node}" replica_add "address duty" Command(One Replicas)
        "Add a node, or change one";
    Delete "/replicas/{node}" replica_remove "" Command(One Replicas) "Remove a node";
    Post "/replication/transfer" replica_transfer "to? timeout_ms?" Command(Done)
        "Make another node active";
    Post "/replication/finalize" replica_finalize "" Command(One Replicas)
        "Raise the group's format version";
    Post "/replication/promote" replica_promote "force?" Command(One Promoted)
        "Make this node the only voter";
    Post "/replication/rejoin" replica_rejoin "" Command(One Rejoined)
        "Resynchronise a superseded node";

    Get "/users" user_list "" Command(List User) "List users";
    Post "/users" user_create "name attributes?" Command(One User) "Create a user";
    Get "/users/{name}" user_show "" Command(One User) "Show a user";
    Patch "/users/{name}" user_alter "attributes" Command(One User) "Change a user";
    Delete "/users/{name}" user_delete "" Command(Done) "Delete a user and its grants";
    Get "/groups" group_list "" Command(List Group) "List groups of users";
    Post "/groups" group_create "name attributes?" Command(One Group) "Create a group";
    Get "/groups/{name}" group_show "" Command(One Group) "Show a group";
    Patch "/groups/{name}" group_alter "attributes" Command(One Group) "Change a group";
    Delete "/groups/{name}" group_delete "" Command(Done) "Delete a group and its grants";
    Get "/grants" grant_list "" Command(List Grant) "List grants";
    Post "/grants" grant "grant" Command(One Grant) "Add rights";
    Post "/grants/revoke" revoke "grant" Command(One Grant) "Take rights away";
    Post "/grants/check" auth_check "user right on groups?" Command(One Decision)
        "Say whether a user has a right, and why";

    Get "/channels" channel_list "" Command(List Channel) "List client channels";
    Post "/channels" channel_create "name attributes?" Command(One Channel)
        "Create a client channel";
    Get "/channels/{name}" channel_show "" Command(One Channel) "Show a client channel";
    Patch "/channels/{name}" channel_alter "attributes" Command(One Channel)
        "Change a client channel";
    Delete "/channels/{name}" channel_delete "" Command(Done) "Delete a client channel";
    Post "/channels/{name}/start" channel_start "" Command(One Channel) "Start a client channel";
    Post "/channels/{name}/stop" channel_stop "" Command(One Channel)
        "Stop it, and end its connections";
    Post "/channels/{name}/rules" channel_rule_add "rule number?" Command(One Channel) "Add a rule";
    Put "/channels/{name}/rules" channel_rules_set "rules" Command(One Channel) "Replace all rules";
    Delete "/channels/{name}/rules/{number}" channel_rule_remove "" Command(One Channel)
        "Remove a rule";
    Post "/channels/{name}/reset" channel_reset "sequence?" Command(One Gateway)
        "Reset a sender's or receiver's numbering";
    Post "/channels/{name}/resolve" channel_resolve "action" Command(One Gateway)
        "Settle what a stopped sender has in doubt";

    Get "/gateways/{family}" gateway_list "" Command(List Gateway)
        "List routes, transports, or channels to other queue managers";
    Post "/gateways/{family}" gateway_create "name attributes?" Command(One Gateway)
        "Create a gateway";
    Get "/gateways/{family}/{name}" gateway_show "" Command(One Gateway) "Show a gateway";
    Patch "/gateways/{family}/{name}" gateway_alter "attributes" Command(One Gateway)
        "Change a gateway";
    Delete "/gateways/{family}/{name}" gateway_delete "purge?" Command(Done) "Delete a gateway";
    Post "/gateways/{family}/{name}/start" gateway_start "" Command(One Gateway) "Start a gateway";
    Post "/gateways/{family}/{name}/stop" gateway_stop "" Command(One Gateway) "Stop a gateway";
    Post "/gateways/{family}/{name}/ping" gateway_ping "" Command(One Pinged)
        "Try a gateway's far end";

    Post "/entries" entry_put "entry" Command(Done)
        "Create or replace an entry, such as a service, a process or a connection factory";
    Get "/entries/{kind}" entry_list "" Command(List Entry) "List entries";
    Get "/entries/{kind}/{name}" entry_show "" Command(One Entry) "Show an entry";
    Delete "/entries/{kind}/{name}" entry_delete "" Command(Done) "Delete an entry";
    Post "/entries/{kind}/{name}/start" entry_start "" Command(Done) "Start a service or listener";
    Post "/entries/{kind}/{name}/stop" entry_stop "" Command(Done) "Stop a service or listener";
    Get "/states/{kind}" entry_states "" Command(List EntryState)
        "Show how services or listeners are doing";
}
