//! `write`: a table in, a file out.

use millrace_contract::{Caching, Failure, Flow, Output, Problem, StepKind, StepPreview};
use millrace_table::WriteOptions;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    shape::Known,
    step::{Job, Step, options_schema, previewed_options, problem, table_port},
};

pub(crate) struct Write;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Options {
    /// The file to replace, here or under `s3://`. Its extension gives the format: .csv, .tsv, .parquet, .jsonl
    /// or .arrow.
    path: String,
    /// `false` to write text such as `=1+1` to CSV as it is, though a spreadsheet would run it.
    escape_formulas: Option<bool>,
}

impl Step for Write {
    fn kind(&self) -> StepKind {
        let ports = vec![table_port("data")];
        StepKind {
            caching: Caching::Never,
            output_files: vec!["path".to_owned()],
            ..StepKind::new(
                "Writes a table to a file.",
                "1",
                options_schema::<Options>(),
                ports,
                Flow::Json,
            )
        }
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        let failure = WriteOptions::for_name(&previewed_options::<Options>(step)?.path).err()?;
        problems.push(problem(&["path"], failure.message, None));
        None
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        let (
            Options {
                path,
                escape_formulas,
            },
            table,
        ) = (job.options()?, job.table("data")?);
        let options = WriteOptions {
            escape_formulas: escape_formulas != Some(false),
            ..WriteOptions::for_name(&path)?
        };
        let ticker = job.ticker("writing", table.blocks());
        let mut warnings = Vec::new();
        let file = job.context.output_file(&path, &mut |temporary| {
            warnings = millrace_table::write(&table, temporary, options, &|| ticker.tick())?;
            Ok(())
        })?;
        job.info(format!("wrote {} rows to {path}", table.rows()));
        Ok(Output {
            json: Some(json!({"rows": table.rows()})),
            file,
            warnings,
            ..Output::default()
        })
    }
}
