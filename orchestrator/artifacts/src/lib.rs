//! Bytes by digest: in a folder, or through a server for executors that cannot reach that folder.

mod folder;

pub use folder::{Folder, StoredObject};
