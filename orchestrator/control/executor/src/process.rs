//! One worker process, from the executor's side.

use std::{
    io,
    os::{fd::OwnedFd, unix::process::ExitStatusExt},
    process::{Child, ExitStatus},
    time::Duration,
};

use millrace_api::Usage;
use millrace_contract::{Failure, FailureKind, Invocation};
use millrace_worker::{
    Spawned, WorkerCommand,
    processes::{self, Process},
    protocol::Reply,
};
use rustix::process::Signal;
use tokio::{
    io::{AsyncReadExt, BufReader},
    net::{UnixStream, unix::pipe},
};

const START_TIMEOUT: Duration = Duration::from_secs(60);

/// Dropping it kills the worker and all that it started.
pub(crate) struct Worker {
    pub(crate) socket: BufReader<UnixStream>,
    pub(crate) output: BufReader<pipe::Receiver>,
    pub(crate) tree: Tree,
    pub(crate) threads: usize,
}

pub(crate) struct Tree {
    pub(crate) pid: u32,
    /// Until it has been killed.
    child: Option<(Child, String)>,
    /// Of its present or latest step.
    pub(crate) work: Work,
    /// It has run a command or keeps a warm Python, so it may have descendants.
    has_forked: bool,
    /// What it had used when that was last taken.
    used: Usage,
}

/// Where a step's work is done.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Work {
    Native,
    /// In descendants, which the worker ends and can ask for their stacks.
    Python,
    /// In descendants, of which the worker knows nothing.
    Command,
}

impl Worker {
    pub(crate) async fn start(command: &WorkerCommand, threads: usize) -> io::Result<Self> {
        let Spawned {
            child,
            socket,
            output,
            marker,
        } = command.spawn(threads)?;
        let tree = Tree {
            pid: child.id(),
            child: Some((child, marker)),
            work: Work::Native,
            has_forked: false,
            used: Usage::default(),
        };
        socket.set_nonblocking(true)?;
        let mut socket = BufReader::new(UnixStream::from_std(socket)?);
        let output = BufReader::new(pipe::Receiver::from_owned_fd(OwnedFd::from(output))?);
        tokio::time::timeout(START_TIMEOUT, read_reply(&mut socket)).await??;
        Ok(Self {
            socket,
            output,
            tree,
            threads,
        })
    }
}

/// A reply and its size. If this is cancelled midway, the socket is of no more use.
pub(crate) async fn read_reply(socket: &mut BufReader<UnixStream>) -> io::Result<(Reply, usize)> {
    let mut body = vec![0; socket.read_u32_le().await? as usize];
    socket.read_exact(&mut body).await?;
    Ok((serde_json::from_slice(&body)?, body.len()))
}

impl Tree {
    pub(crate) fn begin(&mut self, invocation: &Invocation) {
        let mut artifacts = invocation.outputs().flat_map(|input| &input.artifact);
        self.work = if invocation.runs_command && !invocation.runs_python {
            Work::Command
        } else if invocation.runs_python || artifacts.any(|model| model.runs_code) {
            Work::Python
        } else {
            Work::Native
        };
        self.has_forked |= self.work != Work::Native;
    }

    pub(crate) fn is_alive(&mut self) -> bool {
        let child = self.child.as_mut();
        child.is_some_and(|(child, _)| matches!(child.try_wait(), Ok(None)))
    }

    /// A native step does not pay for the Python that an earlier one has left warm.
    pub(crate) fn memory(&self) -> u64 {
        if self.work == Work::Native {
            return processes::memory(self.pid);
        }
        let pids = self.pids().into_iter();
        let counted = pids.filter(|pid| !processes::is_zygote(*pid));
        counted.map(processes::memory).sum()
    }

    /// What it has used since the last call.
    pub(crate) fn take_usage(&mut self, peak_memory: u64) -> Usage {
        let mut total = Usage::default();
        for pid in self.pids() {
            let [read, written] = processes::transferred(pid);
            total.cpu_seconds +=
                Process::read(pid).map_or(0.0, |process| process.cpu.as_secs_f64());
            total.bytes_read += read;
            total.bytes_written += written;
        }
        let before = std::mem::replace(&mut self.used, total);
        let cpu_seconds = (total.cpu_seconds - before.cpu_seconds).max(0.0);
        Usage {
            cpu_seconds: (cpu_seconds * 1000.0).round() / 1000.0,
            peak_memory,
            bytes_read: total.bytes_read.saturating_sub(before.bytes_read),
            bytes_written: total.bytes_written.saturating_sub(before.bytes_written),
        }
    }

    /// Returns when all of it is dead, with how the worker itself ended.
    pub(crate) async fn kill(&mut self) -> Option<ExitStatus> {
        let (child, marker) = self.child.take()?;
        let has_forked = self.has_forked;
        let killing = tokio::task::spawn_blocking(move || kill(child, &marker, has_forked));
        killing.await.ok()?
    }

    fn pids(&self) -> Vec<u32> {
        let mut pids = vec![self.pid];
        if self.has_forked {
            pids.extend(processes::descendants(self.pid).iter().map(|it| it.pid));
        }
        pids
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        if let Some((child, marker)) = self.child.take() {
            let has_forked = self.has_forked;
            std::thread::spawn(move || kill(child, &marker, has_forked));
        }
    }
}

fn kill(mut child: Child, marker: &str, has_forked: bool) -> Option<ExitStatus> {
    // The worker goes last: while it lives, orphans stay in its tree. Until it is waited for, its
    // id is not reused. It is not frozen meanwhile, since it would stay so for ever if this
    // executor died before the kill.
    if has_forked {
        processes::kill_descendants(child.id());
        processes::kill_strays(child.id(), marker);
    }
    let _ = child.kill();
    child.wait().ok()
}

/// Why a worker that was not asked to stop is gone.
pub(crate) fn death(status: Option<ExitStatus>) -> Failure {
    let signal = status.and_then(|status| status.signal());
    let message = match status {
        Some(status) if signal == Some(Signal::KILL.as_raw()) => {
            format!("the worker was killed ({status}), perhaps by the kernel for want of memory")
        }
        Some(status) => format!("the worker died ({status})"),
        None => "the worker died".to_owned(),
    };
    Failure {
        exit_status: status.and_then(|status| status.code()),
        signal,
        ..Failure::new(FailureKind::Crash, message)
    }
}
