//! Finding out where a running attempt is: for someone who asks, and before it is killed for taking
//! too long.

use std::{convert::Infallible, fs, time::Duration};

use millrace_api::AttemptId;
use millrace_worker::processes::{self, Process};
use rustix::process::Signal;
use tokio::sync::watch;

use crate::{
    log::Log,
    process::{Tree, Work},
    shared::Shared,
};

const POLL_PERIOD: Duration = Duration::from_secs(1);
/// Nobody asks about a younger attempt, and most are over by then.
const LEAST_AGE: Duration = Duration::from_millis(250);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(8);
const MAX_PROCESSES: usize = 200;

/// Where the worker's answers arrive.
pub(crate) type Answers = watch::Sender<String>;

/// Asks the server which attempts' stacks are wanted, but only while some attempt has run for a
/// while.
pub(crate) async fn poll_requests(shared: &Shared) -> Infallible {
    loop {
        tokio::time::sleep(POLL_PERIOD).await;
        if shared.stacks_wanted.receiver_count() > 0
            && let Ok(wanted) = shared.config.client.stacks_wanted(shared.executor).await
            && !wanted.is_empty()
        {
            shared.stacks_wanted.send_replace(wanted);
        }
    }
}

/// Sends the attempt's stacks whenever they are wanted.
pub(crate) async fn serve(
    shared: &Shared,
    attempt: AttemptId,
    tree: &Tree,
    answers: &Answers,
    log: &Log,
) -> Infallible {
    tokio::time::sleep(LEAST_AGE).await;
    let mut wanted = shared.stacks_wanted.subscribe();
    loop {
        // `shared` holds the sender, so this does not fail.
        let _ = wanted.changed().await;
        if wanted.borrow_and_update().contains(&attempt) {
            log.set_stacks(take(tree, answers).await);
        }
    }
}

pub(crate) async fn take(tree: &Tree, answers: &Answers) -> String {
    match tree.work {
        Work::Native => ask(tree.pid, answers).await,
        Work::Python => ask(tree.pid, answers).await + &list_processes(tree.pid).await,
        Work::Command => list_processes(tree.pid).await,
    }
}

async fn list_processes(worker: u32) -> String {
    let listing = tokio::task::spawn_blocking(move || process_tree(worker));
    listing.await.unwrap_or_default()
}

async fn ask(worker: u32, answers: &Answers) -> String {
    if Process::read(worker).is_some_and(|process| process.state != 'T') {
        let mut answer = answers.subscribe();
        processes::signal(worker, Signal::USR1);
        let answered = tokio::time::timeout(ANSWER_TIMEOUT, answer.changed()).await;
        if answered.is_ok() {
            return answer.borrow().clone();
        }
    }
    let state = Process::read(worker).as_ref().map(state);
    let state = state.as_deref().unwrap_or("gone");
    format!("the worker did not give its stacks; it is {state}")
}

fn process_tree(worker: u32) -> String {
    let all = processes::descendants(worker);
    if all.is_empty() {
        return "the command has no process".to_owned();
    }
    let children = |parent: u32| all.iter().rev().filter(move |it| it.parent == parent);
    let mut pending = Vec::from_iter(children(worker).map(|process| (1, process)));
    let mut text = "processes:\n".to_owned();
    for _ in 0..MAX_PROCESSES {
        let Some((depth, process)) = pending.pop() else {
            return text;
        };
        text += &format!("{}{}\n", "  ".repeat(depth), describe(process));
        pending.extend(children(process.pid).map(|child| (depth + 1, child)));
    }
    text + &format!("and {} more", all.len() - MAX_PROCESSES)
}

/// With its command in full, since a secret that was cut short would not be masked.
fn describe(process: &Process) -> String {
    let pid = process.pid;
    let command = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let command = String::from_utf8_lossy(&command).replace(char::is_control, " ");
    let cpu = process.cpu.as_secs_f64();
    let state = state(process);
    format!("{pid} ({state}, {cpu:.1}s of CPU): {}", command.trim())
}

fn state(process: &Process) -> String {
    let state = match process.state {
        'R' => "running",
        'S' => "sleeping",
        'D' => "waiting for a device",
        'T' | 't' => "stopped",
        'Z' => "ended, and not yet waited for",
        _ => "in an unknown state",
    };
    match fs::read_to_string(format!("/proc/{}/wchan", process.pid)) {
        Ok(function) if function.len() > 1 => format!("{state} in {function}"),
        _ => state.to_owned(),
    }
}
