//! What a guest may take and give.

use millrace_contract::{Failure, FailureKind, Output};

/// The largest WebAssembly file.
pub const MAX_WASM_BYTES: usize = 256 << 20;
/// An instance's memory, unless the step's `resources.memory` says otherwise.
pub const DEFAULT_MEMORY_BYTES: u64 = 2 << 30;
/// What one call may return, such as a state or a batch.
pub const MAX_RESULT_BYTES: usize = 512 << 20;
/// An attempt's log, over all its instances.
pub const MAX_LOG_BYTES: u64 = 64 << 20;
/// As [`MAX_LOG_BYTES`].
pub const MAX_LOG_LINES: u64 = 100_000;
/// A longer log line, warning or error message is cut.
pub const MAX_LINE_BYTES: usize = 8 << 10;
/// Further warnings are dropped.
pub const MAX_WARNINGS: usize = 100;
pub const MAX_METRICS: usize = 1000;
pub const MAX_OUTPUT_COLUMNS: usize = 100_000;
/// A name, a version or a metric's name.
pub const MAX_NAME_BYTES: usize = 256;
pub const MAX_SCHEMA_BYTES: usize = 256 << 10;

pub(crate) const STACK_BYTES: usize = 1 << 20;
const MAX_TABLE_ELEMENTS: usize = 1 << 20;

/// Stops a guest at the allocation that would pass its limit. Refusing it would look like a panic.
pub(crate) struct MemoryLimiter {
    limit: u64,
    used: u64,
}

impl MemoryLimiter {
    pub(crate) fn new(limit: u64) -> Self {
        Self { limit, used: 0 }
    }
}

impl wasmtime::ResourceLimiter for MemoryLimiter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let others = self.used - current as u64;
        let wanted = others.saturating_add(desired.max(current) as u64);
        let limit = match maximum {
            Some(maximum) => self.limit.min(others + maximum as u64),
            None => self.limit,
        };
        if wanted > limit {
            let message = format!(
                "ran out of memory: it asked for {} MiB, but its limit is {} MiB",
                wanted.div_ceil(1 << 20),
                limit >> 20
            );
            return Err(Failure::new(FailureKind::OutOfMemory, message).into());
        }
        self.used = wanted;
        Ok(true)
    }

    fn table_growing(
        &mut self,
        _: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(desired <= MAX_TABLE_ELEMENTS)
    }

    fn instances(&self) -> usize {
        1000
    }

    fn tables(&self) -> usize {
        32
    }

    fn memories(&self) -> usize {
        32
    }
}

pub(crate) fn output_too_long() -> Failure {
    let limit = Output::MAX_JSON_BYTES >> 20;
    Failure::bad_input(format!("gave over {limit} MiB of JSON output"))
}

/// `text`, cut to [`MAX_LINE_BYTES`] and marked if it was longer.
pub(crate) fn shorten(mut text: String) -> String {
    if text.len() > MAX_LINE_BYTES {
        text.truncate(text.floor_char_boundary(MAX_LINE_BYTES));
        text.push_str(" … [cut]");
    }
    text
}
