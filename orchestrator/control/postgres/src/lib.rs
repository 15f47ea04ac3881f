//! What lets commands work without a server: a private Postgres, and locks that show which commands
//! are alive.
//!
//! Both rest on `flock`, because the kernel lets go of it however its holder dies.
//!
//! A detached keeper owns Postgres, and each command holds a shared lock. The keeper stops Postgres
//! when no command is left and restarts it if it crashes. Postgres shuts down if the keeper dies.
//!
//! Start at `cluster.rs` for a command's side, and at `keeper.rs` for the other.

mod account;
mod binaries;
mod bundle;
mod cluster;
mod error;
mod keeper;
mod layout;
mod owners;
mod postgres;
mod sync;

pub use binaries::find as find_postgres;
pub use cluster::Cluster;
pub use error::Error;
pub use keeper::keep;
pub use layout::create_private_folder;
pub use owners::{Owner, Owners};
