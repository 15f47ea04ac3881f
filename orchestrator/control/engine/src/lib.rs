//! Every live run and executor as one state machine. It decides what is ready, what a failure leads
//! to and where a task goes.
//!
//! A server drives it in **turns**. A turn is one transaction: the server takes a lock in Postgres,
//! tells the [`Engine`] what happened and when, answers its [`Question`]s, and stores its
//! [`Changes`]. If that fails, it drops the engine and restores another from the database.
//!
//! - Each task runs at least once, and exactly one result is accepted for it.
//! - Nothing here does I/O, reads a clock or draws a random number.
//! - Every request waits for the turn before it, so no turn's work may grow with a run.
//!
//! Start at [`Engine::advance`] in `engine`. `run` has the rules for one run, and `placement` gives
//! tasks to executors. `search` proposes trials. The other files are the data that these work on.

mod amount;
mod budget;
pub mod cache_key;
mod changes;
mod engine;
mod event;
mod executor;
mod expansion;
mod gang;
mod graph;
mod launcher;
pub mod output_limits;
mod placement;
mod question;
mod report;
mod run;
mod search;
#[cfg(test)]
mod simulation;
mod state;
mod task;
#[cfg(test)]
mod tests;
pub mod trace;

pub use self::{
    changes::{AttemptEnd, AttemptStart, CacheEntry, Changes, RunChanges, RunSpec, Stored},
    engine::{Engine, Pool},
    event::{Event, EventKind},
    executor::{Executor, ExecutorSpec},
    expansion::Expansion,
    gang::{Gang, Membership, Seat},
    launcher::{BoxFuture, Launch, LaunchPolicy, LaunchState, Launched, Launcher},
    question::{Answer, JsonRequest, LongJson, Question, too_much_json},
    report::{Outcome, Report, Usage},
    run::{Assignment, MAX_LOSSES, Redo, Run, Score, Wish},
    state::{RunState, RunStatus, StepState, Verdict},
    task::{FailureReport, Task, TaskAt, TaskRef, TaskState},
};
