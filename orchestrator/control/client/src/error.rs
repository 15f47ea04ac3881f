use std::{io, path::PathBuf};

use millrace_contract::{Failure, FailureKind};
use millrace_pipeline::file::Diagnostic;

use crate::http::Error;

/// Why a pipeline could not be read or sent, or its files fetched.
#[derive(Debug, thiserror::Error)]
pub enum SubmitError {
    #[error("could not read {name}: {cause}")]
    Unreadable { name: String, cause: io::Error },
    /// [`PipelineFile::render`](crate::PipelineFile::render) shows these against the file's lines.
    #[error("the pipeline is not valid")]
    Invalid(Vec<Diagnostic>),
    #[error("the path {} is not UTF-8", .0.display())]
    NotUtf8(PathBuf),
    #[error("{name} uses `{uses}`, but there is no file {}", path.display())]
    MissingPlugin {
        name: String,
        uses: String,
        path: PathBuf,
    },
    #[error(
        "the run would write `{0}`, which it reads as `{1}`; write to a path that it does not read"
    )]
    ReplacesInput(String, String),
    #[error("the run would write both `{0}` and `{1}`, which are one file")]
    SameFile(String, String),
    #[error("the run wrote {path}, which {name} does not name; fetch it with `millrace export`")]
    UnnamedOutput { path: String, name: String },
    #[error("could not download {path}: {cause}")]
    Download { path: String, cause: Box<Failure> },
    /// One of the files that the pipeline names cannot be listed or read.
    #[error(transparent)]
    Files(#[from] Failure),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Request(Error),
}

impl SubmitError {
    /// Whether the pipeline or its parameters were found wrong here. A refused request has a
    /// status.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Download { cause, .. } => cause.kind == FailureKind::BadInput,
            Self::Files(cause) => cause.kind == FailureKind::BadInput,
            Self::UnnamedOutput { .. } | Self::Io(_) | Self::Request(_) => false,
            Self::Unreadable { .. }
            | Self::Invalid(_)
            | Self::NotUtf8(_)
            | Self::MissingPlugin { .. }
            | Self::ReplacesInput(..)
            | Self::SameFile(..) => true,
        }
    }
}

impl From<Error> for SubmitError {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(problem) if !problem.diagnostics.is_empty() => {
                Self::Invalid(problem.diagnostics)
            }
            error => Self::Request(error),
        }
    }
}
