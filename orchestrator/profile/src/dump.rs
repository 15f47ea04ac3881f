use std::{
    fmt::Write,
    io::{self, Read},
    os::fd::IntoRawFd,
    sync::atomic::{AtomicI32, Ordering},
    thread,
    time::{Duration, Instant},
};

use crate::{
    delegation, native, symbols,
    threads::{self, Survey},
};

/// How long a thread has to answer. One in the kernel, on a dead network disk say, cannot.
const PATIENCE: Duration = Duration::from_millis(300);
/// Threads of millrace's own that are never where a step is stuck.
const HELPERS: &[&str] = &[
    "parent-watch",
    "plugin-ticker",
    "python-relay",
    "sampler",
    "stack-dumps",
];

/// The stacks of all other threads that have something to do, the innermost frame first. A plugin's
/// frames are there while a [`Recording`](crate::Recording) is on.
pub fn dump() -> String {
    let mut threads = threads::others();
    threads.retain(|thread| !HELPERS.contains(&&*thread.name));
    threads.retain(|thread| !delegation::is_waiting(thread.id));
    let mut survey = Survey::ask(&threads);
    let began = Instant::now();
    while !survey.is_answered() && began.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(2));
    }
    let stacks = survey.finish();
    let addresses = stacks.iter().flatten().flat_map(|stack| &stack.native);
    let names = symbols::names(addresses.copied());

    // Threads with the same frames are shown together.
    let mut groups: Vec<(Vec<String>, Vec<&str>)> = Vec::new();
    for (thread, stack) in threads.iter().zip(stacks) {
        let frames = match stack {
            Some(stack) => stack.frames(&names),
            None => vec!["[no answer]".to_owned()],
        };
        match groups.iter_mut().find(|(known, _)| *known == frames) {
            Some((_, threads)) => threads.push(&thread.name),
            None => groups.push((frames, vec![&thread.name])),
        }
    }
    let mut text = delegation::stacks();
    for (frames, threads) in groups.iter().filter(|(frames, _)| !frames.is_empty()) {
        let _ = writeln!(text, "thread {}:", threads.join(", "));
        text.extend(frames.iter().rev().map(|frame| format!("  {frame}\n")));
    }
    text
}

/// From now on, SIGUSR1 makes a thread of its own take a [`dump`] and hand it to `deliver`. Call it
/// once.
pub fn on_request(deliver: impl Fn(String) + Send + 'static) -> io::Result<()> {
    // A handler may do next to nothing, so it only wakes the thread through a pipe.
    static PIPE: AtomicI32 = AtomicI32::new(-1);
    extern "C" fn wake(_: libc::c_int) {
        native::keeping_errno(|| {
            // SAFETY: the descriptor is never closed, the byte outlives the call, and handlers may
            // write.
            unsafe { libc::write(PIPE.load(Ordering::SeqCst), [0_u8].as_ptr().cast(), 1) };
        });
    }

    let (mut reader, writer) = io::pipe()?;
    thread::Builder::new()
        .name("stack-dumps".to_owned())
        .spawn(move || {
            while reader.read_exact(&mut [0]).is_ok() {
                deliver(dump());
            }
        })?;
    PIPE.store(writer.into_raw_fd(), Ordering::SeqCst);
    native::handle(libc::SIGUSR1, wake);
    Ok(())
}
