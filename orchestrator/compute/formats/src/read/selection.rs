//! Which of a file's columns are kept, under what names, types and roles.

use foldhash::{HashMap, HashSet};
use millrace_contract::Failure;
use millrace_table::{
    DataType, Field, Roles, Schema, find_name, limits, matches_pattern, no_such_column, repeated,
};

use super::{InputFile, ReadOptions, Remarks};
use crate::Misfit;

pub(crate) struct Selection {
    pub columns: Vec<Selected>,
    pub roles: Roles,
    /// The first file's columns that were dropped.
    dropped: HashSet<String>,
    drop_patterns: Vec<String>,
    /// The row numbers and names that pandas or R saved, in any file.
    indexes: Vec<String>,
}

pub(crate) struct Selected {
    pub name: String,
    /// From `types` or from training.
    pub data_type: Option<DataType>,
    /// Whether the type is training's.
    pub is_trained: bool,
}

impl Selected {
    /// Whether a column of whole numbers may turn out to have fractions.
    pub(crate) fn may_widen(&self) -> bool {
        self.is_trained && self.data_type == Some(DataType::Int)
    }

    /// What to say of one of the column's cells.
    pub(crate) fn describe(&self, misfit: &Misfit) -> String {
        if self.is_trained {
            format!("in column `{}`, {}", self.name, misfit.in_scoring())
        } else {
            format!("in column `{}`, {misfit}", self.name)
        }
    }
}

/// The columns of the first file, among which the options name theirs.
struct Header<'a> {
    file: &'a InputFile,
    names: &'a [String],
    options: &'a ReadOptions,
}

impl Header<'_> {
    fn find(&self, name: &str) -> Option<usize> {
        find_name(name, strs(self.names))
    }

    fn lacks(&self, name: &str) -> Failure {
        self.file.refuse(no_such_column(name, strs(self.names)))
    }

    /// The columns that an entry of `drop` or `types` stands for.
    fn matching(&self, pattern: &str) -> Result<Vec<usize>, Failure> {
        if let Some(column) = self.find(pattern) {
            return Ok(vec![column]);
        }
        let all = 0..self.names.len();
        let matched = Vec::from_iter(all.filter(|&at| matches_pattern(pattern, &self.names[at])));
        // Rows to be scored need not have what training dropped.
        if matched.is_empty() && self.options.training.is_none() {
            return Err(self.lacks(pattern));
        }
        Ok(matched)
    }
}

impl Selection {
    /// `names` are the columns of `file`, the first one. `later` gives those of each of the others.
    /// `indexes` are those that the files mark as an index, besides those whose names say so.
    pub(crate) fn new(
        file: &InputFile,
        names: &[String],
        later: impl Iterator<Item = Vec<String>> + Clone,
        mut indexes: Vec<String>,
        options: &ReadOptions,
    ) -> Result<Self, Failure> {
        check_names(file, names)?;
        let every_name = names.iter().cloned().chain(later.clone().flatten());
        indexes.extend(every_name.filter(|name| names_an_index(name)));
        indexes.sort();
        indexes.dedup();
        indexes.retain(|name| !options.asks_for(name));
        let columns = names.iter().map(|name| Selected {
            name: name.clone(),
            data_type: None,
            is_trained: false,
        });
        let mut selection = Self {
            columns: columns.collect(),
            roles: Roles::default(),
            dropped: HashSet::default(),
            drop_patterns: options.drop.clone(),
            indexes,
        };
        let header = Header {
            file,
            names,
            options,
        };
        if let Some((training, _)) = &options.training {
            selection.follow_training(&header, training);
        }
        selection.give_types(&header)?;
        selection.give_roles(&header)?;
        selection.drop_columns(&header, later)?;
        selection.keep_only_what_is_scored(options);
        if selection.columns.is_empty() {
            return Err(file.refuse("no column is left to read"));
        }
        Ok(selection)
    }

    /// Gives the columns that a model knows its names, types and roles.
    fn follow_training(&mut self, header: &Header<'_>, training: &Schema) {
        let Header { names, .. } = header;
        for field in &training.fields {
            if let Some(at) = header.find(&field.name)
                && (names[at] == field.name || training.position(&names[at]).is_none())
            {
                // Keys are only passed on, so new ones need not be of training's type.
                let is_trained = !training.roles.is_key(&field.name);
                self.columns[at] = Selected {
                    name: field.name.clone(),
                    data_type: is_trained.then(|| field.data_type.clone()),
                    is_trained,
                };
            }
        }
        let present = |name: &&String| self.columns.iter().any(|column| column.name == **name);
        self.roles = Roles {
            label: training.roles.label.iter().find(present).cloned(),
            id: training.roles.id.iter().filter(present).cloned().collect(),
            weight: training.roles.weight.iter().find(present).cloned(),
            group: training.roles.group.iter().find(present).cloned(),
        };
    }

    fn give_types(&mut self, header: &Header<'_>) -> Result<(), Failure> {
        // The most specific entry goes last, and so wins.
        let mut types: Vec<_> = header.options.types.iter().collect();
        types.sort_by_key(|(pattern, _)| (header.find(pattern).is_some(), pattern.len()));
        for (pattern, data_type) in types {
            for at in header.matching(pattern)? {
                self.columns[at].data_type = Some(data_type.clone());
                self.columns[at].is_trained = false;
            }
        }
        Ok(())
    }

    fn give_roles(&mut self, header: &Header<'_>) -> Result<(), Failure> {
        let own_name = |name: &String| match header.find(name) {
            Some(at) => Ok(self.columns[at].name.clone()),
            None => Err(header.lacks(name)),
        };
        let Header { options, .. } = header;
        let roles = &mut self.roles;
        if let Some(label) = &options.label {
            roles.label = Some(own_name(label)?);
        }
        if let Some(weight) = &options.weight {
            roles.weight = Some(own_name(weight)?);
        }
        if let Some(group) = &options.group {
            roles.group = Some(own_name(group)?);
        }
        if !options.id.is_empty() {
            roles.id = options.id.iter().map(own_name).collect::<Result<_, _>>()?;
        }
        let with_roles = roles.label.iter().chain(&roles.weight).chain(roles.keys());
        if let Some(name) = repeated(with_roles.map(String::as_str)) {
            let problem = format!("column `{name}` is given two roles");
            return Err(Failure::bad_input(problem));
        }
        Ok(())
    }

    fn drop_columns(
        &mut self,
        header: &Header<'_>,
        later: impl Iterator<Item = Vec<String>> + Clone,
    ) -> Result<(), Failure> {
        for pattern in &header.options.drop {
            let matched = match header.matching(pattern) {
                Err(_) if later.clone().any(|names| matches_a_column(pattern, &names)) => continue,
                matched => matched?,
            };
            for name in matched.into_iter().map(|at| &self.columns[at].name) {
                match self.roles.of(name) {
                    None => _ = self.dropped.insert(name.clone()),
                    Some(_) if pattern.contains('*') => {}
                    Some(role) => {
                        return Err(Failure::bad_input(format!(
                            "column `{name}` is the {role}, so it cannot be dropped"
                        )));
                    }
                }
            }
        }
        self.columns.retain(|Selected { name, .. }| {
            !self.dropped.contains(name) && !self.indexes.contains(name)
        });
        Ok(())
    }

    fn keep_only_what_is_scored(&mut self, options: &ReadOptions) {
        let is_needed = |column: &&Selected| !options.model_ignores(&column.name);
        // Where a feature is missing, the other names stay, as one of them may be it misspelt.
        if options.only_for_scoring
            && let Some((training, _)) = &options.training
            && self.columns.iter().filter(is_needed).count() == training.features().len()
        {
            let roles = &self.roles;
            self.columns
                .retain(|column| is_needed(&column) || roles.is_key(&column.name));
            self.roles.label = None;
            self.roles.weight = None;
            self.drop_patterns.push("*".to_owned());
        }
    }

    pub(crate) fn report(&self, remarks: &mut Remarks) {
        for name in &self.indexes {
            remarks.note(format!(
                "left out `{name}`, the index of the rows; name it in `types` to keep it"
            ));
        }
    }

    /// A group is read as an id is.
    pub(crate) fn is_id(&self, column: usize) -> bool {
        self.roles.is_key(&self.columns[column].name)
    }

    /// For each selected column, its position among `names`, the columns of any one of the files.
    pub(crate) fn positions(
        &self,
        file: &InputFile,
        names: &[String],
    ) -> Result<Vec<usize>, Failure> {
        check_names(file, names)?;
        let exact: HashMap<&str, usize> = strs(names).zip(0..).collect();
        let fix = "add that to `drop` to go without it";
        let mut used = vec![false; names.len()];
        let mut positions = Vec::new();
        for Selected { name, .. } in &self.columns {
            let found = exact.get(&**name).copied();
            let found = found.or_else(|| find_name(name, strs(names)));
            let Some(at) = found.filter(|&at| !used[at]) else {
                return Err(
                    file.refuse(format!("it lacks the first file's column `{name}`; {fix}"))
                );
            };
            used[at] = true;
            positions.push(at);
        }
        for (name, is_used) in names.iter().zip(used) {
            if !is_used && !self.is_dropped(name) {
                let problem = format!("it has a column `{name}` that the first file lacks; {fix}");
                return Err(file.refuse(problem));
            }
        }
        Ok(positions)
    }

    fn is_dropped(&self, name: &String) -> bool {
        let mut patterns = self.drop_patterns.iter();
        self.indexes.contains(name)
            || find_name(name, self.dropped.iter().map(String::as_str)).is_some()
            || patterns.any(|pattern| matches_a_column(pattern, std::slice::from_ref(name)))
    }

    pub(crate) fn schema(&self, types: impl IntoIterator<Item = DataType>) -> Schema {
        let fields = std::iter::zip(&self.columns, types)
            .map(|(column, data_type)| Field::new(&column.name, data_type));
        Schema {
            fields: fields.collect(),
            roles: self.roles.clone(),
        }
    }
}

fn strs(names: &[String]) -> impl Iterator<Item = &str> + Clone {
    names.iter().map(String::as_str)
}

/// Whether an entry of `drop` or `types` stands for any of `names`.
pub fn matches_a_column(pattern: &str, names: &[String]) -> bool {
    names.iter().any(|name| matches_pattern(pattern, name))
        || find_name(pattern, strs(names)).is_some()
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
    match repeated(strs(names)) {
        Some(name) => Err(file.refuse(format!("two columns are named `{name}`"))),
        None => Ok(()),
    }
}

pub(crate) fn check_column_count(file: &InputFile, columns: usize) -> Result<(), Failure> {
    if columns > limits::COLUMNS {
        let limit = limits::COLUMNS;
        return Err(file.refuse(format!(
            "it has more than {limit} columns, which is the limit"
        )));
    }
    Ok(())
}
