use std::sync::{
    Mutex, PoisonError,
    atomic::{AtomicBool, Ordering},
};

use rayon::prelude::*;

/// Hands items to the current pool's threads singly and in order, so that few are in flight.
///
/// After an error no new item starts. The earliest item's error is returned, whatever the timing.
pub fn for_each_in_order<T, E: Send>(
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(usize, T) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let threads = rayon::current_num_threads().min(items.size_hint().1.unwrap_or(usize::MAX));
    let items = Mutex::new(items.fuse().enumerate());
    let failed = AtomicBool::new(false);
    let worker = |_| {
        while !failed.load(Ordering::Relaxed) {
            let next = items.lock().unwrap_or_else(PoisonError::into_inner).next();
            let (at, item) = next?;
            if let Err(error) = work(at, item) {
                failed.store(true, Ordering::Relaxed);
                return Some((at, error));
            }
        }
        None
    };
    let errors = (0..threads)
        .into_par_iter()
        .with_max_len(1)
        .filter_map(worker);
    match errors.min_by_key(|(at, _)| *at) {
        Some((_, error)) => Err(error),
        None => Ok(()),
    }
}
