//! A step's `if`: CEL over `params` and `steps.NAME.{state, metrics, output}`.
//!
//! Conditions run in the server, so their length, depth and cost are bounded.

mod cost;
mod mentions;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, thread};

use cel::{
    Context, ExecutionError, IdedExpr,
    common::ast::{EntryExpr, Expr, LiteralValue, operators},
    parser::Parser,
};
use millrace_contract::Options;
use serde_json::{Map, Value};

const MAX_BYTES: usize = 2000;
const MAX_DEPTH: u16 = 32;
/// Roughly, in values touched.
const MAX_COST: f64 = 1e7;
const STACK_BYTES: usize = 64 << 20;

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

/// `steps` holds `{state, metrics, output}` for each step that the expression mentions.
pub fn evaluate(
    expression: &str,
    params: &Options,
    steps: &Map<String, Value>,
) -> Result<bool, String> {
    isolated(|| {
        run(
            &parse(expression).map_err(|mistake| mistake.message)?,
            params,
            steps,
        )
    })
}

/// The names of the steps that a sound expression mentions. One that mentions none is tried out.
pub(crate) fn check(expression: &str, params: &Options) -> Result<Vec<String>, Mistake> {
    isolated(|| {
        let tree = parse(expression)?;
        let steps = mentions::steps(&tree, params)?;
        if steps.is_empty() {
            run(&tree, params, &Map::new())?;
        }
        Ok(steps)
    })
}

/// The parser recurses with large frames, and a panic in it must not take the server down.
fn isolated<T: Send, E: From<String> + Send>(
    work: impl FnOnce() -> Result<T, E> + Send,
) -> Result<T, E> {
    thread::scope(|scope| {
        let thread = thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, work);
        let thread =
            thread.map_err(|error| format!("could not evaluate the condition: {error}"))?;
        thread
            .join()
            .unwrap_or_else(|_| Err("the condition could not be evaluated".to_owned().into()))
    })
}

fn parse(expression: &str) -> Result<IdedExpr, Mistake> {
    if expression.len() > MAX_BYTES {
        return Err(format!("the condition is longer than the limit of {MAX_BYTES} bytes").into());
    }
    let parser = Parser::new()
        .max_recursion_depth(MAX_DEPTH)
        .error_recovery_limit(1);
    parser.parse(expression).map_err(|failure| {
        let has_word = |wanted| expression.split_whitespace().any(|word| word == wanted);
        let help = if expression.contains('$') {
            Some("in a condition, a parameter is `params.NAME`")
        } else if has_word("and") || has_word("or") || has_word("not") || has_word("=") {
            Some("the operators are `&&`, `||`, `!` and `==`")
        } else {
            None
        };
        let message = match failure.errors.iter().find(|error| error.pos.1 > 0) {
            Some(error) if error.msg.contains("ecursion") => {
                format!("the condition nests deeper than {MAX_DEPTH} levels")
            }
            Some(error) => format!(
                "the condition is not valid CEL, at character {}",
                error.pos.1
            ),
            None => {
                format!("the condition is not valid CEL, or nests deeper than {MAX_DEPTH} levels")
            }
        };
        Mistake {
            message,
            help: help.map(str::to_owned),
        }
    })
}

fn run(tree: &IdedExpr, params: &Options, steps: &Map<String, Value>) -> Result<bool, String> {
    if cost::estimate(tree, params, steps) > MAX_COST {
        return Err(
            "the condition loops over too much data; work the answer out in a step".to_owned(),
        );
    }
    let mut context = Context::default();
    context.add_variable_from_value("params", map_to_cel(params));
    context.add_variable_from_value("steps", map_to_cel(steps));
    match context.resolve(tree) {
        Ok(cel::Value::Bool(holds)) => Ok(holds),
        Ok(_) => {
            Err("the condition must be true or false; compare the value with something".to_owned())
        }
        Err(ExecutionError::NoSuchKey(key)) => Err(format!(
            "the condition reads `{key}`, which is not there; test for it with `has(...)`"
        )),
        Err(error) => Err(format!(
            "the condition failed: {}",
            error.to_string().chars().take(300).collect::<String>()
        )),
    }
}

fn map_to_cel(map: &Map<String, Value>) -> cel::Value {
    map.iter()
        .map(|(key, value)| (key.clone(), to_cel(value)))
        .collect::<HashMap<_, _>>()
        .into()
}

/// Whole numbers become `int`, like CEL's own literals; serde would make the positive ones `uint`.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => cel::Value::Bool(*value),
        Value::Number(number) => (number.as_i64().map(cel::Value::Int))
            .or_else(|| number.as_u64().map(cel::Value::UInt))
            .unwrap_or_else(|| cel::Value::Float(number.as_f64().unwrap_or(f64::NAN))),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(map) => map_to_cel(map),
    }
}

/// `a.b["c"]` as `[a, b, c]`.
fn path(tree: &IdedExpr) -> Option<Vec<&str>> {
    let (operand, field) = match &tree.expr {
        Expr::Ident(name) => return Some(vec![name]),
        Expr::Select(select) => (&*select.operand, select.field.as_str()),
        Expr::Call(call) if call.func_name == operators::INDEX => match &call.args[..] {
            [
                operand,
                IdedExpr {
                    expr: Expr::Literal(LiteralValue::String(key)),
                    ..
                },
            ] => (operand, key.inner()),
            _ => return None,
        },
        _ => return None,
    };
    let mut path = path(operand)?;
    path.push(field);
    Some(path)
}

fn children(tree: &IdedExpr) -> Vec<&IdedExpr> {
    match &tree.expr {
        Expr::Unspecified | Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) => Vec::new(),
        Expr::Select(select) => vec![&select.operand],
        Expr::Call(call) => call
            .target
            .as_deref()
            .into_iter()
            .chain(&call.args)
            .collect(),
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Comprehension(each) => vec![
            &each.iter_range,
            &each.loop_cond,
            &each.loop_step,
            &each.result,
        ],
        Expr::Map(map) => (map.entries.iter())
            .flat_map(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                EntryExpr::StructField(field) => vec![&field.value],
            })
            .collect(),
    }
}
