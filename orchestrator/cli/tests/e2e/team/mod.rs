//! A server with executors, as a team runs it.

mod access;
mod api;
mod database_faults;
mod failures;
mod load;
mod process_faults;
mod retention;
mod schedules;
mod stopping;
