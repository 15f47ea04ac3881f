use std::{
    mem, process,
    sync::{Arc, Mutex, PoisonError},
};

use pyo3::Python;

/// A value that a forked child must make anew, since its threads and sockets are the parent's.
pub(crate) struct PerProcess<T>(Mutex<Option<(u32, Arc<T>)>>);

impl<T> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// It is locked only while the GIL is held, so no fork finds it locked.
    pub(crate) fn get_or_make<E>(
        &self,
        _: Python<'_>,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        let slot = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((owner, value)) = &*slot()
            && *owner == process::id()
        {
            return Ok(value.clone());
        }
        let value = Arc::new(make()?);
        let old = slot().replace((process::id(), value.clone()));
        discard(old);
        Ok(value)
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        let slot = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        discard(slot.take());
    }
}

/// Dropping the parent's value could wait for a thread that is not here, or end its child.
fn discard<T>(made: Option<(u32, Arc<T>)>) {
    if let Some((owner, value)) = made
        && owner != process::id()
    {
        mem::forget(value);
    }
}
