/// How much a log line matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// For the plugin's author.
    Debug,
    /// For whoever follows the run.
    Info,
    /// Something may be wrong.
    Warn,
    /// Something is wrong.
    Error,
}
