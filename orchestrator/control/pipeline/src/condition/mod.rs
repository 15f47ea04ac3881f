//! A step's `if`: CEL over `params` and `steps.NAME.{state, metrics, output}`.
//!
//! Conditions run in the server, and CEL's interpreter cannot be interrupted. So their length,
//! depth and cost are bounded beforehand.

mod cost;
mod mentions;
#[cfg(test)]
mod tests;
mod tree;

use std::{collections::HashMap, thread};

use cel::{Context, ExecutionError, IdedExpr, parser::Parser};
use millrace_contract::Options;
use serde_json::{Map, Value};

pub(crate) use self::mentions::Mistake;

const MAX_BYTES: usize = 2000;
const MAX_DEPTH: u16 = 32;
/// Roughly, in values touched.
const MAX_COST: f64 = 1e7;
const STACK_BYTES: usize = 64 << 20;

/// `steps` holds `{state, metrics, output}` for each step that the expression mentions.
pub fn evaluate(
    expression: &str,
    params: &Options,
    steps: &Map<String, Value>,
) -> Result<bool, String> {
    isolated(|| {
        let tree = parse(expression).map_err(|mistake| mistake.message)?;
        run(&tree, params, steps)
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
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        match builder.spawn_scoped(scope, work).map(|it| it.join()) {
            Ok(Ok(result)) => result,
            Ok(Err(_panic)) => Err("the condition could not be evaluated".to_owned().into()),
            Err(error) => Err(format!("could not evaluate the condition: {error}").into()),
        }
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
        let mut words = expression.split_whitespace();
        let help = if expression.contains('$') {
            Some("in a condition, a parameter is `params.NAME`")
        } else if words.any(|word| matches!(word, "and" | "or" | "not" | "=")) {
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
        let help = help.map(str::to_owned);
        Mistake { message, help }
    })
}

fn run(tree: &IdedExpr, params: &Options, steps: &Map<String, Value>) -> Result<bool, String> {
    if cost::estimate(tree, params, steps) > MAX_COST {
        let message = "the condition loops over too much data; work the answer out in a step";
        return Err(message.to_owned());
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
    let entries = map.iter().map(|(key, value)| (key.clone(), to_cel(value)));
    entries.collect::<HashMap<_, _>>().into()
}

/// Whole numbers become `int`, like CEL's own literals; serde would make the positive ones `uint`.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => cel::Value::Bool(*value),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(int), _) => cel::Value::Int(int),
            (None, Some(uint)) => cel::Value::UInt(uint),
            (None, None) => cel::Value::Float(number.as_f64().unwrap_or(f64::NAN)),
        },
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(map) => map_to_cel(map),
    }
}
