/// Why a model could not be trained, loaded or applied.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An option has a value that cannot be used. `problem` follows its name: "must be at least 2".
    #[error("`{option}` {problem}")]
    Option { option: String, problem: String },
    /// The rows do not suit the options or the model.
    #[error("{0}")]
    Data(String),
    #[error("the model is damaged: {0}")]
    Model(String),
    #[error("rank {rank} sent a malformed message")]
    Malformed { rank: usize },
    /// An error of the caller's own, passed back from one of its callbacks.
    #[error(transparent)]
    Caller(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    pub fn malformed(rank: usize) -> Self {
        Self::Malformed { rank }
    }

    pub fn option(option: &str, problem: impl Into<String>) -> Self {
        Self::Option {
            option: option.to_owned(),
            problem: problem.into(),
        }
    }
}
