use std::sync::{Mutex, MutexGuard, PoisonError};

use millrace_contract::Failure;

/// Idle instances of a plugin. There are never more than threads have used at once.
pub struct Pool<T>(Mutex<Vec<T>>);

impl<T> Pool<T> {
    /// Works with an idle instance, or else a new one. One that fails is not used again.
    pub fn with<R>(
        &self,
        new: impl FnOnce() -> Result<T, Failure>,
        work: impl FnOnce(&mut T) -> Result<R, Failure>,
    ) -> Result<R, Failure> {
        let idle = self.idle().pop();
        let mut instance = idle.map_or_else(new, Ok)?;
        let result = work(&mut instance)?;
        self.idle().push(instance);
        Ok(result)
    }

    pub(super) fn of(first: T) -> Self {
        Self(Mutex::new(vec![first]))
    }

    fn idle(&self) -> MutexGuard<'_, Vec<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}
