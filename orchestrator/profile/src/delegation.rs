//! Threads that wait for another process, whose stacks say more than theirs.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use crate::{lock, native};

type Stacks = Arc<dyn Fn() -> String + Send + Sync>;

/// By thread id.
static WAITING: Mutex<BTreeMap<i32, Stacks>> = Mutex::new(BTreeMap::new());

/// While it lives, this thread is left out of profiles and dumps. The other process's time comes
/// through [`add_sample`](crate::add_sample).
pub struct Delegation(i32);

impl Delegation {
    /// A dump calls `stacks` for the other process's part, on another thread.
    pub fn begin(stacks: impl Fn() -> String + Send + Sync + 'static) -> Self {
        let thread = native::this_thread();
        lock(&WAITING).insert(thread, Arc::new(stacks));
        Self(thread)
    }
}

impl Drop for Delegation {
    fn drop(&mut self) {
        lock(&WAITING).remove(&self.0);
    }
}

pub(crate) fn is_waiting(thread: i32) -> bool {
    lock(&WAITING).contains_key(&thread)
}

/// Of all the processes that are being waited for.
pub(crate) fn stacks() -> String {
    let all = Vec::from_iter(lock(&WAITING).values().cloned());
    all.iter().map(|stacks| stacks()).collect()
}
