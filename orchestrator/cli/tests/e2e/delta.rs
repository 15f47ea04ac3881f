//! Delta Lake tables, as the `deltalake` package writes them.

use std::{fs, io::ErrorKind, net::TcpListener, path::Path};

use expect_test::expect;
use serde_json::json;

use crate::support::{Azurite, Cloud, Minio, Proxy, Team, World};

const COPY: &str = "params: {from: edited}
steps:
  raw: {uses: read, with: {path: $from}}
  save: {uses: write, in: raw, with: {path: out.jsonl}}";

/// Each of the `tables` is a function in delta.py, with `=FOLDER` unless the folder has its name.
fn write_tables(world: &World, tables: &[&str]) {
    world.write("delta.py", include_str!("delta.py"));
    world.python(&[&["delta.py"], tables].concat());
}

fn sorted(rows: &str) -> Vec<&str> {
    let mut rows = Vec::from_iter(rows.lines());
    rows.sort_unstable();
    rows
}

#[test]
fn a_table_gives_its_live_rows_as_parquet_would() {
    let tables = [
        ("edited", 45),
        ("partitioned", 25),
        ("checkpointed", 60),
        ("with_sidecar", 60),
        ("evolved", 20),
        ("widened", 10),
        ("mapped", 20),
        ("mapped_by_id", 20),
        ("with_vectors", 16_389),
        ("emptied", 0),
    ];
    let world = World::new();
    write_tables(&world, &tables.map(|(name, _)| name));
    let of_delta = world.read_each(&tables.map(|(name, _)| json!({"path": name})));
    let plain = tables.map(|(name, _)| json!({"path": format!("{name}.parquet")}));
    let of_parquet = world.read_each(&plain);
    for (at, (name, rows)) in tables.into_iter().enumerate() {
        let start = of_delta[at].lines().next();
        assert_eq!(of_delta[at].lines().count(), rows, "{name}: {start:?}");
        assert_eq!(sorted(&of_delta[at]), sorted(&of_parquet[at]), "{name}");
    }
    // Appended rows keep their order, on both sides of a checkpoint.
    assert_eq!(of_delta[2], of_parquet[2]);
}

#[test]
fn a_table_is_stored_with_the_same_bytes_as_its_rows_in_parquet() {
    let world = World::new();
    write_tables(&world, &["checkpointed"]);
    let pipeline = "
steps:
  delta: {uses: read, with: {path: checkpointed/, label: paid, id: id, types: {units: float}}}
  plain: {uses: read, with: {path: checkpointed.parquet, label: paid, id: id, types: {units: float}}}
";
    let run = world.run(pipeline, &[]);
    assert!(run.step("delta")["digest"].is_string());
    assert_eq!(run.step("delta")["digest"], run.step("plain")["digest"]);
}

#[test]
fn a_version_is_chosen_and_a_new_commit_misses_the_cache() {
    let world = World::new();
    write_tables(&world, &["edited"]);
    let options = [
        json!({"path": "edited", "version": 0}),
        json!({"path": "edited-0.parquet"}),
        json!({"path": ["edited", "./edited"], "version": 2}),
        json!({"path": "edited-2.parquet"}),
    ];
    let tables = world.read_each(&options);
    assert_eq!(sorted(&tables[0]), sorted(&tables[1]));
    assert_eq!(sorted(&tables[2]), sorted(&tables[3]));
    assert_eq!(tables[2].lines().count(), 60);

    assert!(world.run(COPY, &[]).computed().contains(&"raw"));
    assert!(!world.run(COPY, &[]).computed().contains(&"raw"));
    write_tables(&world, &["appended=edited"]);
    assert!(world.run(COPY, &[]).computed().contains(&"raw"));
    assert_eq!(world.read("out.jsonl").lines().count(), 48);
}

#[test]
fn what_cannot_be_read_exactly_is_refused_by_name() {
    let world = World::new();
    write_tables(&world, &["flawed=f", "checkpointed"]);
    let options = [
        json!({"path": "checkpointed", "version": 6}),
        json!({"path": "checkpointed", "version": 2}),
        json!({"path": "checkpointed.parquet", "version": 0}),
        json!({"path": "checkpointed/*.parquet"}),
        json!({"path": "f"}),
        json!({"path": "f/vacuumed", "version": 0}),
        json!({"path": "f/novel"}),
        json!({"path": "f/cut"}),
        json!({"path": "f/gapped"}),
        json!({"path": "f/headless"}),
    ];
    expect![[r#"
        checkpointed: it has no version 6; its latest is 5
        checkpointed: version 2 has been cleaned out of its log; the earliest that is left is 3
        option `version` is for Delta tables, but `checkpointed.parquet` is not the folder of one
        `checkpointed/*.parquet` takes the files of a table in Delta format, which keeps rows that were deleted or replaced until it is cleaned; to read its live rows, name the folder that `_delta_log` is in
        `f` takes the files of a table in Delta format, which keeps rows that were deleted or replaced until it is cleaned; to read its live rows, name the folder that `_delta_log` is in
        f/vacuumed: its file `a.parquet` is missing; a vacuum removes the files of old versions, so read a later `version`, or restore the file
        f/novel: it needs a feature of Delta Lake that millrace cannot read (Feature 'rowsInSpace' is not supported)
        f/cut/_delta_log/00000000000000000001.json: it is damaged or cut short (Json error: Truncated record whilst reading string)
        f/gapped: its Delta log lacks the commit of version 1
        f/headless: its Delta log has neither its first commit nor a whole checkpoint
    "#]].assert_eq(&world.read_each(&options).concat());
    let replaced = world.read_each(&[json!({"path": "f/replaced"})]).concat();
    assert!(replaced.contains("a.parquet: it has 4 bytes"), "{replaced}");
}

#[test]
fn a_log_leads_to_nothing_outside_its_table() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let world = World::new();
    world.write("port", listener.local_addr().unwrap().port().to_string());
    write_tables(&world, &["straying=s"]);
    let tables = [
        "above", "absolute", "url", "signed", "vector", "sidecar", "encoded",
    ];
    let options = tables.map(|name| json!({"path": format!("s/{name}")}));
    let mut errors = world.read_each(&options);
    let encoded = errors.pop().unwrap();
    assert!(encoded.contains("`../other/a.parquet` is missing"));
    for error in errors {
        assert!(error.contains("not start in the table's folder"), "{error}");
        assert!(!error.contains("hush"), "{error}");
    }
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_write_cannot_change_a_table() {
    let world = World::new();
    write_tables(&world, &["small=t"]);
    world.write("other.csv", "x\n1\n");
    let before = fs::read(world.path("t/a.parquet")).unwrap();
    let copy = |from: &str, to: &str| {
        let steps = json!({
            "raw": {"uses": "read", "with": {"path": from}},
            "save": {"uses": "write", "in": "raw", "with": {"path": to}},
        });
        world.try_run(&json!({"steps": steps}).to_string(), &[])
    };
    for to in ["t/a.parquet", "t/_delta_log/next.jsonl"] {
        copy("t", to).exits(2).says("which step `raw` reads as `t`");
        copy("other.csv", to)
            .exits(1)
            .says("among the files of a Delta table");
    }
    assert_eq!(fs::read(world.path("t/a.parquet")).unwrap(), before);
}

#[test]
fn a_table_is_read_from_uploads_and_from_the_data_root() {
    let team = Team::start(&[]);
    let _far_from_the_data_root = team.executor();
    let client = World::client_of(&team.server);
    for world in [&client, &team.world] {
        write_tables(world, &["partitioned=t"]);
    }
    client.write("copy.yaml", COPY);
    let submit = ["submit", "copy.yaml", "--wait", "--no-cache", "-p"];
    client
        .millrace(&[&submit[..], &["from=t.parquet"]].concat())
        .ok();
    let expected = client.read("out.jsonl");

    client.millrace(&[&submit[..], &["from=t"]].concat()).ok();
    assert_eq!(sorted(&client.read("out.jsonl")), sorted(&expected));
    client
        .millrace(&[&submit[..], &["from=t", "--server-paths"]].concat())
        .ok();
    assert_eq!(sorted(&team.world.read("out.jsonl")), sorted(&expected));
}

fn upload(cloud: &Cloud, file: &Path, url: &str) {
    if file.is_file() {
        return cloud.put(url, fs::read(file).unwrap());
    }
    for entry in fs::read_dir(file).unwrap().flatten() {
        let url = format!("{url}/{}", entry.file_name().display());
        upload(cloud, &entry.path(), &url);
    }
}

#[test]
fn only_the_live_files_are_fetched_from_a_bucket() {
    const SUPERSEDED_BYTES: usize = 2 << 20;
    let minio = Minio::start();
    let proxy = Proxy::to(minio.port);
    let world = Minio::known_to(World::new(), proxy.port);
    write_tables(&world, &["partitioned=t"]);
    world.write("t/superseded.parquet", vec![b'x'; SUPERSEDED_BYTES]);
    upload(&minio, &world.path("t"), "s3://lake/t");
    world.run(COPY, &["-p", "from=t.parquet"]);
    let expected = world.read("out.jsonl");

    let from_the_bucket = ["-p", "from=s3://lake/t/"];
    world.run(COPY, &from_the_bucket);
    assert_eq!(sorted(&world.read("out.jsonl")), sorted(&expected));
    assert!(proxy.reply_bytes() < SUPERSEDED_BYTES);
    let again = world.run(COPY, &from_the_bucket);
    assert!(!again.computed().contains(&"raw"));

    write_tables(&world, &["appended=t"]);
    upload(&minio, &world.path("t"), "s3://lake/t");
    world.run(COPY, &from_the_bucket);
    assert_eq!(world.read("out.jsonl").lines().count(), 28);
}

#[test]
fn a_table_is_read_from_azure() {
    let azurite = Azurite::start();
    let world = azurite.known_to(World::new());
    write_tables(&world, &["with_sidecar=t"]);
    upload(&azurite, &world.path("t"), "az://lake/t");
    let paths = [
        "t.parquet",
        "az://lake/t",
        "abfss://lake@acme.dfs.core.windows.net/t/",
    ];
    let tables = world.read_each(&paths.map(|path| json!({"path": path})));
    assert_eq!(tables[0].lines().count(), 60);
    assert_eq!(tables[1], tables[0]);
    assert_eq!(tables[2], tables[0]);
}

#[test]
fn a_table_is_checked_trained_from_and_scored() {
    let world = World::new();
    write_tables(&world, &["edited"]);
    let pipeline = "
steps:
  raw: {uses: read, with: {path: edited, label: units, id: id, drop: [tags, day, local, instant]}}
  train: {uses: gbdt, in: raw, with: {num_iterations: 5, min_data_in_leaf: 2}}
  again: {uses: read, in: {schema: train}, with: {path: edited, version: 0}}
  scores: {uses: predict, in: {model: train, data: again}}
  save: {uses: write, in: scores, with: {path: predicted.csv}}
";
    world.write("typo.yaml", pipeline.replace("label: units", "label: unit"));
    let check = world.millrace(&["check", "typo.yaml"]);
    check.exits(2).says("did you mean `units`?");

    world.run(pipeline, &[]);
    let export = ["export", "last/train", "--to", "m.millrace"];
    world.millrace(&export).ok();
    let score = |from: &[&str]| {
        let command = ["model", "score", "m.millrace", "--to", "scores.csv"];
        world.millrace(&[&command, from].concat()).ok();
        world.read("scores.csv")
    };
    let latest = score(&["edited"]);
    assert_eq!(latest.lines().count(), 46);
    assert_eq!(sorted(&latest), sorted(&score(&["edited.parquet"])));
    let first = score(&["edited", "--with", "version=0"]);
    assert_eq!(first, score(&["edited-0.parquet"]));
    assert_eq!(world.read("predicted.csv").lines().count(), 51);
}
