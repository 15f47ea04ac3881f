//! Exports a model for MLflow: a `.millrace` file, which `millrace.mlflow` loads as a `pyfunc`.

use std::{
    fmt::Write as _,
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use millrace_artifacts::replace_file;
use millrace_contract::{Blobs, Digest, Failure};
use millrace_model::{Model, Predictor, file};
use millrace_table::{DataType, Field};
use serde_json::{Value, json};
use zip::{ZipWriter, write::SimpleFileOptions};

const MODEL_FILE: &str = "model.millrace";
const PYTHON: &str = "3.11";

/// From this version on, a signature can take a column of any type.
const MLFLOW: &str = "mlflow>=2.19";

/// pip puts in the variable, and fails without it. On PyPI the bare name is another project's.
const MILLRACE: &str = "millrace @ ${MILLRACE_WHEEL}";

/// Replaces the files of an earlier export, and leaves any others in the folder.
pub(crate) fn write_folder(blobs: &dyn Blobs, model: Digest, to: &Path) -> Result<(), Failure> {
    let descriptions = descriptions(&Model::load(blobs, model)?)?;
    replace_file(&to.join(MODEL_FILE), |temporary| {
        let mut out = File::create(temporary).map_err(|error| unwritable(to, error))?;
        file::write(blobs, model, &mut out)
    })?;
    for (name, text) in descriptions {
        replace_file(&to.join(name), |temporary| {
            fs::write(temporary, text).map_err(|error| unwritable(to, error))
        })?;
    }
    Ok(())
}

/// The same files, at the top of an archive.
pub(crate) fn write_zip(blobs: &dyn Blobs, model: Digest, to: &Path) -> Result<(), Failure> {
    let descriptions = descriptions(&Model::load(blobs, model)?)?;
    replace_file(to, |temporary| {
        let mut zip =
            ZipWriter::new(File::create(temporary).map_err(|error| unwritable(to, error))?);
        let options = SimpleFileOptions::default();
        for (name, text) in descriptions {
            zip.start_file(name, options)
                .map_err(|error| unwritable(to, error))?;
            zip.write_all(text.as_bytes())
                .map_err(|error| unwritable(to, error))?;
        }
        zip.start_file(MODEL_FILE, options.large_file(true))
            .map_err(|error| unwritable(to, error))?;
        file::write(blobs, model, &mut zip)?;
        zip.finish()
            .map(drop)
            .map_err(|error| unwritable(to, error))
    })
}

/// Every file but the model's own, by name.
fn descriptions(model: &Model) -> Result<[(&'static str, String); 4], Failure> {
    model.require_commands(&[])?;
    let mut python = PYTHON;
    let mut requirements = vec![MLFLOW.to_owned(), MILLRACE.to_owned()];
    if let Predictor::Estimator(fitted) = &model.predictor {
        python = &fitted.python;
        let others = fitted
            .packages
            .iter()
            .filter(|(name, _)| *name != "millrace");
        requirements.extend(others.map(|(name, version)| format!("{name}=={version}")));
    } else {
        requirements.push("pandas".to_owned());
    }
    let virtualenv = json!({
        "python": python,
        "build_dependencies": ["pip"],
        "dependencies": ["-r requirements.txt"],
    });
    let conda = json!({
        "name": "millrace-model",
        "channels": ["conda-forge"],
        "dependencies": [format!("python={python}"), "pip", {"pip": requirements}],
    });
    // JSON is YAML too.
    Ok([
        ("requirements.txt", requirements.join("\n") + "\n"),
        ("python_env.yaml", format!("{virtualenv:#}\n")),
        ("conda.yaml", format!("{conda:#}\n")),
        ("MLmodel", format!("{:#}\n", manifest(model, python))),
    ])
}

fn manifest(model: &Model, python: &str) -> Value {
    let ids = model.input.roles.keys();
    let ids = ids.map(|name| json!({"name": name, "type": "any", "required": false}));
    let features = model
        .raw_features()
        .map(|field| column(field, input_type(model, field)));
    let predictions = model.prediction_fields();
    let predictions = predictions
        .iter()
        .map(|field| column(field, output_type(field)));
    json!({
        "flavors": {"python_function": {
            "loader_module": "millrace.mlflow",
            "data": MODEL_FILE,
            "config": {"allow_code": false},
            "env": {"virtualenv": "python_env.yaml", "conda": "conda.yaml"},
            "python_version": python,
        }},
        "signature": {
            "inputs": in_ascii(&ids.clone().chain(features).collect()),
            "outputs": in_ascii(&ids.chain(predictions).collect()),
        },
    })
}

fn column(field: &Field, mlflow_type: &str) -> Value {
    json!({"name": field.name, "type": mlflow_type, "required": true})
}

/// MLflow refuses a frame whose types are not the signature's, such as whole numbers with a null,
/// or text as a categorical. So only plain floats are typed, and the model checks the rest itself.
fn input_type(model: &Model, field: &Field) -> &'static str {
    let spellings = &model.spellings;
    let is_plain = model.imported.is_none()
        && spellings.nulls.is_empty()
        && spellings
            .columns
            .get(&field.name)
            .is_none_or(|it| it.unit.is_none() && !it.thousands && it.decimal_comma != Some(true));
    match field.data_type {
        DataType::F32 | DataType::F64 if is_plain => "double",
        _ => "any",
    }
}

fn output_type(field: &Field) -> &'static str {
    match field.data_type {
        DataType::Bool => "boolean",
        DataType::Int => "long",
        DataType::F32 | DataType::F64 => "double",
        _ => "string",
    }
}

/// MLflow reads its file in the locale's encoding, and YAML bars some characters even in quotes.
fn in_ascii(json: &Value) -> String {
    let mut text = String::new();
    for unit in json.to_string().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ b' '..=b'~') => text.push(byte.into()),
            _ => write!(text, "\\u{unit:04x}").expect("writing to a string cannot fail"),
        }
    }
    text
}

fn unwritable(to: &Path, error: impl Into<io::Error>) -> Failure {
    Failure::io(format_args!("write {}", to.display()), &error.into())
}
