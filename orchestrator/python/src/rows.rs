//! One row between Python's values and JSON's, without text in between.

use pyo3::{
    IntoPyObjectExt,
    prelude::*,
    pybacked::PyBackedStr,
    types::{PyBool, PyDict, PyFloat, PyInt, PyString},
};
use serde_json::{Map, Value};

use crate::error::Result;

/// `as_json` is called for any name or value that is not of JSON's plainest types.
pub(crate) fn members(
    row: &Bound<'_, PyDict>,
    as_json: &Bound<'_, PyAny>,
) -> Result<Vec<(PyBackedStr, Value)>> {
    let mut members = Vec::with_capacity(row.len());
    let mut unusual = Vec::new();
    for (name, value) in row {
        match (name.cast_into_exact::<PyString>(), plain(&value)) {
            (Ok(name), Some(value)) => members.push((name.try_into()?, value)),
            (Ok(name), None) => unusual.push((name.into_any(), value)),
            (Err(other), _) => unusual.push((other.into_inner(), value)),
        }
    }
    // Only now, since Python code could change the dict.
    for (name, value) in unusual {
        let json: PyBackedStr = as_json.call1((value,))?.extract()?;
        members.push((name.str()?.try_into()?, serde_json::from_str(&json)?));
    }
    Ok(members)
}

#[inline]
fn plain(value: &Bound<'_, PyAny>) -> Option<Value> {
    if let Ok(float) = value.cast_exact::<PyFloat>() {
        // NaN becomes null.
        let float = float.value();
        (!float.is_infinite()).then(|| float.into())
    } else if value.is_none() {
        Some(Value::Null)
    } else if let Ok(text) = value.cast_exact::<PyString>() {
        text.to_str().ok().map(Value::from)
    } else if value.is_exact_instance_of::<PyInt>() {
        value.extract::<i64>().ok().map(Value::from)
    } else {
        Some(value.cast_exact::<PyBool>().ok()?.is_true().into())
    }
}

pub(crate) fn to_dict<'py>(
    python: Python<'py>,
    members: &Map<String, Value>,
) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(python);
    for (name, value) in members {
        dict.set_item(name, to_python(python, value)?)?;
    }
    Ok(dict)
}

fn to_python<'py>(python: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Null => Ok(python.None().into_bound(python)),
        Value::Bool(truth) => truth.into_bound_py_any(python),
        Value::Number(number) => match number.as_i128() {
            Some(integer) => integer.into_bound_py_any(python),
            None => number.as_f64().into_bound_py_any(python),
        },
        Value::String(text) => text.into_bound_py_any(python),
        Value::Array(items) => {
            let items = items.iter().map(|item| to_python(python, item));
            items
                .collect::<PyResult<Vec<_>>>()?
                .into_bound_py_any(python)
        }
        Value::Object(members) => Ok(to_dict(python, members)?.into_any()),
    }
}
