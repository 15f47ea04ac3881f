//! What a plugin says of itself.

use std::time::Duration;

use millrace_contract::Failure;
use millrace_sdk::{About, Description, Kind, Layout, Problem};
use serde_json::Value;

use crate::{
    Access, Plugin, Session,
    bindings::{trainer, transform},
    explain::malformed,
    instance::Instance,
    limits::{MAX_NAME_BYTES, MAX_SCHEMA_BYTES},
    plugin::Code,
};

const TIME_LIMIT: Duration = Duration::from_secs(10);

impl Plugin {
    /// Asks the plugin what it is, with no grants and a time limit. A plain command is a task with
    /// an empty name and version, and is not run.
    pub fn describe(&self) -> Result<&Description, Failure> {
        if let Some(description) = self.description.get() {
            return Ok(description);
        }
        let (about, kind) = ask(&self.code)?;
        check(&about)?;
        Ok(self.description.get_or_init(|| Description { about, kind }))
    }
}

fn ask(code: &Code) -> Result<(About, Kind), Failure> {
    let session = &Session::detached(TIME_LIMIT);
    let access = &Access::default();
    Ok(match code {
        Code::Transform(pre, exports) => {
            let (mut instance, guest) = Instance::start(pre, session, access, |store, made| {
                exports.load(store, made)
            })?;
            let said = instance.enter(async |store| guest.call_describe(store).await)?;
            let kind = Kind::Transform {
                accepts: said.accepts.into_iter().map(Into::into).collect(),
                layout: match said.layout {
                    transform::Layout::NewColumns => Layout::NewColumns,
                    transform::Layout::SameColumns => Layout::SameColumns,
                    transform::Layout::FillsNulls => Layout::FillsNulls,
                },
                fits: said.fits,
                uses_label: said.uses_label,
            };
            (said.about.into(), kind)
        }
        Code::Trainer(pre, exports) => {
            let (mut instance, guest) = Instance::start(pre, session, access, |store, made| {
                exports.load(store, made)
            })?;
            let said = instance.enter(async |store| guest.call_describe(store).await)?;
            let accepts = said.accepts.into_iter().map(Into::into).collect();
            let problem = match said.problem {
                trainer::Problem::Classification => Problem::Classification,
                trainer::Problem::Regression => Problem::Regression,
            };
            (said.about.into(), Kind::Trainer { accepts, problem })
        }
        Code::Metric(pre, exports) => {
            let (mut instance, guest) = Instance::start(pre, session, access, |store, made| {
                exports.load(store, made)
            })?;
            let about = instance.enter(async |store| guest.call_describe(store).await)?;
            (about.into(), Kind::Metric)
        }
        Code::Task(pre, exports) => {
            let (mut instance, guest) = Instance::start(pre, session, access, |store, made| {
                exports.load(store, made)
            })?;
            let about = instance.enter(async |store| guest.call_describe(store).await)?;
            (about.into(), Kind::Task)
        }
        Code::Command(_) | Code::CoreCommand(_) => {
            let about = About {
                name: String::new(),
                version: String::new(),
                summary: "A WASI command: JSON on standard input, JSON on standard output.".into(),
                options: r#"{"type": "object"}"#.into(),
            };
            (about, Kind::Task)
        }
    })
}

fn check(about: &About) -> Result<(), Failure> {
    for (what, text, limit) in [
        ("name", &about.name, MAX_NAME_BYTES),
        ("version", &about.version, MAX_NAME_BYTES),
        ("summary", &about.summary, 4 * MAX_NAME_BYTES),
    ] {
        if text.len() > limit || text.contains(|c: char| c.is_control() && c != '\n') {
            let problem = format!("must give its {what} in at most {limit} bytes of plain text");
            return Err(malformed(problem));
        }
    }
    if about.options.len() > MAX_SCHEMA_BYTES {
        let limit = MAX_SCHEMA_BYTES >> 10;
        let problem = format!("has a schema of options over {limit} KiB");
        return Err(malformed(problem));
    }
    if !matches!(serde_json::from_str(&about.options), Ok(Value::Object(_))) {
        let problem = "has a schema of options that is not a JSON object";
        return Err(malformed(problem));
    }
    Ok(())
}
