//! A whole gang in one process, for tests.

use std::{net::Ipv4Addr, panic, sync::Arc, thread, time::Duration};

use millrace_contract::{Failure, Gang};

use crate::{Deadlines, Listener, Observer, Roster};

pub(crate) const PATIENT: Deadlines = Deadlines {
    connect: Duration::from_secs(60),
    silence: Duration::from_secs(60),
    wait: Some(Duration::from_secs(120)),
};

pub(crate) struct Unobserved;

impl Observer for Unobserved {
    fn clock(&self, _: u64) {}

    fn waiting_for(&self, _: Option<usize>) {}
}

/// Runs `work` as each of `size` ranks, on threads linked over loopback, and gives the results in
/// rank order.
///
/// When a rank returns or panics, whoever still waits for it gets a failure.
///
/// # Panics
/// If a rank does, or the links cannot be made.
pub fn on_threads<T: Send>(size: usize, work: impl Fn(Arc<dyn Gang>) -> T + Sync) -> Vec<T> {
    on_listeners(size, |listener, roster| {
        let mesh = listener.connect(roster, PATIENT, Arc::new(Unobserved));
        let mesh = Arc::new(mesh.expect("the ranks meet"));
        let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| work(mesh.clone())));
        let ended = match outcome {
            Ok(_) => mesh.finish(),
            Err(_) => Err(Failure::crash("it panicked")),
        };
        if let Err(failure) = ended {
            mesh.abort(&failure);
        }
        outcome.unwrap_or_else(|panic| panic::resume_unwind(panic))
    })
}

pub(crate) fn on_listeners<T: Send>(
    size: usize,
    work: impl Fn(Listener, Roster) -> T + Sync,
) -> Vec<T> {
    let bind = |_| Listener::bind(Ipv4Addr::LOCALHOST.into()).expect("loopback has a free port");
    let listeners: Vec<_> = (0..size).map(bind).collect();
    let addresses: Vec<_> = listeners.iter().map(Listener::address).collect();
    let work = &work;
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for (rank, listener) in listeners.into_iter().enumerate() {
            let roster = Roster {
                rank,
                addresses: addresses.clone(),
                secret: [7; 32],
            };
            threads.push(scope.spawn(move || work(listener, roster)));
        }
        let outcomes = threads.into_iter().map(|thread| thread.join());
        let results = outcomes.collect::<Result<_, _>>();
        results.unwrap_or_else(|panic| panic::resume_unwind(panic))
    })
}
