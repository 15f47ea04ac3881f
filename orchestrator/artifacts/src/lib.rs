//! Bytes by digest, in a folder or through a server, and the users' files that a run may reach.

mod data_root;
mod folder;
mod hash;
mod mirror;

pub use data_root::{DataRoot, replace_file};
pub use folder::{Folder, StoredObject};
pub use hash::hash_file;
pub use mirror::{Mirror, Remote, RemoteError};
