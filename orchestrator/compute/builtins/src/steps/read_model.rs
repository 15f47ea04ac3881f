//! `read_model`: a model's file in, the model out.

use millrace_contract::{Caching, Failure, Flow, Output, Powers, StepKind};
use millrace_model::{Code, Model, file, import};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    job::Job,
    step::{Step, options_schema},
};

pub(super) struct ReadModel;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Options {
    /// A .millrace file, LightGBM's text or XGBoost's JSON.
    path: String,
    /// Take a model that runs code, as one from `estimator` does.
    #[serde(default)]
    allow_code: bool,
    #[serde(flatten)]
    import: import::Options,
}

impl Step for ReadModel {
    fn kind(&self) -> StepKind {
        let summary = "Reads a model from a file: millrace's own, LightGBM's or XGBoost's.";
        let options = options_schema::<Options>();
        StepKind {
            caching: Caching::AfterFingerprint,
            input_files: vec!["path".to_owned()],
            powers: Powers {
                text_options: &["features", "classes", "categories"],
                ..Powers::default()
            },
            ..StepKind::new(summary, "1", options, Vec::new(), Flow::Model)
        }
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        let options: Options = job.options()?;
        let model = read(job, &options)?;
        let remedy = "if you trust the file, give this step `allow_code: true`";
        Code::allowed_if(options.allow_code, remedy).admit(&model)?;
        Ok(Output {
            artifact: Some(model.save(job.blobs())?),
            ..Output::default()
        })
    }
}

fn read(job: &Job<'_>, options: &Options) -> Result<Model, Failure> {
    let files = job.context.input_files(&options.path)?;
    let [(name, path)] = &files[..] else {
        return Err(Failure::bad_input(format!(
            "`{}` names {} files, but a model is one",
            options.path,
            files.len()
        )));
    };
    if !name.ends_with(".millrace") {
        let imported = import::open(name, path, &options.import, job.blobs())?;
        imported.notes.iter().for_each(|note| job.info(note));
        return Ok(imported.model);
    }
    if options.import != import::Options::default() {
        return Err(Failure::bad_input(
            "a .millrace file has its own columns and classes; give only `path` and `allow_code`",
        ));
    }
    Model::load(job.blobs(), file::open_as(name, path, job.blobs())?)
}
