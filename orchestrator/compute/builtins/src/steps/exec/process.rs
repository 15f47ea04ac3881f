//! Runs a command in a process group of its own, passing on what it prints.

use std::{
    io::{self, PipeReader, Read},
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Command, ExitStatus, Stdio},
    thread,
};

use millrace_contract::{Context, Failure, Level, Progress};
use millrace_interpreter::Lines;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{Pid, Signal, kill_process_group},
};

const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 250_000_000,
};

/// No pipe holds more, so what comes after this much is from a process that outlived the command.
const MAX_PIPE_BYTES: u64 = 1 << 20;

/// Returns once the command has ended, and stops what it left running. Calls `tick` meanwhile.
pub(super) fn run(
    mut command: Command,
    context: &dyn Context,
    tick: impl FnMut(),
) -> Result<(), Failure> {
    let program = command.get_program().display().to_string();
    let failed = |error| Failure::io(format_args!("run `{program}`"), &error);
    // One pipe keeps the two streams in the order they were written.
    let (printed, stdout) = io::pipe().map_err(failed)?;
    let (ended, alive) = io::pipe().map_err(failed)?;
    command
        .stdin(Stdio::null())
        .stderr(stdout.try_clone().map_err(failed)?)
        .stdout(stdout)
        .process_group(0);
    let mut child = command.spawn().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => {
            Failure::error(format!("there is no program `{program}` on this executor"))
        }
        _ => failed(error),
    })?;
    drop(command);

    let group = Pid::from_child(&child);
    let stop = || {
        // The group is usually empty by now.
        let _ = kill_process_group(group, Signal::KILL);
    };
    let status = thread::scope(|scope| {
        let waiter = scope.spawn(|| {
            let status = child.wait();
            stop();
            drop(alive);
            status
        });
        let relayed = relay(printed, &ended, context, tick).inspect_err(|_| stop());
        relayed.and(waiter.join().expect("waiting does not panic"))
    });
    check_status(&program, status.map_err(failed)?)
}

fn relay(
    mut printed: PipeReader,
    ended: &PipeReader,
    context: &dyn Context,
    mut tick: impl FnMut(),
) -> io::Result<()> {
    let emit = |line: &str| context.log(Level::Info, line);
    let mut lines = Lines::default();
    let mut buffer = vec![0; 64 << 10];
    let mut total = 0;
    let mut after_end = 0;
    let mut open = true;
    while after_end <= MAX_PIPE_BYTES {
        // The end is polled first: if it has come, all that was printed is already in the pipe.
        let mut events = [
            PollFd::new(ended, PollFlags::IN),
            PollFd::new(&printed, PollFlags::IN),
        ];
        match poll(&mut events[..1 + usize::from(open)], Some(&TICK)) {
            Err(rustix::io::Errno::INTR) => continue,
            other => other?,
        };
        let [has_ended, has_bytes] = events.map(|event| !event.revents().is_empty());
        if has_bytes {
            let len = printed.read(&mut buffer)?;
            open = len > 0;
            lines.feed(&buffer[..len], emit);
            total += len as u64;
            after_end += if has_ended { len as u64 } else { 0 };
            if open {
                context.progress(Progress {
                    phase: "running".to_owned(),
                    done: total,
                    total: None,
                });
            }
        } else if has_ended {
            break;
        }
        tick();
    }
    lines.flush(emit);
    Ok(())
}

fn check_status(program: &str, status: ExitStatus) -> Result<(), Failure> {
    match (status.code(), status.signal()) {
        (Some(0), _) => Ok(()),
        (Some(code), _) => Err(Failure {
            exit_status: Some(code),
            ..Failure::error(format!("`{program}` exited with status {code}"))
        }),
        (None, signal) => Err(Failure {
            signal,
            ..Failure::crash(format!("`{program}` was ended by {status}"))
        }),
    }
}
