//! Scoring users' files.

use std::{path::Path, sync::Arc};

use arrow_array::RecordBatch;
use millrace_contract::Failure;
use millrace_formats::{
    self as formats, InputFile, ReadOptions, Summary, TrainedColumn, Transform, WriteOptions,
};
use millrace_table::{BLOCK_ROWS, Schema, Spellings, arrays, find_name};

use super::{
    matching::{Matched, misread},
    scorer::Scorer,
};

/// What [`Scorer::score_files`] has done.
#[derive(Clone, Debug)]
pub struct ScoredFile {
    /// How many rows were scored.
    pub rows: u64,
    /// From reading, scoring and writing.
    pub warnings: Vec<String>,
}

impl Scorer {
    /// Reads a whole file into memory for [`Scorer::score`], as the model's training file was read.
    /// It may have any format that the `read` step takes.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Vec<RecordBatch>, Failure> {
        let files = [InputFile::from(path.as_ref())];
        let options = self.as_in_training(ReadOptions::default());
        let (summary, batches) = formats::read_batches(&files, &options)?;
        self.check_reading(&summary)?;
        Ok(batches)
    }

    /// Scores the parts of one table into the file `to`, on the threads of the current rayon pool.
    ///
    /// Rows stream through a few blocks at a time, so neither memory nor scratch space grows with
    /// the files. After a failure, `to` may hold a part of the result.
    pub fn score_files(
        &self,
        files: &[InputFile],
        reading: ReadOptions,
        to: &Path,
        writing: WriteOptions,
    ) -> Result<ScoredFile, Failure> {
        let reading = self.as_in_training(reading);
        // The reader starts over if a late cell contradicts a type, and then so does the count of
        // drift.
        let mut latest = None;
        let converted = formats::convert(files, &reading, to, writing, |schema, spellings| {
            let matched = latest.insert(Arc::new(self.match_file(schema, spellings)?));
            let output = matched.output_schema(schema)?;
            Ok((output.clone(), scoring(matched.clone(), output)))
        })?;
        self.check_reading(&converted.summary)?;
        let from_writing = converted.written?;

        let mut warnings = converted.summary.warnings;
        if let Some(matched) = latest {
            warnings.extend(matched.drift().warnings(self.model()));
        }
        warnings.extend(from_writing);
        Ok(ScoredFile {
            rows: converted.summary.rows,
            warnings,
        })
    }

    fn as_in_training(&self, options: ReadOptions) -> ReadOptions {
        let model = self.model();
        ReadOptions {
            training: Some((model.input.clone(), model.spellings.clone())),
            only_for_scoring: true,
            ..options
        }
    }

    fn match_file(&self, schema: &Schema, spellings: &Spellings) -> Result<Matched<'_>, Failure> {
        Matched::new(self, schema, |reader, column| {
            Ok(reader.read_as(&schema.fields[column].name, spellings))
        })
    }

    /// Refuses a reading that has lost what the model needs. Only the whole file can show that.
    fn check_reading(&self, read: &Summary) -> Result<(), Failure> {
        let model = self.model();
        for field in model.raw_features() {
            let Some(column) = find_name(&field.name, read.schema.names()) else {
                continue;
            };
            let found = &read.schema.fields[column];
            TrainedColumn::new(field, &model.spellings)
                .check_reading(found, &read.spellings, read.nulls[column], read.rows)
                .map_err(|problem| misread(field, &problem))?;
        }
        Ok(())
    }
}

fn scoring<'a>(matched: Arc<Matched<'a>>, output: Schema) -> Transform<'a> {
    Box::new(move |block, batch| {
        let numbers = matched.predict_batch(&batch, block * BLOCK_ROWS)?;
        let columns = matched.output_columns(&batch, numbers);
        Ok(arrays::batch(output.names(), columns, batch.num_rows()))
    })
}
