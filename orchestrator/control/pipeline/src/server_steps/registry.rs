//! How models are named in the registry.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::Deserialize;

const MAX_NAME_LENGTH: usize = 100;

/// Stands for the newest version, so no alias may take the name.
const LATEST: &str = "latest";

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Register {
    /// The model's name in the registry.
    pub name: String,
    /// An alias, such as `production`, to point at this version.
    pub alias: Option<String>,
}

/// A way to name a registered model's version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModelRef {
    pub name: String,
    pub selector: Selector,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selector {
    Latest,
    Version(i32),
    Alias(String),
}

impl Selector {
    pub fn check_alias(alias: &str) -> Result<(), String> {
        check_name("an alias", alias)?;
        if alias == LATEST || alias.starts_with(|c: char| c.is_ascii_digit()) {
            let message = format!("`{alias}` cannot be an alias, since it would read as a version");
            return Err(message);
        }
        Ok(())
    }
}

impl FromStr for ModelRef {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, selector) = text.split_once('@').unwrap_or((text, LATEST));
        check_name("a model's name", name)?;
        let selector = match selector.parse() {
            Ok(version) => Selector::Version(version),
            Err(_) if selector == LATEST => Selector::Latest,
            Err(_) => {
                Selector::check_alias(selector)?;
                Selector::Alias(selector.to_owned())
            }
        };
        let name = name.to_owned();
        Ok(Self { name, selector })
    }
}

impl fmt::Display for ModelRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.selector {
            Selector::Latest => write!(f, "{}@{LATEST}", self.name),
            Selector::Version(version) => write!(f, "{}@{version}", self.name),
            Selector::Alias(alias) => write!(f, "{}@{alias}", self.name),
        }
    }
}

/// Checks a name that will stand in URLs and references. `what` begins the message.
pub fn check_name(what: &str, name: &str) -> Result<(), String> {
    let allowed = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.');
    if name.starts_with(char::is_alphanumeric)
        && name.len() <= MAX_NAME_LENGTH
        && name.chars().all(allowed)
    {
        return Ok(());
    }
    Err(format!(
        "{what} is 1 to {MAX_NAME_LENGTH} letters, digits, `-`, `_` and `.`, starting with a \
         letter or digit"
    ))
}
