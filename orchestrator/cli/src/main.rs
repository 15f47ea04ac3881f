use std::{env, process::ExitCode};

fn main() -> ExitCode {
    millrace::main(env::args_os())
}
