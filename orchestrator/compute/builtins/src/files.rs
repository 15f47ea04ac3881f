//! What the command line does with tables and models outside a run.

use std::{env, fs, path::Path, sync::Arc};

use millrace_artifacts::{DataRoot, Folder, Footprints, Purpose, replace_file};
use millrace_contract::{Artifact, ArtifactKind, Blobs, Digest, Failure, Options};
use millrace_table::{InputFile, ReadOptions, Table, WriteOptions};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    Builtins, bundle,
    model::{Model, Trainer},
    read::reader_options,
    score::Scoring,
    train,
};

pub enum ModelSource<'a> {
    Stored(&'a Arc<dyn Blobs>, Digest),
    /// A `.millrace` file.
    File(&'a Path),
}

#[derive(Debug)]
pub struct Scored {
    pub rows: u64,
    pub warnings: Vec<String>,
}

/// Writes a table or model in the format that the extension of `to` names, and returns any warnings.
pub fn export(
    blobs: &Arc<dyn Blobs>,
    artifact: &Artifact,
    to: &Path,
) -> Result<Vec<String>, Failure> {
    let extension = to.extension().unwrap_or_default().to_ascii_lowercase();
    match (artifact.kind, extension.to_str()) {
        (ArtifactKind::Table, _) => write_table(&Table::open(blobs, artifact.digest)?, to),
        (ArtifactKind::Model, Some("millrace")) => {
            replace_file(to, |temporary| {
                let mut file =
                    fs::File::create(temporary).map_err(|error| unwritable(to, &error))?;
                bundle::write(&**blobs, artifact.digest, &mut file)
            })?;
            Ok(Vec::new())
        }
        (ArtifactKind::Model, Some("txt")) => export_lightgbm(&**blobs, artifact.digest, to),
        (ArtifactKind::Model, _) => Err(Failure::bad_input(format!(
            "`{}` names no format for a model; end it with .millrace, or with .txt for LightGBM",
            to.display()
        ))),
    }
}

fn export_lightgbm(blobs: &dyn Blobs, model: Digest, to: &Path) -> Result<Vec<String>, Failure> {
    let model = Model::load(blobs, model)?;
    let Trainer::Native { name, state } = &model.trainer else {
        return Err(Failure::bad_input(
            "only a `gbdt` model can be exported for LightGBM",
        ));
    };
    let text = train::export_lightgbm(&model, name, &blobs.get(*state)?)?;
    replace_file(to, |temporary| {
        fs::write(temporary, text).map_err(|error| unwritable(to, &error))
    })?;
    Ok(Vec::new())
}

impl Builtins {
    /// Scores a file, or a folder of parts, as `read` with the model's schema, `predict` and `write` would.
    /// `with` holds options for `read`.
    pub fn score_file(
        &self,
        model: ModelSource<'_>,
        data: &Path,
        with: Options,
        to: &Path,
    ) -> Result<Scored, Failure> {
        WriteOptions::for_name(&to.to_string_lossy())?;
        refuse_to_replace(data, to)?;
        if let ModelSource::File(model) = model {
            refuse_to_replace(model, to)?;
        }
        let (_folder, scratch) = scratch_store()?;
        let (blobs, digest) = match model {
            ModelSource::Stored(blobs, digest) => (blobs, digest),
            ModelSource::File(path) => (&scratch, bundle::open(path, &*scratch)?),
        };
        let model = Model::load(&**blobs, digest)?;
        let options = ReadOptions {
            training: Some((model.input.clone(), model.spellings.clone())),
            only_for_scoring: true,
            ..reader_options(data, with)?
        };
        let reading = millrace_table::read(&scratch, &local_files(data)?, &options, &|_, _| {})?;
        let scoring = Scoring::new(&self.plugins, &**blobs, model)?;
        let scorer = scoring.over(&reading.table)?;
        let written = write_table(&scorer.predictions(&scratch, &|| {})?, to)?;
        Ok(Scored {
            rows: reading.table.rows(),
            warnings: [reading.warnings, scorer.warnings(), written].concat(),
        })
    }
}

/// A table's schema, roles, null counts and first rows, of which there are at most a block.
pub fn preview_table(blobs: &Arc<dyn Blobs>, table: Digest, rows: usize) -> Result<Value, Failure> {
    let table = Table::open(blobs, table)?;
    let schema = table.schema();
    let describe = |(at, field): (usize, &millrace_table::Field)| {
        let role = schema.roles.of(&field.name);
        json!({"name": field.name, "type": field.data_type.to_string(), "role": role, "nulls": table.null_count(at)})
    };
    let first = if table.rows() == 0 {
        Vec::new()
    } else {
        table.read_all(0)?
    };
    let rows = rows.min(first.first().map_or(0, |column| column.len()));
    Ok(json!({
        "rows": table.rows(),
        "split": table.split(),
        "recipe": table.recipe().iter().map(|stage| &stage.name).collect::<Vec<_>>(),
        "columns": schema.fields.iter().enumerate().map(describe).collect::<Value>(),
        "head": (0..rows).map(|row| first.iter().map(|column| column.json(row)).collect::<Value>()).collect::<Value>(),
    }))
}

/// A store that lasts as long as the folder.
pub(crate) fn scratch_store() -> Result<(TempDir, Arc<dyn Blobs>), Failure> {
    let folder =
        tempfile::tempdir().map_err(|error| Failure::io("make a temporary folder", &error))?;
    let store = Arc::new(Folder::open(folder.path())?);
    Ok((folder, store))
}

/// The file, or the files in the folder.
pub(crate) fn local_files(path: &Path) -> Result<Vec<InputFile>, Failure> {
    if !path.is_dir() {
        return Ok(vec![InputFile {
            name: path.display().to_string(),
            path: path.to_owned(),
        }]);
    }
    let files = working_folder()?.files(&path.to_string_lossy())?;
    Ok(files
        .into_iter()
        .map(|(name, path)| InputFile { name, path })
        .collect())
}

fn working_folder() -> Result<DataRoot, Failure> {
    env::current_dir()
        .map(DataRoot::anywhere)
        .map_err(|error| Failure::io("find the working folder", &error))
}

/// Refuses a `to` that is the file `input`, or would be a part of the folder `input`.
fn refuse_to_replace(input: &Path, to: &Path) -> Result<(), Failure> {
    let here = working_folder()?;
    let mut footprints = Footprints::new(Some(&here));
    footprints.add(&input.to_string_lossy(), Purpose::Table, ());
    if footprints.taking(&to.to_string_lossy()).is_empty() {
        return Ok(());
    }
    let (to, input) = (to.display(), input.display());
    Err(Failure::bad_input(format!(
        "`{to}` is read as `{input}`; give --to another path"
    )))
}

fn write_table(table: &Table, to: &Path) -> Result<Vec<String>, Failure> {
    let (options, mut warnings) = (WriteOptions::for_name(&to.to_string_lossy())?, Vec::new());
    replace_file(to, |temporary| {
        warnings = millrace_table::write(table, temporary, options, &|| {})?;
        Ok(())
    })?;
    Ok(warnings)
}

fn unwritable(path: &Path, error: &std::io::Error) -> Failure {
    Failure::io(format_args!("write {}", path.display()), error)
}
