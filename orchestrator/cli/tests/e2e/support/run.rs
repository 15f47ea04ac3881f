use serde_json::Value;

use super::Done;

/// A run as `--json` printed it.
pub(crate) struct Ran {
    pub json: Value,
}

impl Done {
    #[track_caller]
    pub(crate) fn run(self) -> Ran {
        Ran { json: self.json() }
    }
}

impl Ran {
    pub(crate) fn id(&self) -> &str {
        self.json["id"].as_str().unwrap()
    }

    #[track_caller]
    pub(crate) fn step(&self, name: &str) -> &Value {
        let Some(step) = self.json["steps"].get(name) else {
            panic!("no step `{name}` in {:#}", self.json)
        };
        step
    }

    #[track_caller]
    pub(crate) fn state(&self, step: &str) -> &str {
        self.step(step)["state"].as_str().unwrap()
    }

    #[track_caller]
    pub(crate) fn metric(&self, step: &str, name: &str) -> f64 {
        let Some(value) = self.step(step)["metrics"][name].as_f64() else {
            panic!("no {name} in {:#}", self.step(step))
        };
        value
    }

    /// The steps that succeeded without the cache, in alphabetical order.
    pub(crate) fn computed(&self) -> Vec<&str> {
        let steps = self.json["steps"].as_object().unwrap().iter();
        let ran = steps.filter(|(_, step)| step["state"] == "succeeded" && step["cached"] == false);
        ran.map(|(name, _)| name.as_str()).collect()
    }
}
