//! A worker's process tree, as `/proc` shows it.

use std::{fs, time::Duration};

use rustix::process::{Pid, Signal, kill_process};

/// A process in uninterruptible sleep, as on a dead mount, dies only when it wakes.
const KILL_ROUNDS: usize = 1000;

#[derive(Clone, Debug)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    pub session: u32,
    /// As `ps` shows it: `R`, `S`, `D`, `T`, `Z`…
    pub state: char,
    /// Its own and that of the children that it has waited for.
    pub cpu: Duration,
}

impl Process {
    pub fn read(pid: u32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        // The name comes in parentheses and may hold anything.
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let times = fields.get(11..15)?.iter();
        let ticks: u64 = times.flat_map(|ticks| ticks.parse::<u64>()).sum();
        let seconds = ticks as f64 / rustix::param::clock_ticks_per_second() as f64;
        Some(Self {
            pid,
            parent: fields[1].parse().ok()?,
            session: fields[3].parse().ok()?,
            state: fields[0].chars().next()?,
            cpu: Duration::from_secs_f64(seconds),
        })
    }

    fn is_alive(&self) -> bool {
        !matches!(self.state, 'Z' | 'X')
    }
}

/// Anonymous and shared memory in use: what the kernel cannot simply drop, as it can cached files.
pub fn memory(pid: u32) -> u64 {
    let [anonymous, shared] = numbers(pid, "status", ["RssAnon:", "RssShmem:"]);
    (anonymous + shared) * 1024
}

/// Whether it is a warm Python or the guard of a fork of one. The fork shares their memory.
pub fn is_zygote(pid: u32) -> bool {
    fs::read(format!("/proc/{pid}/comm")).is_ok_and(|name| name == b"millrace-zygote\n")
}

/// The bytes read and written, by the process and the children that it has waited for.
pub fn transferred(pid: u32) -> [u64; 2] {
    numbers(pid, "io", ["rchar:", "wchar:"])
}

/// All that descend from `root`, parents first. A worker adopts orphans, so none drops out of its
/// tree.
pub fn descendants(root: u32) -> Vec<Process> {
    with_descendants(|process| process.parent == root)
}

/// The processes that are `chosen`, and then all that descend from them.
fn with_descendants(chosen: impl Fn(&Process) -> bool) -> Vec<Process> {
    let (mut found, mut others): (Vec<Process>, Vec<Process>) = all().partition(chosen);
    let mut next = 0;
    while let Some(parent) = found.get(next).map(|process| process.pid) {
        found.extend(others.extract_if(.., |process| process.parent == parent));
        next += 1;
    }
    found
}

/// Kills all that descend from `root`, and returns when they are dead.
pub fn kill_descendants(root: u32) {
    kill_until_gone(|| descendants(root));
}

/// Kills what a dead worker left behind: the rest of its session, whatever carries its marker, and
/// their descendants. A Python function's guard would end those, but may be killed before it has.
pub fn kill_strays(worker: u32, marker: &str) {
    let is_stray = |process: &Process| process.session == worker || is_marked(process.pid, marker);
    kill_until_gone(|| with_descendants(is_stray));
}

fn is_marked(pid: u32, marker: &str) -> bool {
    let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    let mut entries = environment.split(|byte| *byte == 0);
    entries.any(|entry| entry == marker.as_bytes())
}

/// Does nothing if the process is gone.
pub fn signal(pid: u32, signal: Signal) {
    if let Some(pid) = Pid::from_raw(pid.cast_signed()) {
        let _ = kill_process(pid, signal);
    }
}

/// Looks again after each round, since a process may have forked between being listed and being
/// killed.
fn kill_until_gone(list: impl Fn() -> Vec<Process>) {
    for _ in 0..KILL_ROUNDS {
        let alive: Vec<Process> = list().into_iter().filter(Process::is_alive).collect();
        if alive.is_empty() {
            return;
        }
        for process in alive {
            signal(process.pid, Signal::KILL);
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn all() -> impl Iterator<Item = Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Process::read(entry.file_name().to_str()?.parse().ok()?))
}

fn numbers<const N: usize>(pid: u32, file: &str, labels: [&str; N]) -> [u64; N] {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    labels.map(|label| {
        let value = text.lines().find_map(|line| line.strip_prefix(label));
        let number = value.and_then(|value| value.split_whitespace().next()?.parse().ok());
        number.unwrap_or(0)
    })
}
