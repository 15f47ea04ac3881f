//! Turns the ways in which a guest can end into failures that name the cause.

use std::fmt::Write;

use millrace_contract::{Failure, FailureKind};
use wasmtime::{FrameInfo, Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use crate::{
    Session,
    bindings::wit,
    limits::{STACK_BYTES, shorten},
    lock,
    state::State,
};

/// Frames that every Rust panic ends in.
const PANIC_MACHINERY: &[&str] = &[
    "abort",
    "panic",
    "__rustc::",
    "std::sys::backtrace",
    "unwrap_failed",
    "expect_failed",
];

/// A failure that the guest returned.
pub(crate) fn reported(failure: wit::Failure, state: &State) -> Failure {
    let failure = match failure {
        wit::Failure::Invalid(message) => Failure::bad_input(shorten(message)),
        wit::Failure::Retryable(message) => Failure::error(shorten(message)),
    };
    with_refusal(failure, state)
}

/// A result that breaks the contract. `problem` follows "the plugin".
pub(crate) fn malformed(problem: impl std::fmt::Display) -> Failure {
    Failure::bad_input(shorten(format!("the plugin {problem}")))
}

pub(crate) fn overrun(session: &Session) -> Failure {
    let limit = session.call_limit.unwrap_or_default();
    Failure::new(
        FailureKind::Timeout,
        format!("did not return within {limit:?}"),
    )
}

pub(crate) fn trap(error: &wasmtime::Error, state: &State) -> Failure {
    let errors: Vec<String> = lock(&state.console).errors.iter().cloned().collect();
    let last_words = || {
        let last = errors.iter().rfind(|line| !line.trim().is_empty());
        last.map(|line| format!(": {line}")).unwrap_or_default()
    };
    let mut failure = if let Some(failure) = error.downcast_ref::<Failure>() {
        failure.clone()
    } else if let Some(I32Exit(status)) = error.downcast_ref() {
        let failure = Failure::error(format!("exited with status {status}{}", last_words()));
        Failure {
            exit_status: Some(*status),
            ..failure
        }
    } else {
        Failure::crash(
            match (error.downcast_ref::<Trap>(), panic_message(&errors)) {
                (Some(Trap::StackOverflow), _) => {
                    format!(
                        "overflowed its stack of {} MiB: it may recurse without end",
                        STACK_BYTES >> 20
                    )
                }
                (Some(Trap::UnreachableCodeReached), Some(panic)) => panic,
                (Some(Trap::UnreachableCodeReached), None) => format!("aborted{}", last_words()),
                (Some(Trap::MemoryOutOfBounds), _) if recurses(error) => {
                    "overflowed its stack: it may recurse without end".to_owned()
                }
                _ => format!("crashed: {}", error.root_cause()),
            },
        )
    };
    if failure.kind != FailureKind::Corrupt {
        let joint = if failure.message.starts_with("could not") {
            ": "
        } else {
            " "
        };
        failure.message = shorten(format!("the plugin{joint}{}", failure.message));
    }
    failure.detail = error
        .downcast_ref()
        .map(backtrace)
        .filter(|frames| !frames.is_empty());
    with_refusal(failure, state)
}

fn with_refusal(mut failure: Failure, state: &State) -> Failure {
    let may_be_why = matches!(
        failure.kind,
        FailureKind::BadInput | FailureKind::Error | FailureKind::Crash
    );
    if let Some(refusal) = state.refusal().filter(|_| may_be_why) {
        failure.message = format!("{} ({refusal})", failure.message);
    }
    failure
}

/// Rust writes `thread 'main' panicked at PLACE:`, then the message, then perhaps a note.
fn panic_message(errors: &[String]) -> Option<String> {
    let start = errors
        .iter()
        .rposition(|line| line.contains("panicked at "))?;
    let place = &errors[start][errors[start].find("panicked at ")?..];
    let message = errors[start + 1..]
        .iter()
        .map(String::as_str)
        .take_while(|line| !line.starts_with("note: "));
    Some(format!(
        "{place} {}",
        message.collect::<Vec<_>>().join("\n")
    ))
}

/// Compilers keep a second stack at the bottom of the guest's memory, which may run out first.
fn recurses(error: &wasmtime::Error) -> bool {
    let frames = error
        .downcast_ref::<WasmBacktrace>()
        .map_or(&[][..], WasmBacktrace::frames);
    let calls = |first: &FrameInfo| {
        frames
            .iter()
            .filter(|frame| frame.func_index() == first.func_index())
            .count()
    };
    frames.iter().take(8).any(|frame| calls(frame) >= 8)
}

fn backtrace(trace: &WasmBacktrace) -> String {
    let names: Vec<String> = trace.frames().iter().map(function_name).collect();
    let is_machinery = |name: &&String| PANIC_MACHINERY.iter().any(|part| name.contains(part));
    let own = names
        .iter()
        .take_while(|name| is_machinery(name) && is_standard(name))
        .count();
    let mut text = String::new();
    for run in names[own..].chunk_by(|a, b| a == b) {
        let repeats = if run.len() > 1 {
            format!(" ({} times)", run.len())
        } else {
            String::new()
        };
        let _ = writeln!(text, "  at {}{repeats}", run[0]);
    }
    text.trim_end().to_owned()
}

fn is_standard(name: &str) -> bool {
    !name.contains("::")
        || ["std::", "core::", "__rustc::", "panic_abort::"]
            .iter()
            .any(|root| name.starts_with(root))
}

pub(crate) fn function_name(frame: &FrameInfo) -> String {
    match frame.func_name() {
        Some(name) => millrace_profile::plain_name(&name[..name.floor_char_boundary(1024)]),
        None => format!("function {}", frame.func_index()),
    }
}
