use std::{sync::Arc, time::Instant};

use millrace_contract::Failure;
use wasmtime::Store;

use crate::{
    Access, Session, bindings::wit, explain, limits::MAX_RESULT_BYTES, lock, machine::Machine,
    sampling, state::State,
};

/// One guest's memory, and the way into it. After a failed call it must be dropped.
pub(crate) struct Instance {
    machine: &'static Machine,
    store: Store<State>,
}

impl Instance {
    pub(crate) fn new(
        session: &Arc<Session>,
        access: &Access,
        input: Option<String>,
    ) -> Result<Self, Failure> {
        let machine = Machine::get()?;
        let mut store = Store::new(&machine.engine, State::new(session, access, input)?);
        store.limiter(|state| &mut state.limiter);
        store.set_hostcall_fuel(MAX_RESULT_BYTES);
        store.epoch_deadline_callback(|store| match store.data().deadline {
            Some(deadline) if Instant::now() >= deadline => {
                Err(explain::overrun(&store.data().session).into())
            }
            _ => Ok(sampling::interrupted()),
        });
        store.call_hook(|store, transition| {
            sampling::crossing(&store, transition);
            Ok(())
        });
        Ok(Self { machine, store })
    }

    pub(crate) fn state(&mut self) -> &mut State {
        self.store.data_mut()
    }

    /// Sends logs and warnings to another session from now on.
    pub(crate) fn attach(&mut self, session: &Arc<Session>) {
        lock(&self.state().console).session = session.clone();
        self.state().session = session.clone();
    }

    /// Makes one call under the session's limits, and says in plain words why if it traps.
    pub(crate) fn enter<R>(
        &mut self,
        call: impl AsyncFnOnce(&mut Store<State>) -> wasmtime::Result<R>,
    ) -> Result<R, Failure> {
        let deadline = self
            .state()
            .session
            .call_limit
            .map(|limit| Instant::now() + limit);
        let _ticking = deadline.map(|_| self.machine.ticker.keep_ticking());
        self.state().deadline = deadline;
        lock(&self.state().console).errors.clear();
        self.store.set_epoch_deadline(1);

        let result = self.machine.block_on(call(&mut self.store), deadline);
        let state = self.state();
        lock(&state.console).flush();
        let result = result.unwrap_or_else(|| Err(explain::overrun(&state.session).into()));
        result.map_err(|error| explain::trap(&error, state))
    }

    /// As [`Instance::enter`], for a function that may report a failure of its own.
    pub(crate) fn call<R>(
        &mut self,
        call: impl AsyncFnOnce(&mut Store<State>) -> wasmtime::Result<Result<R, wit::Failure>>,
    ) -> Result<R, Failure> {
        self.enter(call)?
            .map_err(|failure| explain::reported(failure, self.state()))
    }
}
