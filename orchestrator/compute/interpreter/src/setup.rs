use std::{path::Path, sync::Arc};

/// Takes each line that is printed, on any thread.
pub type OnPrint = Arc<dyn Fn(&str) + Send + Sync>;

/// What a session starts with.
pub struct Setup<'a> {
    /// What messages call the session, such as "`features.py:build`".
    pub subject: &'a str,
    /// The module whose functions [`Session::call`](crate::Session::call) calls.
    pub source: &'a str,
    /// Installed with uv on first use, and found before the interpreter's own packages.
    pub requirements: &'a [String],
    /// The project's folder: the session starts in it, and the files that it uses are recorded.
    pub folder: Option<&'a Path>,
    /// Added to the environment. Libraries that are preloaded have not seen them.
    pub variables: Vec<(String, String)>,
    /// Libraries to import in the zygote, so that later sessions need not. Never users' modules.
    pub preload: &'a [&'a str],
    pub on_print: OnPrint,
}

impl<'a> Setup<'a> {
    /// With no requirements and no project. What the session prints is dropped.
    pub fn new(subject: &'a str, source: &'a str) -> Self {
        Self {
            subject,
            source,
            requirements: &[],
            folder: None,
            variables: Vec::new(),
            preload: &[],
            on_print: Arc::new(|_| {}),
        }
    }
}
