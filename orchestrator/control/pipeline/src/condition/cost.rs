//! An upper bound on the work of evaluating a condition, since the interpreter cannot be
//! interrupted.

use cel::{
    IdedExpr,
    common::ast::{Expr, LiteralValue},
};
use serde_json::{Map, Value};

use super::tree::{children, path};

/// Copying or comparing this much text costs about as much as one step of the interpreter.
const BYTES_PER_UNIT: f64 = 64.0;

pub(super) fn estimate(
    tree: &IdedExpr,
    params: &Map<String, Value>,
    steps: &Map<String, Value>,
) -> f64 {
    let mut estimator = Estimator {
        params,
        steps,
        locals: Vec::new(),
    };
    estimator.bound(tree).work
}

/// At most this much is true of an expression and its value.
#[derive(Clone, Copy)]
struct Bound {
    /// Covers building the value, and so is also a bound on its size.
    work: f64,
    items: f64,
    largest_item: f64,
}

impl Bound {
    fn opaque(work: f64) -> Self {
        Self {
            work,
            items: work,
            largest_item: work,
        }
    }

    fn of_items(sizes: impl Iterator<Item = f64>) -> Self {
        let mut bound = Self::opaque(1.0);
        bound.items = 0.0;
        for size in sizes {
            bound.work += size;
            bound.items += 1.0;
            bound.largest_item = bound.largest_item.max(size);
        }
        bound
    }

    fn of_map(map: &Map<String, Value>) -> Self {
        let entries = map.iter();
        Self::of_items(entries.map(|(key, value)| text_size(key) + Self::of(value).work))
    }

    fn of(value: &Value) -> Self {
        match value {
            Value::Array(items) => Self::of_items(items.iter().map(|item| Self::of(item).work)),
            Value::Object(map) => Self::of_map(map),
            Value::String(text) => Self::opaque(text_size(text)),
            _ => Self::opaque(1.0),
        }
    }
}

struct Estimator<'a> {
    params: &'a Map<String, Value>,
    steps: &'a Map<String, Value>,
    /// Loop variables, innermost last, each with the size of its largest value.
    locals: Vec<(&'a str, f64)>,
}

impl<'a> Estimator<'a> {
    fn bound(&mut self, tree: &'a IdedExpr) -> Bound {
        if let Some(path) = path(tree) {
            return self.variable(&path);
        }
        match &tree.expr {
            Expr::Literal(LiteralValue::String(text)) => Bound::opaque(text_size(text)),
            Expr::List(list) => {
                Bound::of_items(list.elements.iter().map(|element| self.bound(element).work))
            }
            Expr::Comprehension(each) => {
                let range = self.bound(&each.iter_range);
                let depth = self.locals.len();
                let variables = each.iter_var2.iter().chain([&each.iter_var]);
                self.locals
                    .extend(variables.map(|name| (name.as_str(), range.largest_item)));
                let pass = self.bound(&each.loop_cond).work + self.bound(&each.loop_step).work;
                self.locals.truncate(depth);
                Bound {
                    work: range.work + range.items * pass,
                    items: range.items,
                    largest_item: pass,
                }
            }
            _ => {
                let works = children(tree).into_iter().map(|it| self.bound(it).work);
                Bound::opaque(1.0 + works.sum::<f64>())
            }
        }
    }

    fn variable(&self, path: &[&str]) -> Bound {
        let Some((root, fields)) = path.split_first() else {
            return Bound::opaque(1.0);
        };
        let map = match (self.locals.iter().rfind(|(name, _)| name == root), *root) {
            (Some((_, size)), _) => return Bound::opaque(*size),
            (None, "params") => self.params,
            (None, "steps") => self.steps,
            (None, _) => return Bound::opaque(1.0),
        };
        let Some((first, rest)) = fields.split_first() else {
            return Bound::of_map(map);
        };
        let mut value = map.get(*first);
        for field in rest {
            value = value.and_then(|value| value.get(field));
        }
        value.map_or(Bound::opaque(1.0), Bound::of)
    }
}

fn text_size(text: &str) -> f64 {
    1.0 + text.len() as f64 / BYTES_PER_UNIT
}
