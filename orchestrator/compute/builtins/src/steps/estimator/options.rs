use millrace_contract::{Problem, split_function};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{shape::problem, step::options_schema};

/// Starts an option that is one of `params`, which is how a sweep names it.
const PARAM: &str = "params.";

#[derive(Deserialize, JsonSchema)]
pub(super) struct Options {
    /// An installed class, such as `catboost.CatBoostClassifier`, or your own, as `models.py:Name`.
    /// A function that returns an estimator will do too.
    pub class: String,
    /// Its keyword arguments. A sweep names one as `params.NAME`.
    #[serde(default)]
    params: Map<String, Value>,
    /// For every `random_state` that `params` leave unset, and for Python's and NumPy's generators.
    #[serde(default)]
    pub seed: u32,
    /// The class whose probability a binary model gives. By default, the one that sorts last.
    pub positive: Option<Value>,
    /// Packages to install for it, as pip names them. They are installed where it scores too.
    #[serde(default)]
    pub requirements: Vec<String>,
    #[serde(flatten)]
    #[schemars(skip)]
    single_params: Map<String, Value>,
}

impl Options {
    pub(super) fn schema() -> Value {
        let mut schema = options_schema::<Self>();
        schema["patternProperties"] = json!({r"^params\..": {}});
        schema["additionalProperties"] = false.into();
        schema
    }

    pub(super) fn all_params(&self) -> Map<String, Value> {
        let mut params = self.params.clone();
        for (option, value) in &self.single_params {
            if let Some(name) = option.strip_prefix(PARAM) {
                params.insert(name.to_owned(), value.clone());
            }
        }
        params
    }

    pub(super) fn problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        if !names_a_class(&self.class) {
            let message = format!("`{}` does not name a class", self.class);
            let help = "write it as `package.Name`, or as `file.py:Name` for your own";
            problems.push(problem(&["class"], message, Some(help)));
        }
        for (index, requirement) in self.requirements.iter().enumerate() {
            let is_file = requirement.contains('/') || requirement.ends_with(".whl");
            if is_file && !requirement.contains("://") {
                let message =
                    format!("`{requirement}` is a file, which the model cannot take along");
                let help = "name it by a URL, or install it wherever the model trains and scores";
                problems.push(problem(
                    &["requirements", &index.to_string()],
                    message,
                    Some(help),
                ));
            }
        }
        problems
    }
}

fn names_a_class(text: &str) -> bool {
    let is_word =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || c == '_');
    split_function(text).is_some() || text.contains('.') && text.split('.').all(is_word)
}
