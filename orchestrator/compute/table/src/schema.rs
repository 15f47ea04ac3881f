use std::{fmt, sync::Arc};

use foldhash::{HashMap, HashSet};
use millrace_contract::{Failure, nearest};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

/// A table's columns, and what they are for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schema {
    pub fields: Vec<Field>,
    #[serde(default)]
    pub roles: Roles,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub data_type: DataType,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DataType {
    Bool,
    Int,
    F32,
    F64,
    /// Microseconds since 1970, in UTC.
    Timestamp,
    Text,
    /// A list of texts in each row.
    List,
    /// A sparse vector of `width` features in each row. An absent cell is 0.
    Vector {
        width: u32,
        /// What each feature stands for, such as a token.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        names: Option<Arc<[String]>>,
    },
}

/// The columns that are not features.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Roles {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub id: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<String>,
}

impl Schema {
    /// A schema in which every column is a feature.
    pub fn new(fields: Vec<Field>) -> Self {
        Self {
            fields,
            roles: Roles::default(),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.fields.iter().map(|field| field.name.as_str())
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.names().position(|candidate| candidate == name)
    }

    /// The column that a user means by `name`: see [`find_name`].
    pub fn require(&self, name: &str) -> Result<usize, Failure> {
        find_name(name, self.names()).ok_or_else(|| no_such_column(name, self.names()))
    }

    pub fn label(&self) -> Option<usize> {
        self.position(self.roles.label.as_ref()?)
    }

    pub fn weight(&self) -> Option<usize> {
        self.position(self.roles.weight.as_ref()?)
    }

    /// The columns without a role.
    pub fn features(&self) -> Vec<usize> {
        (0..self.fields.len())
            .filter(|&at| self.roles.of(&self.fields[at].name).is_none())
            .collect()
    }

    /// The schema after a transform. An output named as an input takes its place, and the other outputs go
    /// where the first input that disappears was.
    pub fn replaced(&self, inputs: &[String], outputs: &[Field]) -> Result<Self, Failure> {
        let inputs: HashSet<&str> = inputs.iter().map(String::as_str).collect();
        let by_name: HashMap<&str, &Field> =
            outputs.iter().map(|field| (&*field.name, field)).collect();
        let mut added = outputs
            .iter()
            .filter(|field| !inputs.contains(&*field.name))
            .cloned();
        let mut fields = Vec::new();
        for field in &self.fields {
            match (inputs.contains(&*field.name), by_name.get(&*field.name)) {
                (false, _) => fields.push(field.clone()),
                (true, Some(&output)) => fields.push(output.clone()),
                (true, None) => fields.extend(&mut added),
            }
        }
        fields.extend(added);
        let names = fields.iter().map(|field| &*field.name);
        if let Some(name) =
            repeated(names).or_else(|| repeated(outputs.iter().map(|field| &*field.name)))
        {
            return Err(Failure::bad_input(format!(
                "the step would make a second column named `{name}`"
            )));
        }
        Ok(Self {
            fields,
            roles: self.roles.clone(),
        })
    }
}

impl Field {
    pub fn new(name: impl Into<String>, data_type: DataType) -> Self {
        Self {
            name: name.into(),
            data_type,
        }
    }

    /// How many features the column holds.
    pub fn width(&self) -> usize {
        match self.data_type {
            DataType::Vector { width, .. } => width as usize,
            _ => 1,
        }
    }

    /// The name of one of the column's features: its own, or `tags[red]` in a vector.
    pub fn feature_name(&self, slot: usize) -> String {
        match &self.data_type {
            DataType::Vector {
                names: Some(names), ..
            } if slot < names.len() => {
                format!("{}[{}]", self.name, names[slot])
            }
            DataType::Vector { .. } => format!("{}[{slot}]", self.name),
            _ => self.name.clone(),
        }
    }
}

impl DataType {
    pub fn is_numeric(&self) -> bool {
        matches!(self, Self::Bool | Self::Int | Self::F32 | Self::F64)
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bool => "bool",
            Self::Int => "int",
            Self::F32 => "float32",
            Self::F64 => "float",
            Self::Timestamp => "timestamp",
            Self::Text => "string",
            Self::List => "list",
            Self::Vector { width, .. } => return write!(f, "vector of {width}"),
        })
    }
}

impl Roles {
    pub fn of(&self, name: &str) -> Option<&'static str> {
        if self.label.as_deref() == Some(name) {
            Some("label")
        } else if self.weight.as_deref() == Some(name) {
            Some("weight")
        } else {
            self.id.iter().any(|id| id == name).then_some("id")
        }
    }
}

/// The position of `wanted`, or else of the only name that differs from it just in case, spaces or underscores.
pub fn find_name<'a>(wanted: &str, names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
    names.clone().position(|name| name == wanted).or_else(|| {
        let mut alike = names
            .enumerate()
            .filter(|(_, name)| folded_name(name).eq(folded_name(wanted)));
        alike
            .next()
            .filter(|_| alike.next().is_none())
            .map(|(at, _)| at)
    })
}

/// What is left of a name without its case, spaces and underscores.
pub(crate) fn folded_name(name: &str) -> impl Iterator<Item = char> {
    name.nfc()
        .filter(|c| !c.is_whitespace() && *c != '_')
        .flat_map(char::to_lowercase)
}

/// What to try in place of a name that matches no column.
pub fn suggest_column<'a>(wanted: &str, names: impl Iterator<Item = &'a str> + Clone) -> String {
    const LISTED: usize = 12;
    if let Some(name) = nearest(wanted, names.clone()) {
        return format!("did you mean `{name}`?");
    }
    let mut listed: Vec<_> = names
        .clone()
        .take(LISTED)
        .map(|name| format!("`{name}`"))
        .collect();
    if let more @ 1.. = names.count().saturating_sub(LISTED) {
        listed.push(format!("and {more} more"));
    }
    format!("the columns are {}", listed.join(", "))
}

pub(crate) fn no_such_column<'a>(
    wanted: &str,
    names: impl Iterator<Item = &'a str> + Clone,
) -> Failure {
    Failure::bad_input(format!(
        "there is no column `{wanted}`; {}",
        suggest_column(wanted, names)
    ))
}

/// The first name that occurs twice.
pub(crate) fn repeated<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let mut seen = HashSet::default();
    names.find(|name| !seen.insert(*name))
}

/// Whether `name` fits a pattern in which `*` stands for any text. No other character is special.
pub fn matches_pattern(pattern: &str, name: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name
        .strip_prefix(prefix)
        .and_then(|name| name.strip_suffix(suffix));
    let after = |text, piece| str::split_once(text, piece).map(|(_, after)| after);
    inner.is_some_and(|inner| middle.split('*').try_fold(inner, after).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_star_is_special_in_a_pattern() {
        for (pattern, name) in [
            ("num_*", "num_1"),
            ("*", ""),
            ("a*b*c", "a-b-b-c"),
            ("[a].*", "[a].[b]"),
        ] {
            assert!(matches_pattern(pattern, name), "{pattern} {name}");
        }
        for (pattern, name) in [
            ("num_*", "xnum_1"),
            ("ab*ba", "aba"),
            ("a*b*c", "ac"),
            ("a?", "ab"),
        ] {
            assert!(!matches_pattern(pattern, name), "{pattern} {name}");
        }
    }

    #[test]
    fn a_name_may_differ_in_case_or_spaces_when_that_is_unambiguous() {
        let names = ["Unit Price", "x", "X ", "id"];
        assert_eq!(find_name("unit_price", names.into_iter()), Some(0));
        assert_eq!(find_name("x", names.into_iter()), Some(1));
        assert_eq!(find_name("X", names.into_iter()), None);
    }

    #[test]
    fn outputs_take_the_place_of_inputs() {
        let fields = |names: &str| {
            names
                .split(' ')
                .map(|name| Field::new(name, DataType::F32))
                .collect::<Vec<_>>()
        };
        let schema = Schema::new(fields("a b c d"));
        let inputs = ["b".to_owned(), "d".to_owned()];
        assert_eq!(
            schema.replaced(&inputs, &fields("b1 b2 d")).unwrap().fields,
            fields("a b1 b2 c d")
        );
        assert!(
            schema
                .replaced(&inputs, &fields("c"))
                .unwrap_err()
                .message
                .contains("`c`")
        );
    }
}
