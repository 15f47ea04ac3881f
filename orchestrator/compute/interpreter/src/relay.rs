//! What a session says besides its replies: its prints, its stacks, and how it ended.

use std::{
    io::{self, PipeReader, Read, Write},
    net::Shutdown,
    os::{
        fd::AsFd,
        unix::{net::UnixStream, process::ExitStatusExt},
    },
    process::ExitStatus,
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::retry_on_intr,
    net::{RecvFlags, recv},
};

use crate::{lines::Lines, setup::OnPrint};

/// No pipe holds more, so what comes after this much is from a process that outlived the guard.
const MAX_PIPE_BYTES: usize = 1 << 20;

/// What Python prints first when it crashes. Its frames follow.
const CRASH: &str = "Fatal Python error";
const MAX_CRASH_BYTES: usize = 32 << 10;

const DUMP_PATIENCE: Duration = Duration::from_secs(2);
/// A dump has no end mark, so it is over after this much silence.
const DUMP_SILENCE: Duration = Duration::from_millis(100);

pub(crate) struct Relay {
    pub calls: UnixStream,
    pub control: UnixStream,
    pub output: PipeReader,
    pub samples: PipeReader,
    pub on_print: OnPrint,
}

#[derive(Default)]
pub(crate) struct Ending {
    /// `None` if the guard did not live to tell.
    pub status: Option<ExitStatus>,
    /// What the interpreter printed as it crashed.
    pub crash: String,
}

impl Relay {
    /// Returns once the session and all its processes are gone.
    pub(crate) fn run(mut self) -> Ending {
        let mut ending = Ending::default();
        if self.pass_on(&mut ending.crash).is_ok() {
            ending.status = self.status();
        }
        let _ = self.calls.shutdown(Shutdown::Both);
        ending
    }

    /// It is left in the socket, for [`has_ended`].
    fn status(&self) -> Option<ExitStatus> {
        let mut status = [0; 4];
        let peeked = retry_on_intr(|| recv(&self.control, &mut status, RecvFlags::PEEK));
        let is_whole = peeked.is_ok_and(|(len, _)| len == 4);
        is_whole.then(|| ExitStatus::from_raw(i32::from_le_bytes(status)))
    }

    fn pass_on(&mut self, crash: &mut String) -> io::Result<()> {
        let mut print = |line: &str| {
            (self.on_print)(line);
            if (line.starts_with(CRASH) || !crash.is_empty()) && crash.len() < MAX_CRASH_BYTES {
                *crash += &format!("{line}\n");
            }
        };
        let mut printed = Lines::default();
        let mut sampled = Lines::default();
        let mut buffer = vec![0; 64 << 10];
        let mut after_end = 0;
        while after_end <= MAX_PIPE_BYTES {
            // The end is polled first: if it has come, all that was printed is already in the pipe.
            let mut events = [
                PollFd::new(&self.control, PollFlags::IN),
                PollFd::new(&self.output, PollFlags::IN),
                PollFd::new(&self.samples, PollFlags::IN),
            ];
            retry_on_intr(|| poll(&mut events, None))?;
            let has_ended = !events[0].revents().is_empty();
            let [_, has_output, has_samples] =
                events.map(|it| it.revents().contains(PollFlags::IN));
            if has_samples {
                let len = self.samples.read(&mut buffer)?;
                sampled.feed(&buffer[..len], record_sample);
            }
            if has_output {
                let len = self.output.read(&mut buffer)?;
                printed.feed(&buffer[..len], &mut print);
                after_end += if has_ended { len } else { 0 };
            } else if has_ended {
                break;
            }
        }
        printed.flush(print);
        Ok(())
    }
}

fn record_sample(line: &str) {
    let mut fields = line.split('\t');
    if let Some(Ok(micros)) = fields.next().map(str::parse) {
        let frames = Vec::from_iter(["[python]"].into_iter().chain(fields));
        millrace_profile::add_sample(&frames, Duration::from_micros(micros));
    }
}

/// The stacks of the session's threads, the innermost frame first.
pub(crate) fn dump(mut control: &UnixStream, mut dumps: &PipeReader) -> String {
    let mut text = Vec::new();
    let mut buffer = [0; 4096];
    let mut patience = DUMP_PATIENCE;
    let is_asked = control.write_all(b"?").is_ok();
    while is_asked
        && is_readable(dumps, patience)
        && let Ok(len @ 1..) = dumps.read(&mut buffer)
    {
        text.extend(&buffer[..len]);
        patience = DUMP_SILENCE;
    }
    readable(&String::from_utf8_lossy(&text))
}

/// Whether the guard has said how the session ended, or is gone.
pub(crate) fn has_ended(control: &UnixStream) -> bool {
    is_readable(control, Duration::ZERO)
}

fn is_readable(source: &impl AsFd, patience: Duration) -> bool {
    let patience = Timespec::try_from(patience).expect("it is short");
    let mut events = [PollFd::new(source, PollFlags::IN)];
    retry_on_intr(|| poll(&mut events, Some(&patience))).is_ok_and(|ready| ready > 0)
}

/// Leaves out millrace's own frames and its sampler's thread.
fn readable(dump: &str) -> String {
    const PLUMBING: [&str; 3] = ["\"<millrace>/", "\"<frozen importlib", "\"<string>\""];
    let mut text = String::new();
    for thread in dump
        .split("\n\n")
        .filter(|it| !it.contains("<millrace>/stacks"))
    {
        let mut frames = Vec::from_iter(thread.lines().filter(|line| line.starts_with(' ')));
        frames.retain(|frame| !PLUMBING.iter().any(|file| frame.contains(file)));
        if !frames.is_empty() {
            text += &format!("Python thread:\n{}\n", frames.join("\n"));
        }
    }
    text
}
