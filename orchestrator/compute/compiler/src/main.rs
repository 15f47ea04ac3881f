//! Writes the machine code of each `NAME.wasm` that it is given to `NAME.code`.

use std::{env, fs, path::PathBuf};

fn main() -> wasmtime::Result<()> {
    for path in env::args_os().skip(1).map(PathBuf::from) {
        let code = millrace_compiler::precompile(&fs::read(&path)?)?;
        fs::write(path.with_extension("code"), code)?;
    }
    Ok(())
}
