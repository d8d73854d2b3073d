//! Every metric. The encoder adds `_total` to a counter's name.

use baton_model::admin::*;
use baton_model::gateway::GatewayState;
use baton_model::replica::{GroupStatus, MemberState, MemberStatus};
use prometheus_client::metrics::MetricType;

pub struct Metric<T> {
    pub name: &'static str,
    pub help: &'static str,
    pub kind: MetricType,
    pub read: fn(&T) -> Value<'_>,
}

pub enum Value<'a> {
    /// The object has no such series.
    Absent,
    Whole(u64),
    Real(f64),
    Durations(&'a Histogram),
}

impl From<u64> for Value<'_> {
    fn from(number: u64) -> Self {
        Self::Whole(number)
    }
}

impl From<bool> for Value<'_> {
    fn from(is_so: bool) -> Self {
        Self::Whole(is_so.into())
    }
}

impl From<f64> for Value<'_> {
    fn from(number: f64) -> Self {
        Self::Real(number)
    }
}

impl<'a> From<&'a Histogram> for Value<'a> {
    fn from(histogram: &'a Histogram) -> Self {
        Self::Durations(histogram)
    }
}

impl<T: Into<Self>> From<Option<T>> for Value<'_> {
    fn from(known: Option<T>) -> Self {
        known.map_or(Self::Absent, Into::into)
    }
}

fn seconds(millis: u64) -> f64 {
    millis as f64 / 1000.0
}

/// 0 stands for none.
fn limit(most: u64) -> Option<u64> {
    (most > 0).then_some(most)
}

/// Only queues that take turns have the series, unless another has something to tell.
fn of_turns(queue: &QueueFigures, count: u64) -> Option<u64> {
    let takes_turns = matches!(queue.purpose, QueuePurpose::Ordered | QueuePurpose::Token);
    (takes_turns || count > 0).then_some(count)
}

macro_rules! metrics {
    ($($list:ident: $of:ty { $($kind:ident $name:literal |$it:pat_param| $value:expr, $help:literal;)* })*) => {
        $(pub const $list: &[Metric<$of>] = &[$(Metric {
            name: $name,
            help: $help,
            kind: MetricType::$kind,
            read: |$it| Value::from($value),
        }),*];)*
    };
}

metrics! {
    BUILD: Status {
        Gauge "baton_info" |_| true, "The queue manager's name and release.";
    }
    MANAGER: Figures {
        Gauge "baton_active" |it| it.status.role == Role::Active, "1 if active, 0 on a standby.";
        Gauge "baton_quiescing" |it| it.status.state == RunState::Quiescing, "1 while it quiesces.";
        Gauge "baton_epoch" |it| it.status.epoch, "Grows with every start and takeover.";
        Gauge "baton_uptime_seconds" |it| seconds(it.status.uptime_ms), "Time in this role.";
        Gauge "baton_queues" |it| it.status.queues, "Queues.";
        Gauge "baton_messages" |it| it.status.messages, "Messages on all queues.";
        Counter "baton_enqueued" |it| it.enqueued, "Messages put on queues and subscriptions.";
        Counter "baton_dequeued" |it| it.dequeued, "Messages consumed.";
        Histogram "baton_latency_seconds" |it| &it.latency, "From a put to the first delivery.";
        Gauge "baton_connections" |it| it.status.connections, "Open connections.";
        Gauge "baton_max_connections" |it| limit(it.max_connections), "The limit, if there is one.";
        Counter "baton_failed_logins" |it| it.failed_logins, "Logins that failed.";
        Gauge "baton_units_of_work" |it| it.status.units_of_work, "Open units of work.";
        Gauge "baton_oldest_unit_of_work_seconds"
            |it| seconds(it.oldest_unit.as_ref().map_or(0, |unit| unit.age_ms)),
            "The age of the oldest, unless it only waits with a token.";
        Gauge "baton_cache_bytes" |it| it.status.cache_bytes, "Messages and index pages in memory.";
        Gauge "baton_disk_full" |it| it.status.disk_full, "1 while puts are refused for space.";
    }
    REFUSAL: RefusalFigures {
        Counter "baton_refusals" |it| it.count, "Refusals, by reason code.";
    }
    HOST: HostFigures {
        Counter "process_cpu_seconds" |it| it.cpu_ms.map(seconds), "User and system CPU time.";
        Gauge "process_resident_memory_bytes" |it| it.resident_bytes, "Resident memory.";
        Gauge "process_open_fds" |it| it.open_files, "Open files and sockets.";
        Gauge "process_max_fds" |it| it.max_open_files, "The limit on those.";
        Gauge "baton_cores" |it| it.cores, "The cores that it may use.";
        Gauge "baton_memory_limit_bytes" |it| it.memory_bytes,
            "Its control group's limit, or else the machine's memory.";
        Gauge "baton_disk_size_bytes" |it| it.disk_bytes, "The data directory's file system.";
        Gauge "baton_disk_free_bytes" |it| it.disk_free_bytes, "What is free there.";
    }
    CERTIFICATE: CertificateFigures {
        Gauge "baton_certificate_expiry_timestamp_seconds" |it| it.expires_at / 1000,
            "When a certificate expires.";
    }
    QUEUE: QueueFigures {
        Gauge "baton_queue_depth" |it| it.depth, "Committed messages, those held included.";
        Gauge "baton_queue_max_depth" |it| limit(it.max_depth), "The limit, if there is one.";
        Gauge "baton_queue_bytes" |it| it.bytes, "The size of those messages.";
        Gauge "baton_queue_max_bytes" |it| limit(it.max_bytes), "The limit, if there is one.";
        Gauge "baton_queue_held" |it| it.held, "Delivered, but not acknowledged or committed.";
        Gauge "baton_queue_oldest_message_seconds" |it| it.oldest_ms.map(seconds),
            "The age of the oldest message that is not delayed, if there is one.";
        Gauge "baton_queue_consumers" |it| it.consumers, "Open consumers.";
        Gauge "baton_queue_producers" |it| it.producers, "Open producers.";
        Gauge "baton_queue_halts" |it| of_turns(it, it.halts), "Poison messages that halt it.";
        Gauge "baton_queue_waiters" |it| of_turns(it, it.waiters),
            "Consumers that wait for the turn or the token.";
        Counter "baton_queue_enqueued" |it| it.enqueued, "Messages put.";
        Counter "baton_queue_dequeued" |it| it.dequeued, "Messages consumed.";
        Counter "baton_queue_backouts" |it| it.backouts, "Deliveries backed out.";
        Counter "baton_queue_expired" |it| it.expired, "Messages that expired.";
        Counter "baton_queue_dead_lettered" |it| it.dead_lettered, "Messages dead-lettered.";
        Histogram "baton_queue_latency_seconds" |it| it.latency.as_deref(),
            "From a put to the first delivery, once there has been one.";
    }
    SUBSCRIPTION: QueueFigures {
        Gauge "baton_subscription_info" |_| true, "The topic and name of a subscription's queue.";
    }
    TOPIC: TopicFigures {
        Counter "baton_topic_published" |it| it.published, "Publications.";
        Gauge "baton_topic_subscriptions" |it| it.subscriptions, "Subscriptions.";
    }
    CHANNEL: ChannelFigures {
        Gauge "baton_channel_connections" |it| it.connections, "Connections on a client channel.";
        Gauge "baton_channel_stopped" |it| it.stopped, "1 if it is stopped.";
    }
    STORE: StoreFigures {
        Gauge "baton_store_ready" |it| it.state == StoreState::Ready, "0 if full or unavailable.";
        Gauge "baton_store_messages" |it| it.messages, "Committed persistent messages.";
        Gauge "baton_store_bytes" |it| it.bytes, "The size of those messages.";
        Gauge "baton_store_disk_bytes" |it| it.disk_bytes, "What its files or tables take.";
        Histogram "baton_store_sync_seconds" |it| &it.syncs, "Writing and syncing a batch.";
        Gauge "baton_store_writing_seconds" |it| seconds(it.writing_ms),
            "How long the batch that is being written has taken so far.";
    }
    GATEWAY: GatewayFigures {
        Gauge "baton_gateway_running" |it| it.status.state == GatewayState::Running,
            "1 if a message channel, route or transport is running.";
        Gauge "baton_gateway_backlog" |it| it.status.backlog, "Messages that wait to be sent.";
        Gauge "baton_gateway_in_doubt" |it| it.status.in_doubt, "Sent, but not confirmed.";
    }
    GATEWAY_STATE: GatewayFigures {
        Gauge "baton_gateway_state" |_| true, "Its present state, as a label.";
    }
    GATEWAY_COUNT: u64 {
        Counter "baton_gateway_traffic" |it| *it, "What it counts, such as sent and received.";
    }
    GROUP: GroupStatus {
        Gauge "baton_replication_term" |it| it.term, "Grows with every election.";
        Gauge "baton_replication_has_active" |it| it.active.is_some(),
            "1 if this node knows of an active one.";
    }
    REPLICA: MemberStatus {
        Gauge "baton_replica_up"
            |it| matches!(it.state, MemberState::Active | MemberState::Standby),
            "1 if the node is active or a standby, as this node sees it.";
        Gauge "baton_replica_lag_messages" |it| it.lag.map(|lag| lag.messages),
            "Persistent messages that the node lacks.";
        Gauge "baton_replica_lag_seconds" |it| it.lag.map(|lag| seconds(lag.ms)),
            "The age of the oldest change that it lacks.";
    }
}
