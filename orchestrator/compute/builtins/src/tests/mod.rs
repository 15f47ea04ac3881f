//! The data steps, previews and scoring. Trainers and plugins have their tests beside them.

mod auto;
mod columns;
mod dialects;
mod evaluate;
mod exec;
mod folds;
mod init;
mod one_row;
mod one_value;
mod preview;
mod ranking;
mod scoring;
mod split;
mod sql;
mod train;
mod train_gangs;
mod weights;
