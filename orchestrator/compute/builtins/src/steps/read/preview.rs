//! Checks the options of `read` that name columns against a file's header or a query's columns,
//! before any row is read.

use millrace_contract::{Problem, StepPreview};
use millrace_formats::{InputFile, ReadOptions, column_names, matches_a_column};
use millrace_table::{DataType, Field, Roles, Schema, find_name, matches_pattern};
use millrace_warehouse::Purpose;

use super::options::Options;
use crate::{
    columns, parts,
    shape::{self, Columns, problem},
};

/// The columns that will be read, if the header can be seen.
pub(super) fn columns(
    step: &StepPreview<'_>,
    options: &Options,
    problems: &mut Vec<Problem>,
) -> Option<Columns> {
    let reader = match options.for_reader() {
        Ok(reader) => reader,
        Err(failure) => {
            problems.push(problem(&["delimiter"], failure.message, None));
            return None;
        }
    };
    let mut files = Vec::new();
    for path in options.paths() {
        // An earlier step may yet write the version, so a missing one is left to the run.
        files.extend(parts::headers(path, (step.files)(path), reader.version).ok()?);
    }
    let names = names_in(&files, &reader).or(reader.names.clone())?;
    let mut header = Header { names, problems };

    let model = shape::model(step, "schema");
    let roles = header.roles(options, model.and_then(|model| model.input.as_ref()));
    if model.is_none() {
        header.check_patterns(options, &files[files.len().min(1)..], &reader);
    }
    let fields = (header.names.iter())
        .filter(|name| roles.of(name).is_some() || !header.drops(options, name))
        .map(|name| Field::new(name, DataType::Text))
        .collect();
    Some(Columns {
        schema: Schema { fields, roles },
        expanded: Vec::new(),
    })
}

/// What becomes of each column of a query, unless the options name one that it lacks.
pub(super) fn purposes(
    names: &[String],
    options: &Options,
    reader: &ReadOptions,
) -> Result<Vec<Purpose>, Problem> {
    let mut problems = Vec::new();
    let mut header = Header {
        names: names.to_vec(),
        problems: &mut problems,
    };
    let trained = reader.training.as_ref().map(|(input, _)| input);
    let mut roles = header.roles(options, trained);
    match trained {
        None => header.check_patterns(options, &[], reader),
        Some(input) => {
            let with_roles = input.roles.id.iter().filter_map(|id| header.find(id));
            roles.id.extend(with_roles.map(str::to_owned));
            let weight = input.roles.weight.as_ref().and_then(|it| header.find(it));
            roles.weight = roles.weight.or(weight.map(str::to_owned));
        }
    }
    let purposes = names.iter().map(|name| {
        if roles.is_key(name) {
            Purpose::Ids
        } else if roles.of(name).is_none() && header.drops(options, name) {
            Purpose::Dropped
        } else {
            Purpose::Values
        }
    });
    let purposes = purposes.collect();
    problems.into_iter().next().map_or(Ok(purposes), Err)
}

/// Whatever is wrong with a file is left to the run, which has the whole of it.
fn names_in(files: &[InputFile], reader: &ReadOptions) -> Option<Vec<String>> {
    column_names(files, reader).ok().flatten()
}

struct Header<'a> {
    names: Vec<String>,
    problems: &'a mut Vec<Problem>,
}

impl Header<'_> {
    /// `trained` is the input of the model whose schema the step follows.
    fn roles(&mut self, options: &Options, trained: Option<&Schema>) -> Roles {
        let mut roles = Roles::default();
        if let Some(label) = &options.label {
            roles.label = Some(self.require(vec!["label".to_owned()], label));
        } else if let Some(label) = trained.and_then(|input| self.find(input.roles.label.as_ref()?))
        {
            roles.label = Some(label.to_owned());
        } else if let [label, features, group @ ..] = &self.names[..]
            && features == "features"
            && group == options.group.as_slice()
        {
            // These are the columns of a LIBSVM file.
            roles.label = Some(label.clone());
        }
        if let Some(weight) = &options.weight {
            roles.weight = Some(self.require(vec!["weight".to_owned()], weight));
        }
        if let Some(group) = &options.group {
            roles.group = Some(self.require(vec!["group".to_owned()], group));
        } else if let Some(group) = trained.and_then(|input| input.roles.group.as_ref()) {
            roles.group = self.find(group).map(str::to_owned);
        }
        for (place, id) in options.id.iter().flat_map(|id| id.places("id")) {
            roles.id.push(self.require(place, id));
        }
        roles
    }

    fn check_patterns(&mut self, options: &Options, later: &[InputFile], reader: &ReadOptions) {
        for (place, pattern) in options.drop.iter().flat_map(|drop| drop.places("drop")) {
            // Only some parts may have the column, which is one reason to drop it.
            let mut headers = later.chunks(1).filter_map(|part| names_in(part, reader));
            if !matches_a_column(pattern, &self.names)
                && !headers.any(|names| matches_a_column(pattern, &names))
            {
                self.report(place, pattern);
            }
        }
        for pattern in options.types.keys() {
            if !matches_a_column(pattern, &self.names) {
                self.report(vec!["types".to_owned(), pattern.clone()], pattern);
            }
        }
    }

    fn drops(&self, options: &Options, name: &str) -> bool {
        options.dropped().any(|pattern| match self.find(pattern) {
            Some(exact) => exact == name,
            None => matches_pattern(pattern, name),
        })
    }

    /// A misspelt role still counts as given, so that it is reported once.
    fn require(&mut self, place: Vec<String>, name: &str) -> String {
        if let Some(found) = self.find(name) {
            return found.to_owned();
        }
        self.report(place, name);
        name.to_owned()
    }

    fn find(&self, name: &str) -> Option<&str> {
        Some(&self.names[find_name(name, self.names.iter().map(String::as_str))?])
    }

    fn report(&mut self, option: Vec<String>, pattern: &str) {
        let problem = columns::unmatched(self.names.iter().map(String::as_str), pattern).at(&[]);
        self.problems.push(Problem { option, ..problem });
    }
}
