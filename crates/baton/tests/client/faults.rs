//! Repeats an exchange with a fault at each of its steps: before and within every frame, in both
//! directions.

use std::pin::pin;
use std::sync::Arc;

use baton_client::Client;

use crate::fixtures::*;
use crate::proxy::Proxy;
use crate::support::Broker;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Cut,
    /// The broker does not notice the cut, and gets the lost requests after all is over.
    Strand,
    /// `kill -9`, and a restart.
    Kill,
}

pub struct Trial<'a> {
    /// Goes through the proxy.
    pub client: Client,
    /// Goes straight to the broker.
    pub observer: Client,
    broker: &'a mut Broker,
    proxy: Arc<Proxy>,
    fault: Fault,
    loses_replies: bool,
    step: usize,
    has_struck: bool,
}

/// Runs `trial` with the fault later each time, until the exchange ends before it.
pub async fn at_every_step(fault: Fault, mut trial: impl AsyncFnMut(&mut Trial)) {
    let (mut broker, observer) = broker_and_client().await;
    for loses_replies in [false, true] {
        for step in 0.. {
            eprintln!("{fault:?} after {step} half frames; of the replies: {loses_replies}");
            let proxy = Proxy::to(&broker).await;
            let (client, observer) = (Client::connect(&proxy.url).await.unwrap(), observer.clone());
            let (broker, has_struck) = (&mut broker, false);
            let mut this =
                Trial { client, observer, broker, proxy, fault, loses_replies, step, has_struck };
            soon(trial(&mut this)).await;
            if !this.has_struck {
                assert!(step >= 4, "the exchange has hardly any steps");
                break;
            }
        }
    }
}

impl Trial<'_> {
    /// A name that no other trial uses.
    pub fn name(&self, stem: &str) -> String {
        format!("{stem}.{}.{}", self.loses_replies, self.step)
    }

    pub async fn connect(&self) -> Client {
        connect(self.broker).await
    }

    /// Runs the exchange, with this trial's fault.
    pub async fn disturb<T>(&mut self, exchange: impl Future<Output = T>) -> T {
        let side = if self.loses_replies { &self.proxy.replies } else { &self.proxy.requests };
        side.lose_after(self.step);
        let mut exchange = pin!(exchange);
        tokio::select! {
            value = &mut exchange => {
                self.proxy.cut();
                return value;
            }
            () = eventually("a frame is lost", async || side.has_lost_something()) => {}
        }
        self.has_struck = true;
        match self.fault {
            Fault::Cut => self.proxy.cut(),
            Fault::Strand => self.proxy.strand(),
            Fault::Kill => self.broker.kill_and_restart(),
        }
        let value = exchange.await;
        self.proxy.deliver_late().await;
        if let Fault::Kill = self.fault {
            self.observer = self.connect().await;
        }
        value
    }
}

/// A test for each kind of fault.
macro_rules! with_each_fault {
    ($($name:ident),*) => {$(
        mod $name {
            use crate::faults::Fault;

            #[tokio::test]
            async fn when_cut() {
                super::$name(Fault::Cut).await;
            }

            #[tokio::test]
            async fn when_cut_unnoticed_by_the_broker() {
                super::$name(Fault::Strand).await;
            }

            #[tokio::test]
            async fn when_the_broker_is_killed() {
                super::$name(Fault::Kill).await;
            }
        }
    )*};
}

pub(crate) use with_each_fault;
