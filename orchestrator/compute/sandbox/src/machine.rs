use std::{
    pin::pin,
    sync::{Arc, LazyLock},
    task::{Context, Poll, Wake, Waker},
    thread::{self, Thread},
    time::Instant,
};

use millrace_contract::Failure;
use millrace_profile::GuestCall;
use wasmtime::{Engine, OptLevel, RegallocAlgorithm, component::Linker};

use crate::{
    limits::STACK_BYTES,
    sampling,
    state::{self, State},
    ticker::Ticker,
};

/// What all guests in a process share. It is made when the first is loaded.
pub(crate) struct Machine {
    pub(crate) engine: Engine,
    pub(crate) linker: Linker<State>,
    pub(crate) ticker: Ticker,
    /// Serves the timers and connections that guests wait for. Guests never run on its thread.
    reactor: tokio::runtime::Runtime,
}

static MACHINE: LazyLock<Result<Machine, String>> = LazyLock::new(|| {
    Machine::new().map_err(|error| format!("could not set up WebAssembly: {error:#}"))
});

impl Machine {
    pub(crate) fn get() -> Result<&'static Self, Failure> {
        MACHINE.as_ref().map_err(Failure::error)
    }

    fn new() -> wasmtime::Result<Self> {
        let mut config = millrace_compiler::config();
        config
            .max_wasm_stack(STACK_BYTES)
            .async_stack_size(STACK_BYTES * 3)
            // A panic's own machinery takes a dozen.
            .wasm_backtrace_max_frames(64.try_into().ok());
        if cfg!(debug_assertions) {
            // An unoptimised Cranelift would take minutes over a Python plugin.
            config
                .cranelift_opt_level(OptLevel::None)
                .cranelift_regalloc_algorithm(RegallocAlgorithm::SinglePass);
        }
        let engine = Engine::new(&config)?;
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(1).thread_name("plugin-io");
        let reactor = builder.enable_all().build()?;
        Ok(Self {
            linker: state::component_linker(&engine)?,
            ticker: Ticker::new(engine.clone()),
            engine,
            reactor,
        })
    }

    /// Runs a call into a guest on this thread. `None` if it is still waiting for something at
    /// `deadline`.
    ///
    /// Calls are futures for this alone: epochs never fire while a guest sleeps in a host call.
    pub(crate) fn block_on<F: Future>(
        &self,
        call: F,
        deadline: Option<Instant>,
    ) -> Option<F::Output> {
        thread_local! {
            static WAKER: Waker = Arc::new(Unpark(thread::current())).into();
        }
        let _reactor = self.reactor.enter();
        // First, so that it outlasts the call: dropping one that is under way switches to the
        // guest's stack.
        let sampled = GuestCall::begin(interrupt);
        let mut call = pin!(tokio::task::coop::unconstrained(call));
        loop {
            let polled = WAKER.with(|waker| call.as_mut().poll(&mut Context::from_waker(waker)));
            if let Poll::Ready(result) = polled {
                return Some(result);
            }
            if sampling::paused(&sampled) {
                continue;
            }
            match deadline {
                Some(deadline) => {
                    thread::park_timeout(deadline.checked_duration_since(Instant::now())?)
                }
                None => thread::park(),
            }
        }
    }
}

fn interrupt() {
    if let Ok(machine) = Machine::get() {
        machine.engine.increment_epoch();
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
