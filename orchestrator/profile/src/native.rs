//! Stacks of native code, taken in a signal handler from the `.eh_frame` tables.

use std::{
    ptr,
    sync::{
        Once, OnceLock,
        atomic::{AtomicBool, AtomicI32, AtomicUsize, Ordering},
    },
};

/// Of a deeper stack, the innermost frames are kept.
const MAX_FRAMES: usize = 250;
pub(crate) const MAX_THREADS: usize = 1024;

/// Where one thread leaves its answer, since a handler may neither allocate nor lock.
pub(crate) struct Mailbox {
    /// The thread that has been asked and has not yet begun to answer, or 0.
    asked: AtomicI32,
    is_full: AtomicBool,
    len: AtomicUsize,
    frames: [AtomicUsize; MAX_FRAMES],
}

pub(crate) static MAILBOXES: [Mailbox; MAX_THREADS] = [const { Mailbox::new() }; MAX_THREADS];

/// Set for a thread that is in a plugin, whose code has no tables to unwind by. In a shared library
/// the first use of a `thread_local!` allocates, which a handler may not do.
static IN_GUEST: OnceLock<libc::pthread_key_t> = OnceLock::new();

impl Mailbox {
    const fn new() -> Self {
        let frames = [const { AtomicUsize::new(0) }; MAX_FRAMES];
        Self {
            asked: AtomicI32::new(0),
            is_full: AtomicBool::new(false),
            len: AtomicUsize::new(0),
            frames,
        }
    }

    pub(crate) fn ask(&self, thread: i32) {
        static HANDLER: Once = Once::new();
        HANDLER.call_once(|| {
            // The unwinder sets itself up on first use, which must not happen in a handler.
            here();
            handle(libc::SIGPROF, answer);
        });
        self.is_full.store(false, Ordering::SeqCst);
        self.asked.store(thread, Ordering::SeqCst);
        // SAFETY: the call takes no pointers, reaches only this process, and fails if the thread
        // has ended.
        unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), thread, libc::SIGPROF) };
    }

    /// Return addresses, the innermost first.
    pub(crate) fn take(&self) -> Option<Vec<usize>> {
        if !self.is_full.swap(false, Ordering::Acquire) {
            return None;
        }
        let frames = self.frames[..self.len.load(Ordering::Relaxed)].iter();
        Some(frames.map(|frame| frame.load(Ordering::Relaxed)).collect())
    }

    pub(crate) fn withdraw(&self) {
        self.asked.store(0, Ordering::SeqCst);
    }
}

/// This thread's return addresses, the innermost first.
pub(crate) fn here() -> Vec<usize> {
    let mut frames = Vec::new();
    backtrace::trace(|frame| {
        frames.push(frame.ip() as usize);
        frames.len() < MAX_FRAMES
    });
    frames
}

pub(crate) fn set_in_guest(is_inside: bool) {
    let key = IN_GUEST.get_or_init(|| {
        let mut key = 0;
        // SAFETY: `key` outlives the call.
        let error = unsafe { libc::pthread_key_create(&mut key, None) };
        assert_eq!(error, 0, "no thread-specific key is left");
        key
    });
    // SAFETY: the key is never deleted, and its value is never dereferenced.
    unsafe { libc::pthread_setspecific(*key, ptr::without_provenance(is_inside.into())) };
}

fn is_in_guest() -> bool {
    // SAFETY: the key is never deleted.
    let is_set = |key: &libc::pthread_key_t| unsafe { !libc::pthread_getspecific(*key).is_null() };
    IN_GUEST.get().is_some_and(is_set)
}

pub(crate) fn this_thread() -> i32 {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as i32 }
}

/// `handler` must be safe to run at any instruction.
pub(crate) fn handle(signal: libc::c_int, handler: extern "C" fn(libc::c_int)) {
    // SAFETY: all zeros is a valid `sigaction` with an empty mask, and it outlives the call.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler as usize;
        action.sa_flags = libc::SA_RESTART;
        libc::sigaction(signal, &action, ptr::null_mut());
    }
}

/// Runs `work` and puts `errno` back, as a signal handler must.
pub(crate) fn keeping_errno(work: impl FnOnce()) {
    // SAFETY: `__errno_location` points at this thread's own variable.
    unsafe {
        let errno = *libc::__errno_location();
        work();
        *libc::__errno_location() = errno;
    }
}

extern "C" fn answer(_: libc::c_int) {
    // A panic is using the unwinder, which on older systems holds a lock.
    if is_in_guest() || std::thread::panicking() {
        return;
    }
    keeping_errno(|| {
        let thread = this_thread();
        let claim = |mailbox: &&Mailbox| {
            mailbox.asked.load(Ordering::Relaxed) == thread
                && mailbox.asked.swap(0, Ordering::SeqCst) == thread
        };
        let Some(mailbox) = MAILBOXES.iter().find(claim) else {
            return;
        };
        let mut len = 0;
        // SAFETY: on Linux this is `_Unwind_Backtrace`, which needs no lock of the `backtrace`
        // crate's.
        unsafe {
            backtrace::trace_unsynchronized(|frame| {
                mailbox.frames[len].store(frame.ip() as usize, Ordering::Relaxed);
                len += 1;
                len < MAX_FRAMES
            });
        }
        mailbox.len.store(len, Ordering::Relaxed);
        mailbox.is_full.store(true, Ordering::Release);
    });
}
