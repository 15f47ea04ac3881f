//! How plugins are compiled to machine code.
//!
//! The sandbox compiles a user's plugin when it first runs. The built-in ones are compiled by this
//! crate's program, when millrace is built. That builds the crate a second time, so it has no
//! runtime and depends on nothing else.

use wasmtime::{Config, Engine, WasmBacktraceDetails};

/// The settings that shape the code. An engine loads only code that was compiled with its own.
pub fn config() -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .relaxed_simd_deterministic(true)
        .native_unwind_info(false)
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        // Backtraces name only functions.
        .generate_address_map(false);
    config
}

/// Compiles a component for Linux on most processors of this one's architecture, whatever more this
/// one can do. On x86-64 those are the ones with AVX2.
pub fn precompile(component: &[u8]) -> wasmtime::Result<Vec<u8>> {
    let mut config = config();
    config.target(&format!("{}-unknown-linux-gnu", std::env::consts::ARCH))?;
    if cfg!(target_arch = "x86_64") {
        // SAFETY: this engine runs nothing, and one that loads the code checks the processor first.
        unsafe { config.cranelift_flag_enable("x86-64-v3") };
    }
    Engine::new(&config)?.precompile_component(component)
}
