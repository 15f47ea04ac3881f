//! Runs Python in forks of a warm interpreter.
//!
//! [`Pythons`] keeps an interpreter, the *zygote*, that has imported libraries but never users'
//! code. Each [`Session`] is a fork of it, so it starts in milliseconds and nothing of one session
//! reaches the next. Between the two stands a guard process, which kills all that the session has
//! started when that ends, or when this process does.
//!
//! The Python side is in `python/`, and is embedded: the interpreter needs only pyarrow. Start
//! reading at `session.rs` here, and at `zygote.py` there.

mod lines;
mod packages;
mod pythons;
mod relay;
mod requirements;
mod session;
mod setup;
mod used;
mod wire;
mod zygote;

pub use lines::Lines;
pub use pythons::Pythons;
pub use session::Session;
pub use setup::{OnPrint, Setup};
pub use wire::{Answer, Frame, Part};
pub use zygote::{installer_variables, python, set_host};
