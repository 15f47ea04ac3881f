//! Finds the steps that a condition depends on, and the names in it that mean nothing.

use std::collections::BTreeSet;

use cel::{
    IdedExpr,
    common::ast::{Expr, LiteralValue, operators},
};
use millrace_contract::Options;

use super::{Mistake, children, path};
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
        match &tree.expr {
            Expr::Struct(_) => return Err("a condition cannot build a message".to_owned().into()),
            // Operators have names such as `_+_` and `@in`.
            Expr::Call(call) if call.func_name.starts_with(char::is_alphabetic) => {
                require("there is no function", &call.func_name, FUNCTIONS)?;
            }
            Expr::Call(call)
                if [operators::EQUALS, operators::NOT_EQUALS, operators::IN]
                    .contains(&&*call.func_name) =>
            {
                check_states(&call.args)?;
            }
            Expr::Comprehension(each) => {
                self.visit(&each.iter_range)?;
                self.locals.extend(
                    [&*each.iter_var, &each.accu_var]
                        .into_iter()
                        .chain(each.iter_var2.as_deref()),
                );
                children(tree)
                    .into_iter()
                    .skip(1)
                    .try_for_each(|child| self.visit(child))?;
                self.locals.truncate(depth);
                return Ok(());
            }
            _ => {}
        }
        children(tree)
            .into_iter()
            .try_for_each(|child| self.visit(child))
    }

    fn visit_path(&mut self, path: &[&'a str]) -> Result<(), Mistake> {
        match *path {
            [root, ..] if self.locals.contains(&root) || TYPES.contains(&root) => Ok(()),
            [] | ["params"] => Ok(()),
            ["params", name, ..] => require(
                "there is no parameter",
                name,
                self.params.keys().map(String::as_str),
            ),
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
                help: match self.params.contains_key(root) {
                    true => Some(format!("did you mean `params.{root}`?")),
                    false => {
                        suggestion(root, ["params", "steps"]).filter(|help| help.ends_with('?'))
                    }
                },
            }),
        }
    }
}

/// A comparison with a misspelt state would never hold.
fn check_states(operands: &[IdedExpr]) -> Result<(), Mistake> {
    if !operands
        .iter()
        .any(|operand| matches!(path(operand).as_deref(), Some(["steps", _, "state"])))
    {
        return Ok(());
    }
    let values = operands.iter().flat_map(|operand| match &operand.expr {
        Expr::List(list) => &list.elements[..],
        _ => std::slice::from_ref(operand),
    });
    for value in values {
        if let Expr::Literal(LiteralValue::String(state)) = &value.expr {
            require("a step cannot end as", state.inner(), END_STATES)?;
        }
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
