use std::{
    fmt::Write,
    io::{self, Read},
    os::fd::IntoRawFd,
    sync::atomic::{AtomicI32, Ordering},
    thread,
    time::{Duration, Instant},
};

use crate::{
    native, symbols,
    threads::{self, Round},
};

/// How long a thread has to answer. One in the kernel, on a dead network disk say, cannot.
const PATIENCE: Duration = Duration::from_millis(300);
/// Threads of millrace's own that are never where a step is stuck.
const HELPERS: &[&str] = &["parent-watch", "plugin-ticker", "sampler", "stack-dumps"];

/// The stacks of all other threads that have something to do, the innermost frame first. A plugin's frames
/// are there while a [`Recording`](crate::Recording) is on.
pub fn dump() -> String {
    let mut threads = threads::others();
    threads.retain(|thread| !HELPERS.contains(&&*thread.name));
    let (mut round, began) = (Round::ask(&threads), Instant::now());
    while !round.is_answered() && began.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(2));
    }
    let stacks = round.finish();
    let names = symbols::names(
        stacks
            .iter()
            .flatten()
            .flat_map(|stack| &stack.native)
            .copied(),
    );

    let mut groups: Vec<(Vec<String>, Vec<&str>)> = Vec::new();
    for (thread, stack) in threads.iter().zip(stacks) {
        let frames = stack.map_or_else(
            || vec!["[no answer]".to_owned()],
            |stack| stack.frames(&names),
        );
        match groups.iter_mut().find(|(known, _)| *known == frames) {
            Some((_, threads)) => threads.push(&thread.name),
            None => groups.push((frames, vec![&thread.name])),
        }
    }
    let mut text = String::new();
    for (frames, threads) in groups.iter().filter(|(frames, _)| !frames.is_empty()) {
        let _ = writeln!(text, "thread {}:", threads.join(", "));
        text.extend(frames.iter().rev().map(|frame| format!("  {frame}\n")));
    }
    text
}

/// From now on, SIGUSR1 makes a thread of its own take a [`dump`] and hand it to `deliver`. Call it once.
pub fn on_request(deliver: impl Fn(String) + Send + 'static) -> io::Result<()> {
    static BELL: AtomicI32 = AtomicI32::new(-1);
    extern "C" fn ring(_: libc::c_int) {
        native::keeping_errno(|| {
            // SAFETY: the descriptor is never closed, the byte outlives the call, and handlers may write.
            unsafe { libc::write(BELL.load(Ordering::SeqCst), [0_u8].as_ptr().cast(), 1) };
        });
    }

    let (mut rings, bell) = io::pipe()?;
    thread::Builder::new()
        .name("stack-dumps".to_owned())
        .spawn(move || {
            while rings.read_exact(&mut [0]).is_ok() {
                deliver(dump());
            }
        })?;
    BELL.store(bell.into_raw_fd(), Ordering::SeqCst);
    native::handle(libc::SIGUSR1, ring);
    Ok(())
}
