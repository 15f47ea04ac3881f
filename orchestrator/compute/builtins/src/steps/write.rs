//! `write`: a table in, a file out.

use millrace_contract::{Caching, Failure, Flow, Output, Problem, StepKind, StepPreview};
use millrace_formats::WriteOptions;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    job::Job,
    shape::{self, Known, problem},
    step::{Step, options_schema, table_port},
};

pub(super) struct Write;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Options {
    /// The file to replace, here or under `s3://`. Its extension gives the format: .csv, .tsv,
    /// .parquet, .jsonl or .arrow.
    path: String,
    /// `false` to write text such as `=1+1` to CSV as it is, though a spreadsheet would run it.
    escape_formulas: Option<bool>,
}

impl Step for Write {
    fn kind(&self) -> StepKind {
        let summary = "Writes a table to a file.";
        let options = options_schema::<Options>();
        StepKind {
            caching: Caching::Never,
            output_files: vec!["path".to_owned()],
            ..StepKind::new(summary, "1", options, vec![table_port("data")], Flow::Json)
        }
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        let options: Options = shape::options(step)?;
        if let Err(failure) = WriteOptions::for_name(&options.path) {
            problems.push(problem(&["path"], failure.message, None));
        }
        None
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        let options: Options = job.options()?;
        let table = job.table("data")?;
        let writing = WriteOptions {
            escape_formulas: options.escape_formulas.unwrap_or(true),
            ..WriteOptions::for_name(&options.path)?
        };
        let ticker = job.ticker("writing", table.blocks());
        let mut warnings = Vec::new();
        let file = job.context.output_file(&options.path, &mut |temporary| {
            warnings = millrace_formats::write(&table, temporary, writing, &|| ticker.tick())?;
            Ok(())
        })?;
        job.info(format!("wrote {} rows to {}", table.rows(), options.path));
        Ok(Output {
            json: Some(json!({"rows": table.rows()})),
            file,
            warnings,
            ..Output::default()
        })
    }
}
