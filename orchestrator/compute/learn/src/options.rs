//! Option types that both trainers take.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Error;

/// Declares an enum that is written as any of several names, all of which its schema lists.
macro_rules! named_enum {
    ($(#[$attribute:meta])* $name:ident { $($variant:ident = $($text:literal)|+),+ $(,)? }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($variant),+
        }

        impl $name {
            const NAMES: &[&str] = &[$($($text),+),+];

            /// The first of its names.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => [$($text),+][0]),+
                }
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                match String::deserialize(deserializer)?.as_str() {
                    $($($text)|+ => Ok(Self::$variant),)+
                    other => Err(serde::de::Error::unknown_variant(other, Self::NAMES)),
                }
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.name())
            }
        }

        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string", "enum": Self::NAMES})
            }
        }
    };
}
pub(crate) use named_enum;

named_enum! {
    /// An [`Objective`](crate::Objective) as an option names it, before the classes are known.
    ObjectiveName {
        Binary = "binary",
        Multiclass = "multiclass" | "softmax",
        Regression = "regression" | "regression_l2" | "l2" | "mean_squared_error" | "mse"
            | "l2_root" | "root_mean_squared_error" | "rmse",
        Quantile = "quantile",
        Huber = "huber",
        Poisson = "poisson",
        Tweedie = "tweedie",
        Gamma = "gamma",
        Lambdarank = "lambdarank",
    }
}

/// How much each class's rows count.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum ClassWeight {
    /// Every class gets the same total weight.
    Balanced(Balanced),
    /// A factor by class. A class that is not named gets 1.
    ByClass(BTreeMap<String, f64>),
}

named_enum! { Balanced { Balanced = "balanced" } }

/// Collects every option that is out of range, so that all are reported at once.
#[derive(Default)]
pub(crate) struct Problems(pub(crate) Vec<Error>);

impl Problems {
    pub(crate) fn add(&mut self, option: &str, problem: &str) {
        self.0.push(Error::option(option, problem));
    }

    pub(crate) fn require(&mut self, option: &str, holds: bool, problem: &str) {
        if !holds {
            self.add(option, problem);
        }
    }

    pub(crate) fn within(&mut self, option: &str, value: usize, least: usize, most: usize) {
        if !(least..=most).contains(&value) {
            self.add(option, &format!("must be from {least} to {most}"));
        }
    }

    pub(crate) fn positive(&mut self, option: &str, value: f64) {
        self.require(option, value > 0.0, "must be above 0");
    }

    pub(crate) fn not_zero(&mut self, option: &str, value: usize) {
        self.positive(option, value as f64);
    }

    pub(crate) fn not_negative(&mut self, option: &str, value: f64) {
        self.require(option, value >= 0.0, "must not be negative");
    }

    pub(crate) fn fraction(&mut self, option: &str, value: f64) {
        let is_fraction = value > 0.0 && value <= 1.0;
        self.require(option, is_fraction, "must be above 0 and at most 1");
    }

    pub(crate) fn class_weight(&mut self, weight: Option<&ClassWeight>) {
        if let Some(ClassWeight::ByClass(factors)) = weight
            && !factors.values().all(|factor| (0.0..=1e12).contains(factor))
        {
            let problem = "must give each class a factor from 0 to 1e12";
            self.add("class_weight", problem);
        }
    }
}
