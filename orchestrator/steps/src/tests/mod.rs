//! The data steps, previews and scoring. Trainers and plugins have their tests beside them.

mod columns;
mod exec;
mod init;
mod preview;
mod scoring;
mod split;
