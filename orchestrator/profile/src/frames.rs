//! From a thread's raw stack to the frames that are worth reading.

use std::collections::HashMap;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Stack {
    /// Return addresses, the innermost first.
    pub native: Vec<usize>,
    /// The functions of the plugin that the thread is in, the innermost first.
    pub guest: Option<Vec<String>>,
    /// The plugin is asleep, or waiting for a response.
    pub is_waiting: bool,
}

/// Crates whose frames only pass calls along. Their time counts as their caller's.
const PLUMBING: &[&str] = &[
    "core",
    "std",
    "alloc",
    "rayon",
    "rayon_core",
    "crossbeam_deque",
    "crossbeam_epoch",
    "backtrace",
];

/// What a thread is doing, by the end of a name at or within its innermost frame of millrace's. The
/// first match counts.
const STATES: &[(&str, &[&str])] = &[
    ("[compiling]", &["::compile"]),
    (
        "[waiting for a lock]",
        &["::lock_contended", "::read_contended", "::write_contended"],
    ),
    ("[sleeping]", &["nanosleep"]),
    (
        "[syncing]",
        &["fsync", "fdatasync", "syncfs", "sync_file_range"],
    ),
    (
        "[waiting]",
        &[
            "::park",
            "::park_timeout",
            "Condvar::wait",
            "::wait_timeout",
            "Sleep::sleep",
            "epoll_wait",
        ],
    ),
];
/// As [`STATES`], by the whole name of the innermost function.
const SYSTEM_CALLS: &[(&str, &[&str])] = &[
    (
        "[reading]",
        &[
            "read",
            "__read",
            "readv",
            "pread",
            "pread64",
            "__pread64",
            "__libc_pread",
        ],
    ),
    (
        "[writing]",
        &[
            "write",
            "__write",
            "writev",
            "pwrite",
            "pwrite64",
            "__pwrite64",
            "__libc_pwrite",
        ],
    ),
    ("[waiting]", &["syscall", "poll", "__poll", "flock"]),
];

impl Stack {
    /// The outermost first. Empty for a thread that has nothing to do.
    pub(crate) fn frames(&self, names: &HashMap<usize, String>) -> Vec<String> {
        let outermost_first = self.native.iter().rev();
        let native: Vec<&str> = outermost_first
            .filter_map(|address| names.get(address).map(String::as_str))
            .take_while(|name| !is_sampler(name))
            .collect();
        let is_ours = |name: &&str| name.starts_with("millrace");
        let last_own = native.iter().rposition(is_ours);
        if last_own.is_none() && self.guest.is_none() {
            return Vec::new();
        }

        let first_own = native.iter().position(is_ours).unwrap_or(0);
        let mut frames = native[first_own..].to_vec();
        frames.retain(|name| is_worth_showing(name));
        match &self.guest {
            Some(functions) => {
                frames.push("[plugin]");
                let functions = functions.iter().rev().map(String::as_str);
                frames.extend(functions.filter(|name| !is_plumbing(name)));
                if self.is_waiting {
                    frames.push("[sleeping]");
                }
            }
            None => frames.extend(state(&native[last_own.unwrap_or(0)..])),
        }
        frames.dedup();
        frames.into_iter().map(str::to_owned).collect()
    }
}

/// Whether this frame, and so all within it, only took the sample.
fn is_sampler(name: &str) -> bool {
    name.starts_with("millrace_profile::native::") || name.starts_with("millrace_profile::guest::")
}

fn is_plumbing(name: &str) -> bool {
    name.split_once("::")
        .is_some_and(|(root, _)| PLUMBING.contains(&root))
}

/// Leaves out the C library, and impls for a bare type parameter such as `F::call`.
fn is_worth_showing(name: &str) -> bool {
    !is_plumbing(name)
        && name.contains("::")
        && name.starts_with(|first: char| first.is_ascii_lowercase())
}

fn state(inner: &[&str]) -> Option<&'static str> {
    for (state, endings) in STATES {
        for name in inner {
            if endings.iter().any(|ending| name.ends_with(ending)) {
                return Some(state);
            }
        }
    }
    let call = inner.last()?;
    let (state, _) = SYSTEM_CALLS
        .iter()
        .find(|(_, calls)| calls.contains(call))?;
    Some(state)
}
