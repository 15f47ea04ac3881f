//! What a run's paths name, and which of them it may write.
//!
//! The server, workers and clients all ask these questions, and must get the same answers:
//! [`inputs`] lists and fingerprints what a step reads, and [`overwrites`] finds the writes that
//! would destroy an input or another output. [`code`] is about a pipeline's Python. All of it may
//! block on a disk or a bucket.

pub mod code;
pub mod inputs;
pub mod overwrites;
pub mod queries;
