//! The leave that a model needs if loading it runs code.

use millrace_contract::Failure;

use crate::model::Model;

/// Whether to load a model that runs code outside the sandbox. Such a model can do whatever this
/// process can, so allow it only at the word of the user or the operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// Any model is loaded.
    Allowed,
    /// Only those that run none are.
    Refused {
        /// Ends the refusal, and says how to give leave.
        remedy: &'static str,
    },
}

impl Code {
    /// For a program that has no way to give leave.
    pub const REFUSED: Self = Self::Refused {
        remedy: "this program does not load such models",
    };

    /// From a flag, which the `remedy` names.
    pub fn allowed_if(is_allowed: bool, remedy: &'static str) -> Self {
        if is_allowed {
            Self::Allowed
        } else {
            Self::Refused { remedy }
        }
    }

    /// Refuses a model that runs code, unless that is allowed.
    pub fn admit(self, model: &Model) -> Result<(), Failure> {
        match self {
            Self::Refused { remedy } if model.runs_code() => Err(Failure::bad_input(format!(
                "this model runs Python code when it is loaded; {remedy}"
            ))),
            Self::Refused { .. } | Self::Allowed => Ok(()),
        }
    }
}
