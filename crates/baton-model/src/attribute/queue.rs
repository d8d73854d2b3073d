//! The attributes of a queue or topic, as values.

use serde::{Deserialize, Serialize};

use super::{
    DefinitionType, FAILSAFE_STORE, OnPoison, Order, OverflowPolicy, QueueType, Trace, TriggerType,
    Usage,
};
use crate::limits::MAX_MESSAGE_LENGTH;

/// How a queue or topic behaves. [`CATALOGUE`](super::CATALOGUE) describes each field. Times are
/// in milliseconds.
///
/// A definition stores only what was set, so these defaults must never change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct QueueAttributes {
    #[serde(rename = "type")]
    pub kind: QueueType,
    pub description: String,
    pub target: Option<String>,
    pub definition_type: DefinitionType,
    pub max_depth: u64,
    pub max_bytes: u64,
    pub max_length: u64,
    pub overflow_policy: OverflowPolicy,
    pub flow_control: u64,
    pub put: bool,
    pub get: bool,
    pub exclusive: bool,
    /// `Some(0)` is `none`.
    pub prefetch: Option<u32>,
    pub expiration: u64,
    pub expiry_queue: Option<String>,
    pub backout_threshold: u32,
    pub max_redelivery: u32,
    pub backout_queue: Option<String>,
    pub redelivery_delay: u64,
    pub order: Order,
    pub turn: u32,
    pub hold_timeout: u64,
    pub on_poison: OnPoison,
    pub group_affinity: bool,
    pub dedup_window: u64,
    pub dedup_max_ids: u32,
    pub sender_name: bool,
    pub sender_name_enforced: bool,
    pub secure: bool,
    pub trace: Trace,
    pub token: bool,
    pub store: String,
    pub usage: Usage,
    pub remote_name: Option<String>,
    pub remote_manager: Vec<String>,
    pub xmit_queue: Option<String>,
    pub global: bool,
    pub import: Vec<String>,
    pub export: Vec<String>,
    pub channel: Option<String>,
    pub share: bool,
    pub fifo: bool,
    pub trigger: bool,
    pub trigger_type: TriggerType,
    pub trigger_depth: u32,
    pub trigger_priority: u32,
    pub trigger_data: String,
    pub initiation_queue: Option<String>,
    pub process: Option<String>,
    pub depth_high: u32,
    pub depth_low: u32,
    pub depth_high_event: bool,
    pub depth_low_event: bool,
    pub full_event: bool,
}

impl Default for QueueAttributes {
    fn default() -> Self {
        Self {
            kind: QueueType::Local,
            description: String::new(),
            target: None,
            definition_type: DefinitionType::Temporary,
            max_depth: 0,
            max_bytes: 0,
            max_length: MAX_MESSAGE_LENGTH,
            overflow_policy: OverflowPolicy::Default,
            flow_control: 0,
            put: true,
            get: true,
            exclusive: false,
            prefetch: None,
            expiration: 0,
            expiry_queue: None,
            backout_threshold: 0,
            max_redelivery: 0,
            backout_queue: None,
            redelivery_delay: 0,
            order: Order::Priority,
            turn: 1,
            hold_timeout: 0,
            on_poison: OnPoison::Halt,
            group_affinity: true,
            dedup_window: 3_600_000,
            dedup_max_ids: 100_000,
            sender_name: false,
            sender_name_enforced: false,
            secure: true,
            trace: Trace::Off,
            token: false,
            store: FAILSAFE_STORE.to_owned(),
            usage: Usage::Normal,
            remote_name: None,
            remote_manager: Vec::new(),
            xmit_queue: None,
            global: false,
            import: Vec::new(),
            export: Vec::new(),
            channel: None,
            share: true,
            fifo: false,
            trigger: false,
            trigger_type: TriggerType::First,
            trigger_depth: 1,
            trigger_priority: 0,
            trigger_data: String::new(),
            initiation_queue: None,
            process: None,
            depth_high: 80,
            depth_low: 20,
            depth_high_event: false,
            depth_low_event: false,
            full_event: true,
        }
    }
}

impl QueueAttributes {
    /// How many failed deliveries make a message poison, if any number does.
    pub fn poison_threshold(&self) -> Option<u32> {
        let limits = [self.backout_threshold, self.max_redelivery].into_iter();
        limits.filter(|limit| *limit > 0 && !self.token).min()
    }
}
