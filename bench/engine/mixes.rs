//! The commands of scenarios B and E8. The engine steps after each connection's batch and each sync.

use baton_engine::Command;

use crate::Result;
use crate::rig::{COORDINATOR, Rig};

const PAIRS: usize = 4;
const IN_FLIGHT: usize = 256;
const WORKERS: usize = 8;
const CIRCULATING: usize = 1024;

pub trait Mix {
    fn round(&mut self, rig: &mut Rig) -> Result<()>;
}

/// Put, deliver and acknowledge.
pub struct Stream;

impl Stream {
    pub fn open(rig: &mut Rig) -> Result<Self> {
        [0, 1024].into_iter().flat_map(|it| [it; PAIRS]).for_each(|it| rig.connect(it));
        rig.step()?;
        rig.sync().map(|()| Self)
    }
}

impl Mix for Stream {
    fn round(&mut self, rig: &mut Rig) -> Result<()> {
        let expected = rig.accepted + (PAIRS * IN_FLIGHT) as u64;
        for producer in 0..PAIRS {
            (0..IN_FLIGHT).for_each(|_| rig.put(producer, None));
            rig.step()?;
        }
        rig.sync()?;
        for consumer in PAIRS..2 * PAIRS {
            while rig.accept(consumer, None) {}
            rig.step()?;
        }
        match rig.accepted == expected {
            true => Ok(()),
            false => Err("the deliveries were not as many as the puts".into()),
        }
    }
}

/// Get, put and commit.
pub struct Units;

impl Units {
    pub fn open(rig: &mut Rig) -> Result<Self> {
        for worker in 0..WORKERS {
            rig.connect(32);
            rig.send(worker, Command::Declare { link: COORDINATOR, tag: 0 });
        }
        (0..CIRCULATING).for_each(|_| rig.put(0, None));
        rig.step()?;
        rig.sync().map(|()| Self)
    }
}

impl Mix for Units {
    fn round(&mut self, rig: &mut Rig) -> Result<()> {
        for worker in 0..WORKERS {
            let unit = rig.clients[worker].unit.take().ok_or("a unit was not declared")?;
            let (link, name) = (COORDINATOR, rig.next_sequence(worker));
            if !rig.accept(worker, Some(unit)) {
                return Err("a worker was left without a message".into());
            }
            rig.put(worker, Some(unit));
            rig.clients[worker].unconfirmed += 1;
            rig.send(worker, Command::NameUnit { link, tag: None, unit, name });
            rig.send(worker, Command::Discharge { link, tag: 1, unit, commit: true });
            rig.send(worker, Command::Declare { link, tag: 0 });
            rig.step()?;
        }
        rig.sync()
    }
}
