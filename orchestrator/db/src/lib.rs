//! Postgres: the connection, the migrations and every statement.
