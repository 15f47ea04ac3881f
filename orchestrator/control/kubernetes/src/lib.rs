//! Kubernetes Jobs for tasks that no standing executor can take.
//!
//! The engine decides which Jobs should exist and stores that with the task: an executor id and a
//! token for each. [`Cluster`] makes the cluster agree, and says what became of each. Any number of
//! servers may do so at once, and any round may be repeated. A pod is an ordinary executor whose
//! token lets it join under that id alone, and whose lease ends with the attempt.
//!
//! Start at `cluster.rs`. `manifest.rs` and `outcome.rs` are pure functions on either side of it.

mod api;
mod cluster;
mod manifest;
mod outcome;
mod settings;
mod template;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

pub use self::{
    cluster::Cluster,
    settings::{Flags, Settings},
};

/// Why a server cannot start with `--kubernetes`.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the pod template {} {problem}", path.display())]
    Template { path: PathBuf, problem: String },
    #[error("could not use the kubeconfig {}: {problem}", path.display())]
    Kubeconfig { path: PathBuf, problem: String },
    #[error(
        "this is not a pod with a service account, so set KUBECONFIG or --kubernetes-config ({0})"
    )]
    NotInCluster(String),
    #[error("could not {action} in the Kubernetes namespace `{namespace}`: {problem}")]
    Check {
        action: &'static str,
        namespace: String,
        problem: String,
    },
}
