//! A server with executors, as a team runs it.

mod access;
mod api;
mod database_faults;
mod failures;
mod kubernetes;
mod load;
mod placement;
mod process_faults;
mod retention;
mod schedules;
mod stopping;
mod webhooks;
