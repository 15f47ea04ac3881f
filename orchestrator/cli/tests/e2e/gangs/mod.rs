//! Steps that run on several executors at once.

mod commands;
mod faults;
mod linear;
mod tables;
mod trees;
