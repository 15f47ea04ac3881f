//! Bytes by digest, in a folder, in S3 or through a server, and the users' files that a run may reach.

mod bucket;
mod data_root;
mod folder;
mod hash;
mod identity;
mod mirror;
mod s3;
mod store;

pub use bucket::{Bucket, Cache};
pub use data_root::{DataRoot, replace_file};
pub use folder::{Folder, StoredObject};
pub use hash::hash_file;
pub use mirror::{Mirror, Remote, RemoteError};
pub use s3::{S3Access, S3File, S3Files, S3Settings, S3Url, Watcher, is_s3};
pub use store::{Allowance, Store, StoreAddress};
