use std::sync::{Mutex, PoisonError};

use millrace_contract::Failure;

/// Idle instances. There are never more than threads have used at once.
pub(super) struct Pool<T>(Mutex<Vec<T>>);

impl<T> Pool<T> {
    pub(super) fn of(first: T) -> Self {
        Self(Mutex::new(vec![first]))
    }

    /// Works with an idle instance, or else a new one. One that fails is not used again.
    pub(super) fn with<R>(
        &self,
        new: impl FnOnce() -> Result<T, Failure>,
        work: impl FnOnce(&mut T) -> Result<R, Failure>,
    ) -> Result<R, Failure> {
        let idle = self.0.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let mut instance = idle.map_or_else(new, Ok)?;
        let result = work(&mut instance)?;
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(instance);
        Ok(result)
    }
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}
