//! The label, ids, weight and group of a table that a query or a function has made.

use millrace_contract::Problem;
use millrace_table::{Roles, Schema, find_name};

use crate::{columns, shape::problem};

/// A step's options of these names.
pub(crate) struct GivenRoles<'a> {
    pub label: Option<&'a String>,
    pub id: Option<&'a [String]>,
    pub weight: Option<&'a String>,
    pub group: Option<&'a String>,
}

impl GivenRoles<'_> {
    /// Those that are not given come from the `inputs`, if the `result` has their columns.
    pub(crate) fn settle<'a>(
        &self,
        result: &Schema,
        inputs: impl Iterator<Item = &'a Schema> + Clone,
    ) -> Result<Roles, Problem> {
        let old = inputs.map(|input| &input.roles);
        let labels = kept(result, old.clone().flat_map(|roles| &roles.label));
        let weights = kept(result, old.clone().flat_map(|roles| &roles.weight));
        let mut roles = Roles {
            label: choose(result, "label", self.label, labels)?,
            weight: choose(result, "weight", self.weight, weights)?,
            ..Roles::default()
        };
        if roles.label.is_some() && roles.label == roles.weight {
            let message = "one column cannot be both the label and the weight";
            return Err(problem(&["weight"], message, None));
        }
        let mut groups = kept(result, old.clone().flat_map(|roles| &roles.group));
        groups.retain(|name| roles.of(name).is_none());
        let group = choose(result, "group", self.group, groups)?;
        if let Some(name) = &group {
            require_free(&roles, "group", name)?;
        }
        if let Some(given) = self.id {
            for name in given {
                let name = require(result, "id", name)?;
                require_free(&roles, "id", &name)?;
                roles.id.push(name);
            }
        } else {
            let mut ids = kept(result, old.flat_map(|roles| &roles.id));
            ids.retain(|name| roles.of(name).is_none());
            roles.id = ids;
        }
        // It comes last, since it may be an id too.
        Ok(Roles { group, ..roles })
    }
}

fn require_free(roles: &Roles, option: &str, name: &str) -> Result<(), Problem> {
    let Some(role) = roles.of(name) else {
        return Ok(());
    };
    let message = format!("column `{name}` is already the result's {role}");
    Err(problem(&[option], message, None))
}

/// Those of the names that the result has, each once, and as it spells them.
fn kept<'a>(result: &Schema, names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut found = Vec::new();
    for column in names.filter_map(|name| find_name(name, result.names())) {
        let name = &result.fields[column].name;
        if !found.contains(name) {
            found.push(name.clone());
        }
    }
    found
}

fn choose(
    result: &Schema,
    role: &str,
    given: Option<&String>,
    mut inherited: Vec<String>,
) -> Result<Option<String>, Problem> {
    match (given, &inherited[..]) {
        (Some(name), _) => require(result, role, name).map(Some),
        (None, [first, second, ..]) => {
            let message = format!("both `{first}` and `{second}` are an input's {role}");
            let help = format!("choose one with `{role}`");
            Err(problem(&[role], message, Some(&help)))
        }
        (None, _) => Ok(inherited.pop()),
    }
}

fn require(result: &Schema, option: &str, name: &str) -> Result<String, Problem> {
    match find_name(name, result.names()) {
        Some(column) => Ok(result.fields[column].name.clone()),
        None => Err(columns::unmatched(result.names(), name).at(&[option])),
    }
}
