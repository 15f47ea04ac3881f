//! `s3://` in `read` and `write`.

use super::{STORE, executor, team};
use crate::support::{Minio, World};

const COPY: &str = "params: {from: null, to: s3://lake/data/out/copy.csv}
steps:
  raw: {uses: read, with: {path: $from}}
  save: {uses: write, in: raw, with: {path: $to}}";

fn lake() -> Minio {
    let minio = Minio::start();
    for (name, content) in [
        ("data/parts/a.csv", "x\n1\n"),
        ("data/parts/day 2/b 50%é.csv", "x\n2\n"),
        ("data/parts/_SUCCESS", "not a table"),
        ("data/parts-old/c.csv", "x\n3\n"),
        ("data-secret/d.csv", "x\n4\n"),
    ] {
        minio.put(&format!("s3://lake/{name}"), content);
    }
    minio
}

#[test]
fn a_local_run_reads_files_folders_and_globs_and_caches_by_their_versions() {
    let minio = lake();
    let world = Minio::known_to(World::new(), minio.port);
    let copy = |from: &str| {
        let run = world.run(COPY, &["-p", &format!("from=s3://lake/{from}")]);
        (
            minio.read("s3://lake/data/out/copy.csv").unwrap(),
            run.step("raw")["cached"] == true,
        )
    };
    assert_eq!(
        copy("data/parts/day 2/b 50%é.csv"),
        ("x\n2\n".to_owned(), false)
    );
    assert_eq!(copy("data*/[cd].csv"), ("x\n4\n".to_owned(), false));
    assert_eq!(copy("data/parts"), ("x\n1\n2\n".to_owned(), false));
    assert_eq!(copy("data/parts"), ("x\n1\n2\n".to_owned(), true));

    let plan = || {
        world
            .millrace(&[
                "plan",
                "pipeline.yaml",
                "-p",
                "from=s3://lake/data/parts",
                "--json",
            ])
            .ok()
            .json()
    };
    assert_eq!(plan()["steps"][0]["action"], "cached");
    minio.put("s3://lake/data/parts/a.csv", "x\n9\n");
    assert_eq!(plan()["steps"][0]["action"], "run");
    assert_eq!(copy("data/parts"), ("x\n9\n2\n".to_owned(), false));
    world
        .try_run(COPY, &["-p", "from=s3://lake/data/none.csv"])
        .exits(1)
        .says("no file matches `s3://lake/data/none.csv`");
}

#[test]
fn a_submitted_run_stays_under_the_allowed_prefixes_and_out_of_the_store() {
    let minio = lake();
    let allow = ["--allow-s3", "s3://lake/data", "--allow-s3", STORE];
    let team = team(minio.port, &allow);
    let _executor = executor(&team, minio.port, &allow);
    let client = World::client_of(&team.server);
    client.write("copy.yaml", COPY);
    let submit = |from: &str, to: &str| {
        let from = format!("from=s3://lake/{from}");
        let to = format!("to=s3://lake/{to}");
        client.millrace(&["submit", "copy.yaml", "--wait", "-p", &from, "-p", &to])
    };
    submit("data/parts/*.csv", "data/copy.csv").ok();
    assert_eq!(minio.read("s3://lake/data/copy.csv").unwrap(), "x\n1\n");

    let outside = "is not under a prefix that --allow-s3 permits";
    submit("data-secret/d.csv", "data/copy.csv")
        .exits(2)
        .says(outside);
    submit("data*/d.csv", "data/copy.csv")
        .exits(2)
        .says(outside);
    submit("data/parts", "data-secret/copy.csv")
        .exits(2)
        .says(outside);
    submit("data/../data-secret/d.csv", "data/copy.csv")
        .exits(2)
        .says("has `.`, `..`");
    submit("data/parts", "millrace/objects/copy.csv")
        .exits(2)
        .says("is inside the artifact store");

    // A swept path is known only to the executor.
    let swept = "steps:
  raw: {uses: read, with: {path: s3://lake/data/parts}}
  other: {uses: read, sweep: {path: [s3://lake/data-secret/d.csv]}}
  save: {uses: write, in: raw, sweep: {path: [s3://lake/data-secret/copy.csv]}}";
    let id = team.api.submit(swept);
    team.api.check_ends(&id, "failed");
    for step in ["other", "save"] {
        let attempts = team.api.attempts(&id, step);
        assert!(attempts[0].to_string().contains(outside), "{}", attempts[0]);
    }
    assert_eq!(minio.read("s3://lake/data-secret").unwrap(), "x\n4\n");
}
