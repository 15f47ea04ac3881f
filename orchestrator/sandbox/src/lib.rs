//! The wasmtime host for plugins.
