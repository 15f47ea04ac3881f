use std::path::{Path, PathBuf};

use anyhow::Result;
use millrace_api::{LineageStep, Model, ModelVersion};
use millrace_builtins::{Code, ImportOptions, ModelSource};
use millrace_client::Client;
use millrace_contract::{MadeFeatures, ModelSummary, Options};
use serde_json::Value;
use tokio::task::spawn_blocking;

use super::serve_model;
use crate::{
    home::Home,
    models::{code_allowed_if, is_model_file},
    output::{self, Format, figures, format, table::Table, text},
    session::{Session, ask},
};

/// List, inspect, promote, import, score with and serve models
#[derive(clap::Args)]
#[command(after_help = "\
REF is NAME for the newest version, NAME@VERSION or NAME@ALIAS.

Examples:
  millrace model show churn@production
  millrace model promote churn 3 production
  millrace model score churn@production customers.csv --to scores.csv
  millrace model score churn.millrace customers.csv --to scores.csv
  millrace model serve churn@production
  millrace model import booster.txt --to churn.millrace")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the models, or one model's versions
    #[command(after_help = "Example:\n  millrace model list churn")]
    List {
        /// A model, to list its versions
        name: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Show a version's metrics, and the run, options and data that it came from
    #[command(after_help = "Example:\n  millrace model show churn@production")]
    Show {
        /// NAME for the newest version, NAME@VERSION or NAME@ALIAS
        #[arg(value_name = "REF")]
        reference: String,
        #[command(flatten)]
        format: Format,
    },
    /// Point an alias at a version
    #[command(after_help = "Example:\n  millrace model promote churn 3 production")]
    Promote {
        /// The model
        name: String,
        /// A number from `millrace model list NAME`
        version: i32,
        /// The alias to make or move
        alias: String,
    },
    /// Point an alias back at the version that it had before
    #[command(after_help = "Example:\n  millrace model rollback churn production")]
    Rollback {
        /// The model
        name: String,
        /// The alias to move
        alias: String,
    },
    /// Score a file of raw rows
    #[command(after_help = "\
Examples:
  millrace model score churn@production customers.csv --to scores.csv
  millrace model score churn.millrace customers.parquet --to scores.parquet
  millrace model score churn@production export.csv --with encoding=windows-1252 --to scores.csv")]
    Score {
        /// A registered model, or a .millrace file, which needs no database
        #[arg(value_name = "REF")]
        reference: String,
        /// The rows, in any format that `read` takes
        file: PathBuf,
        /// An option for reading them, as the `read` step takes it, with lists in JSON
        #[arg(long, value_name = "KEY=VALUE", value_parser = super::init::option)]
        with: Vec<(String, Value)>,
        /// Where the predictions go; the extension chooses the format
        #[arg(long, value_name = "FILE")]
        to: PathBuf,
        /// Load a model that runs code, as one from `estimator` does
        #[arg(long)]
        allow_code: bool,
    },
    Serve(serve_model::Args),
    /// Turn a LightGBM or XGBoost model into a .millrace file
    #[command(after_help = "\
Examples:
  millrace model import booster.txt --to churn.millrace
  millrace model import booster.json --classes stayed,left --to churn.millrace")]
    Import(Import),
}

#[derive(clap::Args)]
struct Import {
    /// What `save_model` wrote: LightGBM's text or XGBoost's JSON
    file: PathBuf,
    /// The .millrace file to write
    #[arg(long, value_name = "FILE")]
    to: PathBuf,
    /// The columns' names, in the model's order [default: those in the file]
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    features: Vec<String>,
    /// The classes, in the model's order [default: 0, 1 and so on]
    #[arg(long, value_name = "CLASS,…", value_delimiter = ',')]
    classes: Vec<String>,
    /// The columns that were pandas categoricals, if LightGBM's file leaves it open
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    categories: Vec<String>,
    /// Take each category as its code, even if the file has its name
    #[arg(long, conflicts_with = "categories")]
    codes: bool,
}

impl Args {
    pub(super) fn serves(&self) -> bool {
        matches!(self.command, Command::Serve(_))
    }
}

pub(super) async fn run(args: Args) -> Result<()> {
    match args.command {
        Command::List { name, format } => list(name, &format).await,
        Command::Show { reference, format } => {
            let (version, summary) = ask(async |client| {
                let version = client.model(&reference).await?;
                // The lineage is worth showing even where the store has lost the model.
                let summary = client.model_summary(version.digest).await.ok();
                Ok((version, summary))
            })
            .await?;
            format.print(&version, |version| describe(version, summary.as_ref()))
        }
        Command::Promote {
            name,
            version,
            alias,
        } => {
            let promoted = ask(async |client| client.promote(&name, version, &alias).await).await?;
            print_alias(&alias, &promoted)
        }
        Command::Rollback { name, alias } => {
            let restored = ask(async |client| client.roll_back(&name, &alias).await).await?;
            print_alias(&alias, &restored)
        }
        Command::Score {
            reference,
            file,
            with,
            to,
            allow_code,
        } => {
            let code = code_allowed_if(allow_code);
            score(reference, file, with.into_iter().collect(), to, code).await
        }
        Command::Serve(args) => serve_model::run(args).await,
        Command::Import(args) => spawn_blocking(|| import(args)).await?,
    }
}

fn import(args: Import) -> Result<()> {
    let options = ImportOptions {
        features: args.features,
        classes: args.classes,
        categories: args.categories,
        codes: args.codes,
    };
    for note in millrace_builtins::import_model(&args.file, &options, &args.to)? {
        output::note_line(note);
    }
    output::note_line(format!("wrote {}", args.to.display()));
    Ok(())
}

async fn list(name: Option<String>, format: &Format) -> Result<()> {
    let Some(name) = name else {
        let heading = ["MODEL", "NEWEST", "ALIASES", "UPDATED"];
        return format.table(&ask(Client::models).await?, heading, model_row);
    };
    let versions = ask(async |client| client.model_versions(&name).await).await?;
    let heading = ["VERSION", "ALIASES", "REGISTERED", "RUN", "METRICS"];
    format.table(&versions, heading, version_row)
}

async fn score(
    reference: String,
    file: PathBuf,
    with: Options,
    to: PathBuf,
    code: Code,
) -> Result<()> {
    let builtins = Home::create()?.builtins();
    let target = to.display().to_string();
    let (model, scored) = if is_model_file(&reference) {
        let path = reference.clone();
        let score = move || {
            builtins.score_file(ModelSource::File(Path::new(&path)), &file, with, &to, code)
        };
        (reference, spawn_blocking(score).await??)
    } else {
        Session::with(async |session| {
            let model = session.client.model(&reference).await?;
            let objects = session.objects()?;
            let scored = objects.with(move |blobs| {
                builtins.score_file(
                    ModelSource::Stored(blobs, model.digest),
                    &file,
                    with,
                    &to,
                    code,
                )
            });
            Ok((format!("{}@{}", model.name, model.version), scored.await?))
        })
        .await?
    };
    output::warn_all(&scored.warnings);
    let rows = format::counted(scored.rows as usize, "row");
    output::note_line(format!("scored {rows} with {model} into {target}"));
    Ok(())
}

fn print_alias(alias: &str, ModelVersion { name, version, .. }: &ModelVersion) -> Result<()> {
    output::print_line(format!("{name}@{alias} is now version {version}"))
}

fn model_row(model: &Model) -> [String; 4] {
    let aliases = model.aliases.iter();
    let aliases = aliases.map(|(alias, version)| format!("{alias}={version}"));
    [
        model.name.clone(),
        model.latest.to_string(),
        Vec::from_iter(aliases).join(" "),
        format::time(model.updated_at),
    ]
}

fn version_row(version: &ModelVersion) -> [String; 5] {
    [
        version.version.to_string(),
        version.aliases.join(" "),
        format::time(version.created_at),
        format::short(version.lineage.run),
        format::measured_metrics(&version.metrics, version.measured.as_deref()),
    ]
}

fn kind(summary: &ModelSummary) -> String {
    let mut kind = summary.description.clone();
    if summary.runs_code {
        kind += ", which runs code when it is loaded";
    }
    kind
}

fn versions(summary: &ModelSummary) -> String {
    let versions = summary
        .versions
        .iter()
        .map(|(name, version)| format!("{name} {version}"));
    Vec::from_iter(versions).join(", ")
}

fn describe(version: &ModelVersion, summary: Option<&ModelSummary>) -> String {
    let lineage = &version.lineage;
    let measured = version.measured.as_deref().map(format::measurement);
    let functions = version.measured.iter().flat_map(|it| &it.functions);
    let facts = [
        ("model", format!("{}@{}", version.name, version.version)),
        ("aliases", version.aliases.join(" ")),
        ("kind", summary.map(kind).unwrap_or_default()),
        ("made with", summary.map(versions).unwrap_or_default()),
        ("digest", version.digest.to_string()),
        ("registered", format::time(version.created_at)),
        (
            "metrics",
            format::with_spread(&version.metrics, version.measured.as_deref()),
        ),
        ("measured", measured.unwrap_or_default()),
        (
            "features",
            Vec::from_iter(functions.map(made_features)).join("; "),
        ),
        ("run", format!("{} of {}", lineage.run, lineage.pipeline)),
        ("params", format::options(&lineage.params)),
    ];
    let mut shown = String::new();
    for (name, value) in facts.iter().filter(|(_, value)| !value.is_empty()) {
        shown += &format!("{name:10}  {}\n", text::line(value));
    }
    let whose = format!("version {}", version.version);
    let taken = version.measured.as_deref();
    let details = taken.and_then(|it| figures::in_detail(&whose, &version.metrics, it));
    let comparison = version.comparison.as_deref().map(figures::side_by_side);
    for section in details.into_iter().chain(comparison) {
        shown += &format!("{section}\n");
    }
    let heading = ["STEP", "USES", "OUTPUT", "OPTIONS"];
    let steps = Table::new(heading, lineage.steps.iter().map(lineage_row));
    format!("{shown}\n{}", steps.render())
}

fn made_features(made: &MadeFeatures) -> String {
    const NAMED: usize = 5;
    let named = &made.columns[..made.columns.len().min(NAMED)];
    let mut shown = format!("`{}`", named.join("`, `"));
    if made.count > named.len() {
        shown += &format!(" and {} more", made.count - named.len());
    }
    let function = &made.function;
    shown += &format!(" from the Python function {function}, which new rows must go through");
    if made.uses_label {
        shown += " (it may use held-out labels)";
    } else if made.saw_label {
        shown += " (it saw the label)";
    }
    shown
}

fn lineage_row(step: &LineageStep) -> [String; 4] {
    let uses = match step.plugin {
        Some(digest) => format!("{} ({})", step.uses, digest.short()),
        None => step.uses.clone(),
    };
    let output = format::or_blank(step.digest.map(|digest| digest.short()));
    [
        step.name.clone(),
        uses,
        output,
        format::options(&step.options),
    ]
}
