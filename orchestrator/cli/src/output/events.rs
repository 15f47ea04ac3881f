//! What the client tells of a submission or a download, on standard error.

use bytesize::ByteSize;
use millrace_client::{Event, PipelineFile};
use millrace_pipeline::file::Diagnostic;

use super::{format, note, note_line, warn};

pub(crate) fn show(event: Event<'_>, quiet: bool) {
    match event {
        Event::Checked(file, warnings) => show_diagnostics(file, warnings),
        Event::Uploading { files, bytes } if !quiet => {
            let what = format!("{} ({})", format::counted(files, "file"), ByteSize(bytes));
            note(format!("uploading {what}, unless the server has the same"));
        }
        Event::Outage(error) => warn(&format!("{error}; waiting for it to come back")),
        Event::Downloaded(path) => note_line(format!("downloaded {}", path.display())),
        Event::Kept { run, step, path } => {
            let is_swept = run.steps[step].sweep.is_some();
            let item = if is_swept { " --item N" } else { "" };
            let id = format::short(run.summary.id);
            let to = path.replace('\'', r"'\''");
            note_line(format!(
                "{path} exists; to replace it: millrace export {id}/{step}{item} --to '{to}'"
            ));
        }
        Event::Uploading { .. } | Event::Update { .. } => {}
    }
}

pub(crate) fn show_diagnostics(file: &PipelineFile, diagnostics: &[Diagnostic]) {
    if !diagnostics.is_empty() {
        let color = console::colors_enabled_stderr();
        note(file.render(diagnostics, color).trim_end());
    }
}
