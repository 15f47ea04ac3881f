//! What lets commands work without a server: a private Postgres, and locks that show which commands are alive.
//!
//! Both rest on `flock`, because the kernel lets go of it however its holder dies.

mod account;
mod binaries;
mod cluster;
mod error;
mod keeper;
mod layout;
mod owners;
mod postgres;

pub use binaries::find as find_postgres;
pub use cluster::Cluster;
pub use error::Error;
pub use keeper::keep;
pub use layout::create_private_folder;
pub use owners::{Owner, Owners};
