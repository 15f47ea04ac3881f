//! Links between the ranks of a gang.
//!
//! Each rank binds a [`Listener`], learns the others' addresses by some other way, and connects to
//! them all to get a [`Mesh`]. A link is a TCP connection whose ends have proved that they hold the
//! gang's secret. What follows the handshake is neither encrypted nor signed.
//!
//! Sending never waits, and every wait ends in a message or in a failure that names a rank. Start
//! at `mesh`; `links` moves the bytes, and `state` decides whom to blame.

mod clock;
mod handshake;
mod link;
mod links;
mod listener;
mod mesh;
mod poll;
mod state;
#[cfg(test)]
mod tests;
mod threads;
mod wire;

use std::{
    net::SocketAddr,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

pub use listener::Listener;
pub use mesh::Mesh;
pub use threads::on_threads;
pub use wire::{Word, decode};

/// Who is in the gang. It has no `Debug`, to keep the secret out of logs.
#[derive(Clone)]
pub struct Roster {
    pub rank: usize,
    /// By rank, this one included.
    pub addresses: Vec<SocketAddr>,
    pub secret: [u8; 32],
}

/// Time in which this process is paused counts towards none of these.
#[derive(Clone, Copy, Debug)]
pub struct Deadlines {
    /// For all ranks to meet.
    pub connect: Duration,
    /// For any sign of life from a rank. A running process gives one several times a second,
    /// however busy.
    pub silence: Duration,
    /// For one message from a rank that is alive.
    pub wait: Option<Duration>,
}

/// Hears how a rank is getting on. It is called on the step's threads, so it must be quick.
pub trait Observer: Send + Sync {
    fn clock(&self, clock: u64);

    /// Called about every 200 ms during a wait that has lasted that long, and with `None` after it.
    /// If the awaited rank itself waits for another, that one is named.
    fn waiting_for(&self, rank: Option<usize>);
}

impl Roster {
    fn size(&self) -> usize {
        self.addresses.len()
    }
}

/// After a panic in one of a step's threads, the others must still be told.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
