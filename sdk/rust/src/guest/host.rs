use super::imports::millrace::plugin::host as wit;
pub(crate) use super::imports::millrace::plugin::host::{
    checkpoint_due, count_unseen, progress, record_metric, warn,
};
use crate::level::Level;

pub(crate) fn log(level: Level, message: &str) {
    let level = match level {
        Level::Debug => wit::Level::Debug,
        Level::Info => wit::Level::Info,
        Level::Warn => wit::Level::Warn,
        Level::Error => wit::Level::Error,
    };
    wit::log(level, message);
}

pub(crate) fn load_checkpoint() -> Option<(u64, Vec<u8>)> {
    wit::load_checkpoint().map(|checkpoint| (checkpoint.round, checkpoint.state))
}

pub(crate) fn save_checkpoint(round: u64, state: Vec<u8>) {
    wit::save_checkpoint(&wit::Checkpoint { round, state });
}
