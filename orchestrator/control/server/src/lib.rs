//! The REST API, the dispatcher that drives the engine, and the background jobs.
//!
//! - Servers keep nothing that is not in Postgres or the store, so any number may share them.
//! - A local command runs this same server inside its own process. There is one engine, not a local
//!   one and a real one.
//! - Only the dispatcher changes the engine. Routes and jobs send it commands.
//! - No plugin or query runs in a server's process.
//! - [`ModelServer`] stands apart: it is the predict route alone, with no database, and its one
//!   model does score in its process.
//!
//! `server.rs` starts the parts. To follow a run, read `routes/submissions.rs`, `compile.rs` and
//! `dispatch/turn.rs`. `routes/mod.rs` says how to add a route.

mod app;
mod auth;
mod browser;
mod caller;
mod claims;
mod compile;
mod config;
mod connections;
mod dispatch;
mod display;
mod error;
mod extract;
mod forecast;
mod jobs;
mod listen;
mod news;
mod queries;
mod routes;
mod server;
mod serving;
mod telemetry;
mod transfer;
mod ui;
mod views;

pub use config::{Config, DEFAULT_LEASE, Launching, Shared, Tls};
pub use error::StartError;
pub use queries::{Found, Queries};
pub use routes::openapi;
pub use server::Server;
pub use serving::{LoadedModel, ModelServer, Rows, ServingSettings, Update};
pub use ui::{Owner, Ui};
