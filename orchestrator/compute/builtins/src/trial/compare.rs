//! What a plugin on trial gave, and whether two of its runs agree.

use millrace_contract::Failure;
use serde_json::Value;

const TOLERANCE: f64 = 1e-9;

/// A column, or a metric as a column of one cell.
pub(super) struct Series {
    pub name: String,
    pub cells: Vec<Value>,
    pub is_single_precision: bool,
}

impl Series {
    pub(super) fn new(name: String, cells: Vec<Value>) -> Self {
        Self {
            name,
            cells,
            is_single_precision: false,
        }
    }
}

pub(super) fn compare(expected: &[Series], found: &[Series]) -> Result<(), Failure> {
    let [expected_names, found_names] =
        [expected, found].map(|all| Vec::from_iter(all.iter().map(|series| &series.name)));
    if expected_names != found_names {
        return Err(Failure::bad_input(format!(
            "it gave {found_names:?} in place of {expected_names:?}"
        )));
    }
    for (expected, found) in expected.iter().zip(found) {
        // Two results within the tolerance may round to neighbouring `f32`s.
        let tolerance = if expected.is_single_precision {
            f32::EPSILON.into()
        } else {
            TOLERANCE
        };
        for (row, (right, given)) in (1..).zip(expected.cells.iter().zip(&found.cells)) {
            if !is_close(right, given, tolerance) {
                let mut place = format!("`{}`", expected.name);
                if expected.cells.len() > 1 {
                    place += &format!(" in row {row}");
                }
                let problem = format!("{place} is {given} in place of {right}");
                return Err(Failure::bad_input(problem));
            }
        }
    }
    Ok(())
}

fn is_close(a: &Value, b: &Value, tolerance: f64) -> bool {
    if let (Value::Object(a), Value::Object(b)) = (a, b) {
        let mut pairs = a.values().zip(b.values());
        return a.keys().eq(b.keys()) && pairs.all(|(a, b)| is_close(a, b, tolerance));
    }
    match (a.as_f64(), b.as_f64()) {
        (Some(x), Some(y)) if a.is_f64() && b.is_f64() => {
            (x - y).abs() <= tolerance * x.abs().max(y.abs()).max(1.0)
        }
        _ => a == b,
    }
}
