//! The private Postgres behind local commands.
