//! The steps that the server does itself, inside the turn that records them, and so exactly once.
//!
//! A new one is a file that implements [`Decide`], and a line in [`ServerStep::NAMED`].

mod gate;
mod load_model;
mod pick_best;
mod register;
mod registry;
mod step;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub use self::{
    load_model::LoadModel,
    registry::{ModelRef, Register, Selector, check_name},
    step::{Candidate, Decide, Decision, Given, Role, ServerStep},
};

impl ServerStep {
    /// The ones that a pipeline can name in `uses`.
    pub const NAMED: [Self; 4] = [
        Self::new::<gate::Gate>("gate", Role::Judges),
        Self::new::<LoadModel>("load_model", Role::Loads),
        Self::new::<pick_best::PickBest>("pick_best", Role::Chooses),
        Self::new::<Register>("register", Role::Publishes),
    ];

    /// Added before a gate that has a `baseline`.
    pub const LOAD_BASELINE: Self = Self::new::<LoadModel>("load_baseline", Role::LoadsBaseline);
}

impl Serialize for ServerStep {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

impl<'de> Deserialize<'de> for ServerStep {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let mut steps = Self::NAMED.into_iter().chain([Self::LOAD_BASELINE]);
        let found = steps.find(|step| step.name == name);
        found.ok_or_else(|| de::Error::custom(format!("the server has no step `{name}`")))
    }
}
