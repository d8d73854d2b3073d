//! What `top` shows: two looks, turned into rates.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use baton_client::admin::Status;
use baton_model::admin::{
    Alert, ChannelFigures, Figures, GatewayFigures, HostFigures, QueueFigures, StoreFigures,
    StoreState,
};
use baton_model::replica::GroupStatus;
use clap::ValueEnum;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Sort {
    /// The deepest and the busiest by turns
    Mixed,
    Depth,
    /// Puts a second
    In,
    /// Gets a second
    Out,
    /// That of the oldest message
    Age,
    Name,
}

impl Sort {
    pub fn word(self) -> String {
        self.to_possible_value().map(|it| it.get_name().to_owned()).unwrap_or_default()
    }

    pub fn of_key(key: u8) -> Option<Self> {
        Self::value_variants().iter().copied().find(|it| it.word().as_bytes().first() == Some(&key))
    }
}

#[derive(Serialize)]
pub struct Overview {
    pub status: Status,
    pub problems: Vec<Alert>,
    pub in_per_second: u64,
    pub out_per_second: u64,
    /// What 99 in 100 waits between a put and its delivery did not pass.
    pub latency_us: Option<u64>,
    /// Of one core.
    pub cpu_percent: Option<u64>,
    pub host: Option<HostFigures>,
    pub queues: Vec<Queue>,
    /// The client id of each connection that has a turn or a token.
    pub holders: BTreeMap<u64, String>,
    pub channels: Vec<ChannelFigures>,
    pub gateways: Vec<GatewayFigures>,
    pub stores: Vec<Store>,
    pub group: Option<GroupStatus>,
}

#[derive(Serialize)]
pub struct Queue {
    #[serde(flatten)]
    pub figures: QueueFigures,
    pub in_per_second: u64,
    pub out_per_second: u64,
}

#[derive(Serialize)]
pub struct Store {
    pub name: String,
    pub state: StoreState,
    pub messages: u64,
    pub disk_bytes: u64,
    pub syncs_per_second: u64,
    /// The mean, or the time of a write in progress if that is longer.
    pub sync_us: Option<u64>,
}

impl Overview {
    pub fn of(
        before: &Figures,
        now: &Figures,
        problems: Vec<Alert>,
        holders: BTreeMap<u64, String>,
    ) -> Self {
        let millis = now.status.uptime_ms.saturating_sub(before.status.uptime_ms).max(1);
        // Rounding up keeps a trickle from looking like nothing.
        let rate =
            |old: u64, new: u64| new.saturating_sub(old).saturating_mul(1000).div_ceil(millis);
        let earlier: HashMap<_, _> = before.queues.iter().map(|it| (&it.name, it)).collect();
        let queue = |new: &QueueFigures| {
            let old = earlier.get(&new.name).map_or((0, 0), |it| (it.enqueued, it.dequeued));
            let (in_per_second, out_per_second) =
                (rate(old.0, new.enqueued), rate(old.1, new.dequeued));
            Queue { figures: new.clone(), in_per_second, out_per_second }
        };
        let store = |new: &StoreFigures| {
            let old = before.stores.iter().find(|it| it.name == new.name).unwrap_or(new);
            let syncs = new.syncs.since(&old.syncs);
            let writing = Some(new.writing_ms * 1000).filter(|micros| *micros > 0);
            Store {
                name: new.name.clone(),
                state: new.state,
                messages: new.messages,
                disk_bytes: new.disk_bytes,
                syncs_per_second: rate(0, syncs.count()),
                sync_us: syncs.sum_us.checked_div(syncs.count()).max(writing),
            }
        };
        let cpu_ms = |figures: &Figures| figures.host.as_ref()?.cpu_ms;
        Self {
            status: now.status.clone(),
            problems,
            in_per_second: rate(before.enqueued, now.enqueued),
            out_per_second: rate(before.dequeued, now.dequeued),
            latency_us: now.latency.since(&before.latency).percentile_us(99),
            cpu_percent: cpu_ms(before).zip(cpu_ms(now)).map(|(old, new)| rate(old, new) / 10),
            host: now.host.clone(),
            queues: now.queues.iter().map(queue).collect(),
            holders,
            channels: now.channels.clone(),
            gateways: now.gateways.clone(),
            stores: now.stores.iter().map(store).collect(),
            group: now.group.clone(),
        }
    }

    pub fn sort(&mut self, sort: Sort) {
        self.queues.sort_by(|a, b| a.figures.name.cmp(&b.figures.name));
        let measure: fn(&Queue) -> u64 = match sort {
            Sort::Name => return,
            Sort::Mixed => return self.mix(),
            Sort::Depth => |it| it.figures.depth,
            Sort::In => |it| it.in_per_second,
            Sort::Out => |it| it.out_per_second,
            Sort::Age => |it| it.figures.oldest_ms.unwrap_or(0),
        };
        self.queues.sort_by_key(|it| Reverse(measure(it)));
    }

    /// Each queue takes the better of its places by depth and by traffic.
    fn mix(&mut self) {
        let depth = |it: &Queue| it.figures.depth;
        let traffic = |it: &Queue| it.in_per_second + it.out_per_second;
        let descending = |measure: fn(&Queue) -> u64| {
            let mut values = Vec::from_iter(self.queues.iter().map(measure));
            values.sort_by_key(|value| Reverse(*value));
            values
        };
        let (depths, traffics) = (descending(depth), descending(traffic));
        let place = |among: &[u64], value| match value {
            0 => usize::MAX,
            _ => among.partition_point(|other| *other > value),
        };
        self.queues.sort_by_key(|it| place(&depths, depth(it)).min(place(&traffics, traffic(it))));
    }
}
