//! What a user has settled, so that a draft need not guess it.

use millrace_contract::Options;
use millrace_learn::gbdt::ALIASES;
use millrace_model::Objective;
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Choices {
    /// The pipeline's.
    pub name: String,
    /// Columns to learn from, even if they look like ids or prose.
    pub keep: Vec<String>,
    /// The options of `split`, or none for the usual ones. Without it, all rows are learnt from.
    pub split: Option<Options>,
    /// Options of `auto`, or of `gbdt` under any of their names.
    pub train: Options,
}

impl Choices {
    /// Leaves all but the name open.
    pub(super) fn named(name: String) -> Self {
        Self {
            name,
            keep: Vec::new(),
            split: Some(Options::new()),
            train: Options::new(),
        }
    }

    /// Whether nothing has been asked for that only `gbdt` has. Beside an `effort`, that is left for
    /// `auto` to refuse.
    pub(super) fn suit_auto(&self) -> bool {
        let suits = |(option, value): (&String, &Value)| match option.as_str() {
            "objective" => matches!(value.as_str(), Some("binary" | "multiclass" | "regression")),
            "positive" | "seed" => true,
            _ => false,
        };
        self.train.contains_key("effort") || self.train.iter().all(suits)
    }

    /// The value of an option of `gbdt`, whichever of its names either side uses.
    pub(super) fn for_training(&self, option: &str) -> Option<&Value> {
        let mut entries = ALIASES.iter();
        match entries.find(|(name, aliases)| *name == option || aliases.contains(&option)) {
            Some((name, aliases)) => {
                let mut names = aliases.iter().chain([name]);
                names.find_map(|name| self.train.get(*name))
            }
            None => self.train.get(option),
        }
    }

    pub(super) fn allows_positive(&self) -> bool {
        matches!(self.objective(), None | Some(Objective::Binary))
    }

    /// One that `gbdt` does not know is left for it to refuse.
    pub(super) fn objective(&self) -> Option<Objective> {
        Objective::deserialize(self.for_training("objective")?).ok()
    }
}
