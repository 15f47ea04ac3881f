//! Tables and models as files on this machine, outside a run.

use std::{env, fs, io, path::Path, sync::Arc};

use millrace_artifacts::{DataRoot, Folder, Footprints, Purpose, replace_file};
use millrace_contract::{Artifact, ArtifactKind, Blobs, Digest, Failure, ModelSummary};
use millrace_formats::{InputFile, ReadOptions, Reading, WriteOptions};
use millrace_model::{MemoryStore, Model, import};
use millrace_table::{Table, arrays};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{lightgbm, mlflow, parts};

/// Writes a table or model in the format that the extension of `to` names. Returns any warnings.
pub fn export(
    blobs: &Arc<dyn Blobs>,
    artifact: &Artifact,
    to: &Path,
) -> Result<Vec<String>, Failure> {
    let unwritable = |error: io::Error| Failure::io(format_args!("write {}", to.display()), &error);
    let extension = to.extension().unwrap_or_default().to_ascii_lowercase();
    let mut warnings = Vec::new();
    match (artifact.kind, extension.to_str()) {
        (ArtifactKind::Table, _) => {
            let table = Table::open(blobs, artifact.digest)?;
            let options = WriteOptions::for_name(&to.to_string_lossy())?;
            replace_file(to, |temporary| {
                warnings = millrace_formats::write(&table, temporary, options, &|| {})?;
                Ok(())
            })?;
        }
        (ArtifactKind::Model, Some("millrace")) => replace_file(to, |temporary| {
            let mut file = fs::File::create(temporary).map_err(unwritable)?;
            millrace_model::file::write(&**blobs, artifact.digest, &mut file)
        })?,
        (ArtifactKind::Model, Some("txt")) => {
            let text = lightgbm::to_text(&Model::load(&**blobs, artifact.digest)?, &**blobs)?;
            replace_file(to, |file| fs::write(file, text).map_err(unwritable))?;
        }
        (ArtifactKind::Model, Some("mlflow")) => {
            mlflow::write_folder(&**blobs, artifact.digest, to)?
        }
        (ArtifactKind::Model, Some("zip")) => mlflow::write_zip(&**blobs, artifact.digest, to)?,
        (ArtifactKind::Model, _) => {
            let to = to.display();
            return Err(Failure::bad_input(format!(
                "`{to}` names no format for a model; end it with .millrace, with .txt for \
                 LightGBM, or with .mlflow or .zip for MLflow"
            )));
        }
    }
    Ok(warnings)
}

/// Saves LightGBM's text or XGBoost's JSON as a `.millrace` file. Returns what was found in it.
pub fn import_model(
    from: &Path,
    options: &import::Options,
    to: &Path,
) -> Result<Vec<String>, Failure> {
    if to
        .extension()
        .is_none_or(|extension| extension != "millrace")
    {
        let to = to.display();
        return Err(Failure::bad_input(format!(
            "`{to}` must end with .millrace"
        )));
    }
    refuse_to_replace(from, to)?;
    let store: Arc<dyn Blobs> = Arc::new(MemoryStore::default());
    let imported = import::open(&from.to_string_lossy(), from, options, &*store)?;
    export(&store, &imported.model.save(&*store)?, to)?;
    Ok(imported.notes)
}

/// Runs none of the model's code.
pub fn describe_model(blobs: &dyn Blobs, model: Digest) -> Result<ModelSummary, Failure> {
    Ok(Model::load(blobs, model)?.describe())
}

/// A table's schema, roles, null counts and first rows, of which there are at most a block.
pub fn preview_table(blobs: &Arc<dyn Blobs>, table: Digest, rows: usize) -> Result<Value, Failure> {
    let table = Table::open(blobs, table)?;
    let mut columns = Vec::new();
    for (column, field) in table.schema().fields.iter().enumerate() {
        columns.push(json!({
            "name": field.name,
            "type": field.data_type.to_string(),
            "role": table.schema().roles.of(&field.name),
            "nulls": table.null_count(column),
        }));
    }
    let head = first_rows(&table, rows)?;
    let mut preview = json!({
        "rows": table.rows(),
        "split": table.split(),
        "recipe": table.recipe().iter().map(|stage| &stage.name).collect::<Vec<_>>(),
        "columns": columns,
        "head": head,
    });
    if let Some(folds) = table.fold_count() {
        preview["folds"] = folds.into();
    }
    Ok(preview)
}

/// Reads a column at a time, since one block of a very wide table takes gigabytes.
fn first_rows(table: &Table, rows: usize) -> Result<Vec<Vec<Value>>, Failure> {
    if table.rows() == 0 {
        return Ok(Vec::new());
    }
    let mut head = vec![Vec::new(); rows.min(table.block_rows(0))];
    for column in 0..table.schema().fields.len() {
        let cells = table.read_column(0, column)?;
        for (row, values) in head.iter_mut().enumerate() {
            values.push(arrays::json(&cells, row));
        }
    }
    Ok(head)
}

/// Reads a file, or a folder of parts, into a store that lasts as long as the folder returned.
pub(crate) fn read_alone(
    data: &Path,
    options: &ReadOptions,
) -> Result<(TempDir, Reading), Failure> {
    let folder = TempDir::new().map_err(|error| Failure::io("make a temporary folder", &error))?;
    let store: Arc<dyn Blobs> = Arc::new(Folder::open(folder.path())?);
    let files = local_files(data, options.version)?;
    let reading = millrace_formats::read(&store, &files, options, &|_, _| {})?;
    Ok((folder, reading))
}

/// The file, the files in the folder, or those of a `version` of the Delta table there.
pub(crate) fn local_files(path: &Path, version: Option<u64>) -> Result<Vec<InputFile>, Failure> {
    let name = path.to_string_lossy();
    let found = if path.is_dir() {
        working_folder()?.files(&name)?
    } else {
        vec![(name.to_string(), path.to_owned())]
    };
    parts::at_hand(&name, found, version)
}

/// Refuses a `to` that is the file `input`, or would be a part of the folder `input`.
pub(crate) fn refuse_to_replace(input: &Path, to: &Path) -> Result<(), Failure> {
    let input = input.to_string_lossy();
    let to = to.to_string_lossy();
    let here = working_folder()?;
    let mut footprints = Footprints::new(Some(&here));
    footprints.add(&input, Purpose::Table, ());
    if footprints.taking(&to).is_empty() {
        return Ok(());
    }
    Err(Failure::bad_input(format!(
        "`{to}` is read as `{input}`; give --to another path"
    )))
}

fn working_folder() -> Result<DataRoot, Failure> {
    let here =
        env::current_dir().map_err(|error| Failure::io("find the working folder", &error))?;
    Ok(DataRoot::anywhere(here))
}
