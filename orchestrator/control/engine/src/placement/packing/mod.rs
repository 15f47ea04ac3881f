//! Fitting work onto executors, over plain numbers.
//!
//! A [`Board`] lasts for one round. Requests are booked on it in the order in which they deserve
//! room, and one that does not fit may evict others or reserve what it waits for. Only then are the
//! bookings arranged at the least cost, so that a preference can change where a task runs but never
//! whether it does. One flow for both would let a cheap task overtake one that had waited longer.

mod arrange;
mod board;
mod evict;
mod flow;
#[cfg(test)]
mod tests;

pub(super) use self::board::{Board, Choice, Request, Running};
