//! Which of a file's columns are kept, under what names, types and roles.

use foldhash::{HashMap, HashSet};
use millrace_contract::Failure;

use super::{InputFile, ReadOptions, Remarks};
use crate::{
    DataType, Field, Roles, Schema, find_name, limits, matches_pattern,
    schema::{no_such_column, repeated},
};

pub(super) struct Selection {
    pub columns: Vec<Selected>,
    pub roles: Roles,
    /// The first file's columns that were dropped.
    dropped: HashSet<String>,
    drop_patterns: Vec<String>,
    /// The row numbers and names that pandas or R saved, in any file.
    indexes: Vec<String>,
}

pub(super) struct Selected {
    pub name: String,
    /// From `types` or from training.
    pub data_type: Option<DataType>,
    /// Whether the type is training's.
    pub is_trained: bool,
}

impl Selected {
    /// Whether a column of whole numbers may turn out to have fractions.
    pub(super) fn may_widen(&self) -> bool {
        self.is_trained && self.data_type == Some(DataType::Int)
    }
}

impl Selection {
    /// `names` are the columns of `file`, the first one. `later` gives those of each of the others.
    /// `indexes` are those that the files mark as an index, besides those whose names say so.
    pub(super) fn new(
        file: &InputFile,
        names: &[String],
        later: impl Iterator<Item = Vec<String>> + Clone,
        mut indexes: Vec<String>,
        options: &ReadOptions,
    ) -> Result<Self, Failure> {
        check_names(file, names)?;
        indexes.extend(
            names
                .iter()
                .cloned()
                .chain(later.clone().flatten())
                .filter(|name| names_an_index(name)),
        );
        indexes.sort();
        indexes.dedup();
        indexes.retain(|name| !options.asks_for(name));
        let all = || names.iter().map(String::as_str);
        let matching = |pattern: &str| match find_name(pattern, all()) {
            Some(column) => Ok(vec![column]),
            None => {
                let matched: Vec<usize> = (0..names.len())
                    .filter(|&at| matches_pattern(pattern, &names[at]))
                    .collect();
                // Rows to be scored need not have what training dropped.
                let needed = matched.is_empty() && options.training.is_none();
                if needed {
                    Err(file.refuse(no_such_column(pattern, all())))
                } else {
                    Ok(matched)
                }
            }
        };

        let mut columns: Vec<_> = all()
            .map(|name| Selected {
                name: name.to_owned(),
                data_type: None,
                is_trained: false,
            })
            .collect();
        let mut roles = Roles::default();
        if let Some((training, _)) = &options.training {
            for field in &training.fields {
                let found = find_name(&field.name, all());
                if let Some(at) = found.filter(|&at| {
                    names[at] == field.name || training.position(&names[at]).is_none()
                }) {
                    // Ids are only passed on, so new ones need not be of training's type.
                    let is_trained = !training.roles.id.contains(&field.name);
                    let data_type = is_trained.then(|| field.data_type.clone());
                    columns[at] = Selected {
                        name: field.name.clone(),
                        data_type,
                        is_trained,
                    };
                }
            }
            let present = |name: &&String| columns.iter().any(|column| column.name == **name);
            roles = Roles {
                label: training.roles.label.iter().find(present).cloned(),
                id: training.roles.id.iter().filter(present).cloned().collect(),
                weight: training.roles.weight.iter().find(present).cloned(),
            };
        }

        // The most specific entry goes last, and so wins.
        let mut types: Vec<_> = options.types.iter().collect();
        types.sort_by_key(|(pattern, _)| (find_name(pattern, all()).is_some(), pattern.len()));
        for (pattern, data_type) in types {
            for at in matching(pattern)? {
                columns[at].data_type = Some(data_type.clone());
                columns[at].is_trained = false;
            }
        }

        let named = |name: &String| match find_name(name, all()) {
            Some(at) => Ok(columns[at].name.clone()),
            None => Err(file.refuse(no_such_column(name, all()))),
        };
        roles.label = options
            .label
            .as_ref()
            .map(named)
            .transpose()?
            .or(roles.label);
        roles.weight = options
            .weight
            .as_ref()
            .map(named)
            .transpose()?
            .or(roles.weight);
        if !options.id.is_empty() {
            roles.id = options.id.iter().map(named).collect::<Result<_, _>>()?;
        }
        if let Some(name) = repeated(
            roles
                .label
                .iter()
                .chain(&roles.weight)
                .chain(&roles.id)
                .map(String::as_str),
        ) {
            return Err(Failure::bad_input(format!(
                "column `{name}` is given two roles"
            )));
        }

        let mut dropped = HashSet::default();
        for pattern in &options.drop {
            let matched = match matching(pattern) {
                Err(_) if later.clone().any(|names| matches_a_column(pattern, &names)) => continue,
                matched => matched?,
            };
            for name in matched.into_iter().map(|at| &columns[at].name) {
                match roles.of(name) {
                    None => drop(dropped.insert(name.clone())),
                    Some(_) if pattern.contains('*') => {}
                    Some(role) => {
                        return Err(Failure::bad_input(format!(
                            "column `{name}` is the {role}, so it cannot be dropped"
                        )));
                    }
                }
            }
        }
        columns.retain(|column| !dropped.contains(&column.name) && !indexes.contains(&column.name));
        let mut drop_patterns = options.drop.clone();
        if let Some((training, _)) = options
            .training
            .as_ref()
            .filter(|_| options.only_for_scoring)
        {
            let is_needed = |column: &Selected| !options.model_ignores(&column.name);
            // Where a feature is missing, the other names stay, as one of them may be it misspelt.
            if columns.iter().filter(|column| is_needed(column)).count()
                == training.features().len()
            {
                columns.retain(|column| is_needed(column) || roles.id.contains(&column.name));
                (roles.label, roles.weight) = (None, None);
                drop_patterns.push("*".to_owned());
            }
        }
        if columns.is_empty() {
            return Err(file.refuse("no column is left to read"));
        }
        Ok(Self {
            columns,
            roles,
            dropped,
            drop_patterns,
            indexes,
        })
    }

    pub(super) fn report(&self, remarks: &mut Remarks) {
        for name in &self.indexes {
            remarks.note(format!(
                "left out `{name}`, the index of the rows; name it in `types` to keep it"
            ));
        }
    }

    pub(super) fn is_id(&self, column: usize) -> bool {
        self.roles.id.contains(&self.columns[column].name)
    }

    /// For each selected column, its position among `names`, the columns of any one of the files.
    pub(super) fn positions(
        &self,
        file: &InputFile,
        names: &[String],
    ) -> Result<Vec<usize>, Failure> {
        check_names(file, names)?;
        let exact: HashMap<&str, usize> = names.iter().map(String::as_str).zip(0..).collect();
        let mut used = vec![false; names.len()];
        let position = |Selected { name, .. }: &Selected| {
            let at = exact
                .get(&**name)
                .copied()
                .or_else(|| find_name(name, names.iter().map(String::as_str)));
            at.filter(|&at| !std::mem::replace(&mut used[at], true))
                .ok_or_else(|| {
                    file.refuse(format!(
                    "it lacks the first file's column `{name}`; add that to `drop` to go without it"
                ))
                })
        };
        let positions = self
            .columns
            .iter()
            .map(position)
            .collect::<Result<_, _>>()?;
        let is_dropped = |name: &String| {
            self.indexes.contains(name)
                || find_name(name, self.dropped.iter().map(String::as_str)).is_some()
                || self
                    .drop_patterns
                    .iter()
                    .any(|pattern| matches_a_column(pattern, std::slice::from_ref(name)))
        };
        match names.iter().zip(used).find(|(name, used)| !used && !is_dropped(name)) {
            Some((name, _)) => Err(file.refuse(format!(
                "it has a column `{name}` that the first file lacks; add that to `drop` to go without it"
            ))),
            None => Ok(positions),
        }
    }

    pub(super) fn schema(&self, types: impl IntoIterator<Item = DataType>) -> Schema {
        let fields = self
            .columns
            .iter()
            .zip(types)
            .map(|(column, data_type)| Field::new(&column.name, data_type));
        Schema {
            fields: fields.collect(),
            roles: self.roles.clone(),
        }
    }
}

/// Whether an entry of `drop` or `types` stands for any of `names`.
pub fn matches_a_column(pattern: &str, names: &[String]) -> bool {
    names.iter().any(|name| matches_pattern(pattern, name))
        || find_name(pattern, names.iter().map(String::as_str)).is_some()
}

/// What pandas and R call an index that had no name, when they save it or read it back.
fn names_an_index(name: &str) -> bool {
    let is_read_back = name
        .strip_prefix("Unnamed: 0")
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    is_read_back
        || name.starts_with("__index_level_")
        || ["__null_dask_index__", "...1"].contains(&name)
}

fn check_names(file: &InputFile, names: &[String]) -> Result<(), Failure> {
    check_column_count(file, names.len())?;
    match repeated(names.iter().map(String::as_str)) {
        Some(name) => Err(file.refuse(format!("two columns are named `{name}`"))),
        None => Ok(()),
    }
}

pub(super) fn check_column_count(file: &InputFile, columns: usize) -> Result<(), Failure> {
    if columns > limits::COLUMNS {
        return Err(file.refuse(format!(
            "it has more than {} columns, which is the limit",
            limits::COLUMNS
        )));
    }
    Ok(())
}
