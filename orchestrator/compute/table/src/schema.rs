use std::{fmt, sync::Arc};

use arrow_schema::{
    DataType as Arrow, Field as ArrowField, Fields, SchemaBuilder, SchemaRef, TimeUnit,
};
use foldhash::{HashMap, HashSet};
use millrace_contract::Failure;
use serde::{Deserialize, Serialize};

use crate::{find_name, no_such_column, repeated};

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
    /// Rows with one value here are ranked against each other. It may be one of the ids too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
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

    pub fn group(&self) -> Option<usize> {
        self.position(self.roles.group.as_ref()?)
    }

    /// The columns without a role.
    pub fn features(&self) -> Vec<usize> {
        (0..self.fields.len())
            .filter(|&at| self.roles.of(&self.fields[at].name).is_none())
            .collect()
    }

    /// With text as `Utf8`, and without the roles.
    pub fn to_arrow(&self) -> SchemaRef {
        let mut schema = SchemaBuilder::new();
        for Field { name, data_type } in &self.fields {
            schema.push(ArrowField::new(name, data_type.to_arrow(), true));
        }
        Arc::new(schema.finish())
    }

    /// The schema after a transform. An output named as an input takes its place, and the other
    /// outputs go where the first input that disappears was.
    pub fn replaced(&self, inputs: &[String], outputs: &[Field]) -> Result<Self, Failure> {
        let inputs: HashSet<&str> = inputs.iter().map(String::as_str).collect();
        let by_name: HashMap<&str, &Field> =
            outputs.iter().map(|field| (&*field.name, field)).collect();
        let mut added = outputs.iter().filter(|new| !inputs.contains(&*new.name));
        let mut fields = Vec::new();
        for field in &self.fields {
            match (inputs.contains(&*field.name), by_name.get(&*field.name)) {
                (false, _) => fields.push(field),
                (true, Some(&output)) => fields.push(output),
                (true, None) => fields.extend(&mut added),
            }
        }
        fields.extend(added);
        let twice = repeated(fields.iter().map(|field| &*field.name))
            .or_else(|| repeated(outputs.iter().map(|field| &*field.name)));
        if let Some(name) = twice {
            return Err(Failure::bad_input(format!(
                "the step would make a second column named `{name}`"
            )));
        }
        Ok(Self {
            fields: fields.into_iter().cloned().collect(),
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
        let DataType::Vector { names, .. } = &self.data_type else {
            return self.name.clone();
        };
        match names.as_ref().and_then(|names| names.get(slot)) {
            Some(name) => format!("{}[{name}]", self.name),
            None => format!("{}[{slot}]", self.name),
        }
    }
}

impl DataType {
    /// The type of the column's arrays. Text may also come as a dictionary: see [`crate::arrays`].
    pub fn to_arrow(&self) -> Arrow {
        match self {
            Self::Bool => Arrow::Boolean,
            Self::Int => Arrow::Int64,
            Self::F32 => Arrow::Float32,
            Self::F64 => Arrow::Float64,
            Self::Timestamp => Arrow::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Self::Text => Arrow::Utf8,
            Self::List => Arrow::new_list(Arrow::Utf8, true),
            Self::Vector { .. } => Arrow::new_list(Arrow::Struct(vector_entry()), true),
        }
    }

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
        } else if self.id.iter().any(|id| id == name) {
            Some("id")
        } else {
            (self.group.as_deref() == Some(name)).then_some("group")
        }
    }

    /// The group and the ids, each once. They are read as they are written, and predictions pass
    /// them on.
    pub fn keys(&self) -> impl Iterator<Item = &String> + Clone {
        let group = self.group.iter().filter(|name| !self.id.contains(name));
        group.chain(&self.id)
    }

    pub fn is_key(&self, name: &str) -> bool {
        self.keys().any(|key| key == name)
    }
}

/// The fields of one entry in a sparse vector.
pub(crate) fn vector_entry() -> Fields {
    Fields::from(vec![
        ArrowField::new("index", Arrow::UInt32, false),
        ArrowField::new("value", Arrow::Float32, false),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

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
