//! Files as pandas and spreadsheets save them give the figures that a clean file would.

use std::process::Command;

use crate::support::{World, python};

/// Runs the script with `frame`, whose `noise` says nothing, and `random`.
fn save_with_pandas(world: &World, script: &str) {
    let start = "import numpy, pandas\nrandom = numpy.random.default_rng(1)\n\
                 frame = pandas.DataFrame({'noise': random.random(1000)})\n";
    let mut command = Command::new(python());
    assert!(
        command
            .args(["-c", &format!("{start}{script}")])
            .current_dir(world.path(""))
            .status()
            .unwrap()
            .success()
    );
}

/// The metric of a model on held-out rows. `parts` is the step, if any, that makes its features.
fn figure(world: &World, path: &str, objective: &str, parts: Option<&str>, metric: &str) -> f64 {
    let step = parts
        .map(|step| format!("features: {step}"))
        .unwrap_or_default();
    let features = if parts.is_some() { "features" } else { "split" };
    let pipeline = format!(
        "
steps:
  raw: {{uses: read, with: {{path: {path}, label: y}}}}
  split: {{uses: split, in: raw, with: {{every: 4}}}}
  {step}
  train: {{uses: gbdt, in: {features}, with: {{objective: {objective}, num_iterations: 40, num_leaves: 4, learning_rate: 0.3}}}}
  report: {{uses: evaluate, in: {{model: train, data: split}}}}"
    );
    world.run(&pipeline, &[]).metric("report", metric)
}

#[test]
fn an_index_is_not_learnt_from_but_categories_and_partitions_are() {
    let world = World::new();
    let script = "
frame['y'] = numpy.arange(1000) >= 500
frame.to_csv('indexed.csv')
frame.set_index(pandas.Index(numpy.arange(1000) ** 2, name='row')).to_parquet('indexed.parquet')
codes = random.integers(0, 12, 1000)
frame['y'] = codes % 2 == 0
frame.assign(shop=pandas.Categorical(codes)).to_parquet('codes.parquet')
frame.assign(country=[['FR', 'DE'][code % 2] for code in codes]).to_parquet('parts', partition_cols=['country'])
";
    save_with_pandas(&world, script);
    for path in ["indexed.csv", "indexed.parquet"] {
        let auc = figure(&world, path, "binary", None, "auc");
        assert!((0.35..0.65).contains(&auc), "{path}: {auc}");
    }
    for path in ["codes.parquet", "parts"] {
        assert_eq!(figure(&world, path, "binary", None, "auc"), 1.0, "{path}");
    }
    world
        .millrace(&["logs", "last", "raw"])
        .ok()
        .prints("string: country");
}

#[test]
fn a_spreadsheets_file_gives_the_clean_files_figures() {
    let world = World::new();
    let script = r#"
price = random.integers(0, 300000, 1000) / 100
sheet = frame.assign(price=[f'${amount:,.2f}' for amount in price], y=(2 * price).round())
sheet.loc[1, 'price'] = '#DIV/0!'
sheet.loc[1000] = ['Total', f'${price.sum():,.2f}', sheet['y'].sum()]
sheet.to_csv('prices.csv', index=False)
days = pandas.Timestamp('2024-01-01') + pandas.to_timedelta(random.integers(0, 700, 1000), 'D')
frame.assign(sold=days.strftime('%-m/%-d/%y'), y=days.weekday >= 5).to_csv('days.csv', index=False)
frame.assign(y=[['None', 'Mild', 'Severe'][int(3 * x)] for x in frame['noise']]).to_csv('pain.csv', index=False)
"#;
    save_with_pandas(&world, script);
    assert!(figure(&world, "prices.csv", "regression", None, "r2") > 0.98);
    let weekday = "{uses: date_parts, in: split, with: {columns: [sold], parts: [weekday]}}";
    assert_eq!(
        figure(&world, "days.csv", "binary", Some(weekday), "auc"),
        1.0
    );

    assert!(figure(&world, "pain.csv", "multiclass", None, "accuracy") > 0.95);
    world
        .millrace(&["export", "last/train", "--to", "pain.millrace"])
        .ok();
    world.write("new.csv", b"noise,town\n0.1,K\xf6ln\n");
    let score = [
        "model",
        "score",
        "pain.millrace",
        "new.csv",
        "--to",
        "scores.csv",
    ];
    world
        .millrace(&score)
        .exits(2)
        .says("line 2: this is not valid UTF-8; set `encoding`");
    world
        .millrace(&[&score[..], &["--with", "encoding=windows-1252"]].concat())
        .ok();
    assert!(
        world
            .read("scores.csv")
            .lines()
            .nth(1)
            .unwrap()
            .starts_with("None,")
    );
}
