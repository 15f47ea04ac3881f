//! The engine's rules, free of I/O.
