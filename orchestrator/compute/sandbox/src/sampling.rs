//! A guest's frames, for profiles and stack dumps.
//!
//! They can be read only on the guest's own stack, and the host's frames only on the thread's. So
//! they are noted whenever the guest calls out, which it also does when it is interrupted, and
//! handed over once the call has paused.

use std::cell::{Cell, RefCell};

use millrace_profile::GuestCall;
use wasmtime::{AsContext, CallHook, UpdateDeadline, WasmBacktrace};

use crate::explain::function_name;

thread_local! {
    static NOTED: RefCell<Option<WasmBacktrace>> = const { RefCell::new(None) };
    /// The call has paused only to be sampled.
    static HAS_YIELDED: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn crossing(store: &impl AsContext, transition: CallHook) {
    match transition {
        CallHook::CallingHost if millrace_profile::is_recording() => {
            NOTED.set(Some(WasmBacktrace::force_capture(store)))
        }
        CallHook::ReturningFromHost => NOTED.set(None),
        _ => {}
    }
}

/// What a guest does when the epoch has moved on.
pub(crate) fn interrupted() -> UpdateDeadline {
    HAS_YIELDED.set(GuestCall::is_asked());
    if HAS_YIELDED.get() {
        UpdateDeadline::Yield(1)
    } else {
        UpdateDeadline::Continue(1)
    }
}

/// Answers the sampler, if it has asked. Says whether the call can go on at once.
pub(crate) fn paused(call: &GuestCall) -> bool {
    let has_yielded = HAS_YIELDED.take();
    if GuestCall::is_asked() {
        let names = NOTED.with_borrow(|noted| {
            let frames = noted.iter().flat_map(WasmBacktrace::frames);
            frames.map(function_name).collect()
        });
        call.answer(names, !has_yielded);
    }
    has_yielded
}
