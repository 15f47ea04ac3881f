//! Users' own files and scripts: `read`, `init` and `exec`, and the examples that show them.

use std::process::Command;

use serde_json::json;

use crate::support::{World, customers, python, repository};

const FLIGHTS: &str = "examples/flights/flights.csv.gz";

fn in_repository(path: &str) -> String {
    repository().join(path).display().to_string()
}

#[test]
fn the_flights_example_trains_a_model_that_scores_without_a_database() {
    let world = World::new();
    let run = world
        .millrace(&[
            "run",
            &in_repository("examples/flights/pipeline.yaml"),
            "--json",
        ])
        .ok()
        .run();
    assert!(
        (0.88..0.95).contains(&run.metric("report", "auc")),
        "{}",
        run.json
    );
    world
        .millrace(&["export", "last/train", "--to", "flights.millrace"])
        .ok();

    let elsewhere = World::bare();
    let model = world.path("flights.millrace").display().to_string();
    elsewhere
        .millrace(&[
            "model",
            "score",
            &model,
            &in_repository(FLIGHTS),
            "--to",
            "scores.csv",
        ])
        .ok();
    let scores = elsewhere.read("scores.csv");
    assert_eq!(
        (scores.lines().next(), scores.lines().count()),
        (Some("prediction,probability"), 54_559)
    );
    assert_eq!(elsewhere.postgres_pid(), None);
}

#[test]
fn the_python_example_runs_its_script_once() {
    let world = World::new();
    let pipeline = in_repository("examples/python/pipeline.yaml");
    let python = format!("python={}", python().display());
    let run = || {
        world
            .millrace(&["run", &pipeline, "-p", &python, "--json"])
            .ok()
            .run()
    };
    let first = run();
    assert!(
        first.metric("report", "auc") > 0.85
            && first.metric("derived", "mean_allowed_minutes") > 60.0
    );
    world
        .millrace(&["logs", "last", "derived"])
        .ok()
        .prints("added allowed_minutes to 54558 flights");
    assert_eq!(run().computed(), [""; 0]);
}

#[test]
fn a_submitted_script_finds_its_inputs_on_the_executor() {
    let world = World::new();
    let server = world.server(&["--allow-exec"]);
    let client = World::client_of(&server);
    client.write(
        "tools/count.sh",
        r#"wc -l < words.txt > "$MILLRACE_OUTPUT/output.json""#,
    );
    client.write("words.txt", "a\nb\n");
    client.write("count.yaml", "steps: {count: {uses: exec, with: {command: [sh, tools/count.sh], inputs: [tools/*.sh, words.txt]}}}");
    client.millrace(&["submit", "count.yaml", "--wait"]).ok();
    assert_eq!(client.output("last/count"), json!(2));

    client.write("tools/given.yaml", "params: {script: null}\nsteps: {count: {uses: exec, with: {command: [sh, '${script}'], inputs: [$script]}}}");
    client.write(
        "tools/seven.sh",
        r#"echo 7 > "$MILLRACE_OUTPUT/output.json""#,
    );
    // The server shares this disk, so an absolute path would run too.
    let done = client.millrace(&[
        "submit",
        "tools/given.yaml",
        "-p",
        "script=tools/seven.sh",
        "--wait",
        "--json",
    ]);
    assert_eq!(done.ok().json()["params"]["script"], "./seven.sh");
    assert_eq!(client.output("last/count"), json!(7));
}

#[test]
fn a_command_without_inputs_starts_in_the_data_root_only_with_server_paths() {
    let world = World::new().with_env("CUDA_VISIBLE_DEVICES", "1");
    let server = world.server(&["--allow-exec", "--data-root", "."]);
    let client = World::client_of(&server);
    client.write(
        "p.yaml",
        "steps: {a: {uses: exec, with: {command: [sh, -c, 'echo $CUDA_VISIBLE_DEVICES > gpus']}}}",
    );
    client.millrace(&["submit", "p.yaml", "--wait"]).ok();
    assert!(!world.path("gpus").exists());
    client
        .millrace(&["submit", "p.yaml", "--wait", "--server-paths"])
        .ok();
    assert_eq!(
        world.read("gpus"),
        "1\n",
        "an executor that offers no GPUs passes its own on"
    );
}

#[test]
fn init_writes_a_pipeline_that_runs_as_it_is() {
    let world = World::new();
    let rows = customers(600);
    let (header, rows) = rows.split_once('\n').unwrap();
    let dated: String = rows
        .lines()
        .enumerate()
        .map(|(n, row)| format!("{row},0{}/02/2027\n", n % 9 + 1))
        .collect();
    world.write(
        "my data/[2027] $ales.csv",
        format!("{header},\"since, in $\"\n{dated}"),
    );
    let init = ["init", "my data/[2027] $ales.csv", "--label", "Churned"];
    world.millrace(&init).exits(2).says("dates: day_first");

    let init = [&init[..], &["--with", "dates=day_first"]].concat();
    world.millrace(&init).ok();
    assert!(
        world
            .millrace(&["run", "pipeline.yaml", "--json"])
            .ok()
            .run()
            .metric("report", "auc")
            > 0.6
    );
    world.millrace(&init).exits(2).says("pipeline.yaml exists");
}

#[test]
fn parquet_gives_one_table_however_it_was_written() {
    let world = World::new();
    let script = r#"
import datetime, decimal, os, pandas, polars, pyarrow.feather, pyarrow.parquet as pq
table = pyarrow.table({
    "n": [2**53 + 1, 2, 3],
    "level": ["a", None, "a"],
    "money": [decimal.Decimal("1.10"), None, decimal.Decimal("-20.05")],
    "when": [datetime.datetime(2027, 3, 4, 5, 6, 7, 8), None, datetime.datetime(9999, 12, 30)],
    "tags": [["x", "y"], [], None],
})
for codec in ["none", "snappy", "gzip", "brotli", "lz4", "zstd"]:
    pq.write_table(table, codec, compression=codec, data_page_version="2.0" if codec == "zstd" else "1.0")
pyarrow.feather.write_feather(table, "feather")
categorical = polars.from_arrow(table).cast({"level": polars.Categorical})
categorical.write_parquet("polars")
categorical.write_ipc("polars_ipc", compression="zstd")
categorical.write_ipc_stream("polars_stream", compression="lz4")
frame = table.to_pandas().astype({"level": "category"})
frame.index = [7, 3, 9]
frame.to_parquet("pandas")
os.mkdir("spark")
open("spark/_SUCCESS", "w")
for part, rows in enumerate([table.slice(0, 2), table.slice(2)]):
    pq.write_table(rows, f"spark/part-{part}.snappy.parquet", flavor="spark", store_schema=False,
                   use_deprecated_int96_timestamps=True, store_decimal_as_integer=True, use_compliant_nested_type=False)
"#;
    assert!(
        Command::new(python())
            .args(["-c", script])
            .current_dir(world.path(""))
            .status()
            .unwrap()
            .success()
    );
    let files = [
        "none",
        "snappy",
        "gzip",
        "brotli",
        "lz4",
        "zstd",
        "feather",
        "pandas",
        "polars",
        "polars_ipc",
        "polars_stream",
        "spark",
    ];
    let steps = files.map(|file| format!("  {file}: {{uses: read, with: {{path: ./{file}}}}}\n"));
    let run = world.run(&format!("steps:\n{}", steps.concat()), &[]);
    for file in files {
        assert_eq!(
            run.step(file)["digest"],
            run.step("none")["digest"],
            "{file}"
        );
    }
    world
        .millrace(&["export", "last/spark", "--to", "table.csv"])
        .ok();
    let expected = r#"n,level,money,when,tags
9007199254740993,a,1.1,2027-03-04T05:06:07.000008Z,"[""x"",""y""]"
2,,,,[]
3,a,-20.05,9999-12-30T00:00:00Z,
"#;
    assert_eq!(world.read("table.csv"), expected);
}
