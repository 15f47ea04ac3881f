//! Talking to S3, and the users' files that lie there.

mod client;
mod files;
mod http;
mod settings;
mod transfer;
mod url;

pub(crate) use self::client::{Chunks, Client, Stat, wait};
pub use self::{
    client::Watcher,
    files::{S3Access, S3File, S3Files},
    settings::S3Settings,
    url::{S3Url, is_s3},
};
