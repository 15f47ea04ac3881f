//! `millrace model serve`: the predict route alone, for one model that stays loaded.
//!
//! It has no database and no workers. Its caller loads each version, and tells it what the registry
//! says. To follow a request, read `routes.rs`.

mod access;
mod capacity;
mod model;
mod pace;
mod routes;
mod rows;
mod server;
mod settings;

pub use model::LoadedModel;
pub use rows::Rows;
pub use server::{ModelServer, Update};
pub use settings::ServingSettings;
