//! The REST API, the dispatcher and the background jobs.
