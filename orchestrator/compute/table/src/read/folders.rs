//! Columns that are in the names of folders, as `country` is in `country=FR/part-0.parquet`.

use percent_encoding::percent_decode_str;

use super::{InputFile, ReadOptions};
use crate::find_name;

/// What Hive, Spark and Arrow name the folder for null.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// For each file, its folders' keys and values. Null is empty.
pub(super) struct Folders(Vec<Vec<(String, String)>>);

impl Folders {
    pub(super) fn of(files: &[InputFile], options: &ReadOptions) -> Self {
        let is_where_the_table_lies = |folder: &str| {
            let has_it = |path: &String| path.split('/').any(|component| component == folder);
            let is_spelt_out = options.paths.is_empty() || options.paths.iter().any(has_it);
            is_spelt_out && files.iter().all(|file| has_it(&file.name))
        };
        let first_file = files.iter().take(1).flat_map(|file| file.name.split('/'));
        let common: Vec<&str> = first_file
            .filter(|folder| folder.contains('=') && is_where_the_table_lies(folder))
            .collect();
        let columns = |file: &InputFile| {
            let mut columns: Vec<(String, String)> = Vec::new();
            for folder in file.name.rsplit('/').skip(1) {
                let Some((key, value)) = column(folder) else {
                    continue;
                };
                let is_wanted = !common.contains(&folder) || options.asks_for(&key);
                if is_wanted && columns.iter().all(|(inner, _)| *inner != key) {
                    columns.insert(0, (key, value));
                }
            }
            columns
        };
        Self(files.iter().map(columns).collect())
    }

    /// The names and values of the file's columns, except those that it has among its `own`.
    pub(super) fn columns(&self, file: usize, own: &[String]) -> Vec<(&str, &str)> {
        let columns = self.0[file]
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()));
        columns
            .filter(|(key, _)| find_name(key, own.iter().map(String::as_str)).is_none())
            .collect()
    }

    /// The file's `own` names, and then those from its folders.
    pub(super) fn after(&self, file: usize, mut own: Vec<String>) -> Vec<String> {
        let more: Vec<String> = self
            .columns(file, &own)
            .into_iter()
            .map(|(key, _)| key.to_owned())
            .collect();
        own.extend(more);
        own
    }
}

fn column(folder: &str) -> Option<(String, String)> {
    let (key, value) = folder.split_once('=').filter(|(key, _)| !key.is_empty())?;
    let decode = |text| {
        percent_decode_str(text)
            .decode_utf8()
            .map_or_else(|_| text.to_owned(), String::from)
    };
    Some((
        decode(key),
        if value == NULL {
            String::new()
        } else {
            decode(value)
        },
    ))
}
