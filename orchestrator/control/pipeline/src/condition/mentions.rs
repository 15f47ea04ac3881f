//! Finds the steps that a condition depends on, and the names in it that mean nothing.

use std::collections::BTreeSet;

use cel::{
    IdedExpr,
    common::ast::{Expr, operators},
};
use millrace_contract::{Options, nearest};

use super::tree::{children, path, text};
use crate::file::suggestion;

const STEP_FIELDS: [&str; 3] = ["state", "metrics", "output"];
const END_STATES: [&str; 5] = ["succeeded", "failed", "rejected", "cancelled", "skipped"];
const TYPES: [&str; 8] = [
    "bool",
    "int",
    "uint",
    "double",
    "string",
    "list",
    "map",
    "null_type",
];
const FUNCTIONS: [&str; 11] = [
    "size",
    "contains",
    "startsWith",
    "endsWith",
    "bool",
    "int",
    "uint",
    "double",
    "string",
    "type",
    "dyn",
];

/// Why a condition is refused before anything runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mistake {
    pub message: String,
    pub help: Option<String>,
}

impl From<String> for Mistake {
    fn from(message: String) -> Self {
        Self {
            message,
            help: None,
        }
    }
}

pub(super) fn steps(tree: &IdedExpr, params: &Options) -> Result<Vec<String>, Mistake> {
    let mut walk = Walk {
        params,
        locals: Vec::new(),
        steps: BTreeSet::new(),
    };
    walk.visit(tree)?;
    Ok(walk.steps.into_iter().map(str::to_owned).collect())
}

struct Walk<'a> {
    params: &'a Options,
    /// The variables of the loops that enclose this point.
    locals: Vec<&'a str>,
    steps: BTreeSet<&'a str>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, tree: &'a IdedExpr) -> Result<(), Mistake> {
        if let Some(path) = path(tree) {
            return self.visit_path(&path);
        }
        let depth = self.locals.len();
        let mut children = children(tree);
        match &tree.expr {
            Expr::Struct(_) => return Err("a condition cannot build a message".to_owned().into()),
            Expr::Call(call) => match &*call.func_name {
                operators::EQUALS | operators::NOT_EQUALS | operators::IN => {
                    check_states(&call.args)?
                }
                name if name.starts_with(char::is_alphabetic) => {
                    require("there is no function", name, FUNCTIONS)?
                }
                // The other operators, whose names are such as `_+_`.
                _ => {}
            },
            Expr::Comprehension(each) => {
                // A loop's variables mean nothing in its range.
                self.visit(children.remove(0))?;
                self.locals.extend([&*each.iter_var, &each.accu_var]);
                self.locals.extend(each.iter_var2.as_deref());
            }
            _ => {}
        }
        for child in children {
            self.visit(child)?;
        }
        self.locals.truncate(depth);
        Ok(())
    }

    fn visit_path(&mut self, path: &[&'a str]) -> Result<(), Mistake> {
        match *path {
            [root, ..] if self.locals.contains(&root) || TYPES.contains(&root) => Ok(()),
            [] | ["params"] => Ok(()),
            ["params", name, ..] => {
                let known = self.params.keys().map(String::as_str);
                require("there is no parameter", name, known)
            }
            ["steps", name, field, ..] => {
                self.steps.insert(name);
                require("a step has no field", field, STEP_FIELDS)
            }
            ["steps", ..] => Err(Mistake {
                message: "a condition must name a step and its `state`, `metrics` or `output`"
                    .to_owned(),
                help: Some(
                    "write `steps.NAME.state`, or `steps[\"NAME\"].state` if the name holds a `-`"
                        .to_owned(),
                ),
            }),
            [root, ..] => Err(Mistake {
                message: format!("a condition sees only `params` and `steps`, not `{root}`"),
                help: if self.params.contains_key(root) {
                    Some(format!("did you mean `params.{root}`?"))
                } else {
                    nearest(root, ["params", "steps"]).map(|it| format!("did you mean `{it}`?"))
                },
            }),
        }
    }
}

/// A comparison with a misspelt state would never hold.
fn check_states(operands: &[IdedExpr]) -> Result<(), Mistake> {
    let mut paths = operands.iter().filter_map(path);
    if !paths.any(|path| matches!(path[..], ["steps", _, "state"])) {
        return Ok(());
    }
    let values = operands.iter().flat_map(|operand| match &operand.expr {
        Expr::List(list) => &list.elements[..],
        _ => std::slice::from_ref(operand),
    });
    for state in values.filter_map(text) {
        require("a step cannot end as", state, END_STATES)?;
    }
    Ok(())
}

fn require<'a>(
    problem: &str,
    name: &str,
    known: impl IntoIterator<Item = &'a str> + Clone,
) -> Result<(), Mistake> {
    if known.clone().into_iter().any(|known| known == name) {
        return Ok(());
    }
    Err(Mistake {
        message: format!("{problem} `{name}`"),
        help: suggestion(name, known),
    })
}
