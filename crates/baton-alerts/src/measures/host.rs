//! Figures of the process and its machine.

use baton_model::admin::Figures;

use super::{Measure, Unit, measure};
use crate::scan::Scan;
use crate::words::{Words, counted, percent, size, span, words};

pub const MEASURES: &[Measure] = &[
    measure("cpu_percent", Unit::Percent, cpu).windowed().local(),
    measure("memory_percent", Unit::Percent, memory).local(),
    measure("open_files_percent", Unit::Percent, open_files).local(),
    measure("disk_percent", Unit::Percent, disk_used).local(),
    measure("disk_free", Unit::Bytes, disk_free).local(),
    measure("certificate_life", Unit::Time, certificate_life).local(),
];

fn cpu(figures: &Figures, scan: &mut Scan<'_>) {
    let Some(host) = &figures.host else { return };
    let Some(total) = host.cpu_ms else { return };
    let window = scan.window_ms();
    let Some(share) = percent(scan.rise("", total), window * host.cores) else { return };
    scan.judge("", share, || {
        let cores = counted(host.cores, "core");
        words(
            format!("It used {share}% of {cores} in the last {}", span(window)),
            "`baton top` shows the busiest queues.",
        )
    });
}

fn judge_share(
    scan: &mut Scan<'_>,
    amounts: Option<(u64, u64)>,
    describe: impl FnOnce(u64, u64) -> Words,
) {
    if let Some((part, whole)) = amounts
        && let Some(share) = percent(part, whole)
    {
        scan.judge("", share, || describe(part, whole));
    }
}

fn memory(figures: &Figures, scan: &mut Scan<'_>) {
    let amounts = figures.host.as_ref().and_then(|it| it.resident_bytes.zip(it.memory_bytes));
    judge_share(scan, amounts, |used, limit| {
        words(
            format!("It uses {} of memory, and may have {}", size(used), size(limit)),
            "Give it more, or restart it with a lower `baton serve --memory-limit SIZE`.",
        )
    });
}

fn open_files(figures: &Figures, scan: &mut Scan<'_>) {
    let amounts = figures.host.as_ref().and_then(|it| it.open_files.zip(it.max_open_files));
    judge_share(scan, amounts, |open, limit| {
        words(
            format!("It has {open} files and sockets open, and may have {limit}"),
            "Raise its limit, or look for a client that leaks in `baton connection list`.",
        )
    });
}

/// What is free, and the whole.
fn disk(figures: &Figures) -> Option<(u64, u64)> {
    figures.host.as_ref().and_then(|it| it.disk_free_bytes.zip(it.disk_bytes))
}

fn describe_disk(free: u64, whole: u64) -> Words {
    words(
        format!("The data directory's disk has {} free of {}", size(free), size(whole)),
        "Free space on it, or drain the deepest queues in `baton queue list`.",
    )
}

fn disk_used(figures: &Figures, scan: &mut Scan<'_>) {
    let amounts = disk(figures).map(|(free, whole)| (whole.saturating_sub(free), whole));
    judge_share(scan, amounts, |used, whole| describe_disk(whole - used, whole));
}

fn disk_free(figures: &Figures, scan: &mut Scan<'_>) {
    if let Some((free, whole)) = disk(figures) {
        scan.judge("", free, || describe_disk(free, whole));
    }
}

fn certificate_life(figures: &Figures, scan: &mut Scan<'_>) {
    let now = scan.now;
    for certificate in figures.host.iter().flat_map(|host| &host.certificates) {
        let left = certificate.expires_at.saturating_sub(now);
        scan.judge(&certificate.subject, left, || {
            let when = match left {
                0 => format!("expired {} ago", span(now - certificate.expires_at)),
                _ => format!("expires in {}", span(left)),
            };
            words(
                format!("The certificate {} {when}", certificate.subject),
                "Replace its files, which needs no restart. For a queue manager's from Baton's \
                 own authority, `baton cert issue server --host HOST --out DIR` makes new ones.",
            )
        });
    }
}
