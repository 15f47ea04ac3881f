use std::{sync::Arc, time::Instant};

use millrace_contract::Failure;
use wasmtime::{
    Store,
    component::{self, InstancePre},
};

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

    /// Makes an instance of a component, and finds its exports with `load`.
    pub(crate) fn start<G>(
        pre: &InstancePre<State>,
        session: &Arc<Session>,
        access: &Access,
        load: impl FnOnce(&mut Store<State>, &component::Instance) -> wasmtime::Result<G>,
    ) -> Result<(Self, G), Failure> {
        let mut instance = Self::new(session, access, None)?;
        let guest = instance.enter(async |store| {
            let component = pre.instantiate_async(&mut *store).await?;
            load(store, &component)
        })?;
        Ok((instance, guest))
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
        let limit = self.state().session.call_limit;
        let deadline = limit.map(|limit| Instant::now() + limit);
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
        let returned = self.enter(call)?;
        returned.map_err(|failure| explain::reported(failure, self.state()))
    }

    /// As [`Instance::call`], and adds to `unseen` what the guest counts among a batch's `rows`.
    pub(crate) fn call_counting_unseen<R>(
        &mut self,
        rows: usize,
        unseen: &mut [u64],
        call: impl AsyncFnOnce(&mut Store<State>) -> wasmtime::Result<Result<R, wit::Failure>>,
    ) -> Result<R, Failure> {
        self.state().unseen = vec![0; unseen.len()];
        let result = self.call(call)?;
        for (total, &more) in unseen.iter_mut().zip(&self.state().unseen) {
            *total += more.min(rows as u64);
        }
        Ok(result)
    }
}
