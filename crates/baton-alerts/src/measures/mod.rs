//! The figures that rules can name, each with the words for an alert on it.

mod host;
mod manager;
mod queues;

use baton_model::admin::Figures;

use crate::scan::Scan;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Count,
    Percent,
    /// Milliseconds.
    Time,
    Bytes,
    /// Anything but 0 is wrong, so it needs no limit.
    Fault,
}

pub struct Measure {
    name: &'static str,
    pub unit: Unit,
    /// It tells what happened within a time, and not how things are.
    pub has_window: bool,
    /// A standby has it too.
    pub is_local: bool,
    pub read: fn(&Figures, &mut Scan<'_>),
}

const fn measure(name: &'static str, unit: Unit, read: fn(&Figures, &mut Scan<'_>)) -> Measure {
    Measure { name, unit, has_window: false, is_local: false, read }
}

impl Measure {
    const fn windowed(self) -> Self {
        Self { has_window: true, ..self }
    }

    const fn local(self) -> Self {
        Self { is_local: true, ..self }
    }
}

pub fn find(name: &str) -> Result<&'static Measure, String> {
    let all = || [queues::MEASURES, manager::MEASURES, host::MEASURES].into_iter().flatten();
    all().find(|measure| measure.name == name).ok_or_else(|| {
        let names: Vec<_> = all().map(|measure| measure.name).collect();
        format!("there is no figure {name:?}; there are {}", names.join(", "))
    })
}
