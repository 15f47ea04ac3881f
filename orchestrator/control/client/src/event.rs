use std::path::Path;

use millrace_api::{LogLine, Run};
use millrace_pipeline::file::Diagnostic;

use crate::{http::Error, pipeline_file::PipelineFile};

/// Hears how a long call is getting on. It runs within that call, so it should return soon.
pub type OnEvent<'a> = &'a dyn Fn(Event<'_>);

pub enum Event<'a> {
    /// The pipeline is valid, with these warnings.
    Checked(&'a PipelineFile, &'a [Diagnostic]),
    /// These are about to be sent, but for those that the server has already.
    Uploading { files: usize, bytes: u64 },
    /// The run as it is now, with its new log lines. If it `is_behind`, more follow at once.
    Update {
        run: &'a Run,
        lines: &'a [LogLine],
        is_behind: bool,
    },
    /// The server has gone away, and is being waited for. Comes once for each outage.
    Outage(&'a Error),
    /// A file that the run wrote has been saved here.
    Downloaded(&'a Path),
    /// What `step` of `run` wrote was not downloaded, since there is a file at `path` already.
    Kept {
        run: &'a Run,
        step: &'a str,
        path: &'a str,
    },
}
