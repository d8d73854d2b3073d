//! `/metrics`: the figures in Prometheus's text format.

mod catalogue;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use axum::http::header;
use axum::response::IntoResponse;
use baton_model::admin::{AdminRequest, Figures, Histogram, QueuePurpose};
use baton_model::{ReasonCode, Refusal};
use catalogue::{Metric, Value};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;
use serde::Serialize;
use tokio::sync::Semaphore;

use super::call::Call;
use super::failure::Answer;

/// With many queues, a scrape holds megabytes and a core for a moment.
static SCRAPES: Semaphore = Semaphore::const_new(2);

type Labels<'a> = Vec<(&'static str, Cow<'a, str>)>;

pub async fn scrape(call: Call) -> Answer {
    // It needs `view` on the queue manager, and a refusal is logged as any other.
    call.log_in().await?.ask(AdminRequest::Status).await?;
    call.query(&[])?;
    let (turn, board) = (SCRAPES.acquire().await, call.visit.site.board.clone());
    let encoding = tokio::task::spawn_blocking(move || {
        let text = board.figures(true).map(encode);
        drop(turn);
        text
    });
    let stopped = || Refusal::new(ReasonCode::Q_MGR_STOPPING, "", "it has stopped");
    let text = encoding.await.ok().flatten().ok_or_else(stopped)?;
    Ok(([(header::CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text).into_response())
}

fn encode(figures: Figures) -> String {
    let (mut registry, mut text) = (Registry::default(), String::new());
    registry.register_collector(Box::new(Snapshot(figures)));
    prometheus_text::encode(&mut text, &registry).expect("a string takes anything");
    text
}

struct Snapshot(Figures);

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Snapshot")
    }
}

macro_rules! labels {
    ($($name:ident = $value:expr),*) => { vec![$((stringify!($name), Cow::from($value))),*] };
}

impl Collector for Snapshot {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        use catalogue::*;
        let (all, out) = (&self.0, &mut encoder);
        write(out, BUILD, [&all.status], |it| labels!(name = &it.name, version = &it.version))?;
        write(out, MANAGER, [all], |_| labels!())?;
        write(out, REFUSAL, &all.refusals, |it| {
            labels!(code = it.code.0.to_string(), reason = it.code.name())
        })?;
        write(out, HOST, &all.host, |_| labels!())?;
        // A renewed certificate may have its forerunner's subject.
        let mut soonest = BTreeMap::new();
        for it in all.host.iter().flat_map(|host| &host.certificates) {
            let kept = soonest.entry(&it.subject).or_insert(it);
            *kept = if it.expires_at < kept.expires_at { it } else { *kept };
        }
        write(out, CERTIFICATE, soonest.into_values(), |it| labels!(subject = &it.subject))?;

        write(out, QUEUE, &all.queues, |it| {
            labels!(queue = &it.name, purpose = purpose(it.purpose))
        })?;
        write(out, SUBSCRIPTION, all.queues.iter().filter(|it| it.topic.is_some()), |it| {
            let [topic, name] = [&it.topic, &it.subscription].map(|it| it.as_deref().unwrap_or(""));
            labels!(queue = &it.name, topic = topic, subscription = name)
        })?;
        write(out, TOPIC, &all.topics, |it| labels!(topic = &it.name))?;
        write(out, CHANNEL, &all.channels, |it| labels!(channel = &it.name))?;
        write(out, STORE, &all.stores, |it| labels!(store = &it.name))?;

        write(out, GATEWAY, &all.gateways, |it| {
            labels!(family = word(it.family), gateway = &it.status.name)
        })?;
        write(out, GATEWAY_STATE, &all.gateways, |it| {
            let (name, state) = (&it.status.name, word(it.status.state));
            labels!(family = word(it.family), gateway = name, state = state)
        })?;
        let counts = all.gateways.iter().flat_map(|it| {
            it.status.counts.iter().map(move |(what, count)| {
                (labels!(family = word(it.family), gateway = &it.status.name, what = what), count)
            })
        });
        write_rows(out, GATEWAY_COUNT, &Vec::from_iter(counts))?;

        write(out, GROUP, &all.group, |_| labels!())?;
        write(out, REPLICA, all.group.iter().flat_map(|group| &group.members), |it| {
            labels!(node = it.node.to_string(), duty = word(it.duty))
        })
    }
}

fn write<'a, T: 'a>(
    out: &mut DescriptorEncoder<'_>,
    metrics: &[Metric<T>],
    objects: impl IntoIterator<Item = &'a T>,
    labels: impl Fn(&'a T) -> Labels<'a>,
) -> fmt::Result {
    write_rows(out, metrics, &Vec::from_iter(objects.into_iter().map(|it| (labels(it), it))))
}

fn write_rows<T>(
    out: &mut DescriptorEncoder<'_>,
    metrics: &[Metric<T>],
    rows: &[(Labels<'_>, &T)],
) -> fmt::Result {
    metrics.iter().try_for_each(|metric| {
        let mut samples = rows.iter().map(|(labels, object)| (labels, (metric.read)(object)));
        write_family(out, (metric.name, metric.help, metric.kind), &mut samples)
    })
}

fn write_family<'a>(
    out: &mut DescriptorEncoder<'_>,
    (name, help, kind): (&str, &str, MetricType),
    samples: &mut dyn Iterator<Item = (&'a Labels<'a>, Value<'a>)>,
) -> fmt::Result {
    let mut family = out.encode_descriptor(name, help, None, kind)?;
    for (labels, value) in samples {
        let mut series = family.encode_family(labels)?;
        match (value, kind) {
            (Value::Absent, _) => {}
            (Value::Whole(count), MetricType::Counter) => {
                series.encode_counter::<NoLabelSet, _, u64>(&count, None)?;
            }
            (Value::Real(sum), MetricType::Counter) => {
                series.encode_counter::<NoLabelSet, _, u64>(&sum, None)?;
            }
            (Value::Whole(level), _) => series.encode_gauge(&level)?,
            (Value::Real(level), _) => series.encode_gauge(&level)?,
            (Value::Durations(histogram), _) => {
                let seconds = |micros: u64| micros as f64 / 1e6;
                let bounds = Histogram::BOUNDS_US.map(seconds).into_iter().chain([f64::INFINITY]);
                let buckets = Vec::from_iter(bounds.zip(histogram.counts));
                let (sum, count) = (seconds(histogram.sum_us), histogram.count());
                series.encode_histogram::<NoLabelSet>(sum, count, &buckets, None)?;
            }
        }
    }
    Ok(())
}

/// As JSON has it.
fn word(choice: impl Serialize) -> String {
    let json = serde_json::to_value(choice).unwrap_or_default();
    json.as_str().unwrap_or_default().to_owned()
}

fn purpose(purpose: QueuePurpose) -> Cow<'static, str> {
    // Nearly every queue is spared the detour.
    if purpose == QueuePurpose::Plain { "plain".into() } else { word(purpose).into() }
}
