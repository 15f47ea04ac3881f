//! The HTTP client of a millrace server.

mod http;

pub use http::{Client, Error, ServerObjects};
