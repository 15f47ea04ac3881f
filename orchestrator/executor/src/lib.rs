//! Keeps a lease and runs attempts in worker processes.
