use serde_json::Value;

use crate::support::World;

#[test]
fn doctor_gives_a_remedy_for_each_fault() {
    let verdicts = |findings: Value| -> Vec<String> {
        let describe = |finding: &Value| {
            format!(
                "{} {}",
                finding["check"].as_str().unwrap(),
                finding["verdict"].as_str().unwrap()
            )
        };
        findings.as_array().unwrap().iter().map(describe).collect()
    };
    let healthy = verdicts(World::new().millrace(&["doctor", "--json"]).ok().json());
    for check in [
        "postgres ok",
        "store ok",
        "rust plugins ok",
        "python plugins ok",
        "telemetry ok",
    ] {
        assert!(
            healthy.iter().any(|verdict| verdict == check),
            "{healthy:?}"
        );
    }

    let bare = World::bare()
        .with_env("PATH", "")
        .with_env("MILLRACE_POSTGRES_BIN", "nowhere")
        .with_env("MILLRACE_SIMD", "portable");
    let done = bare
        .millrace(&["doctor"])
        .exits(1)
        .prints("failed   postgres")
        .prints("install");
    done.prints("https://rustup.rs")
        .prints("python3-venv")
        .prints("unset MILLRACE_SIMD");

    let world = World::bare();
    let in_a_file = world.write("file", "").join("store");
    world
        .with_env("MILLRACE_STORE", in_a_file)
        .millrace(&["doctor"])
        .exits(1)
        .prints("failed   store")
        .prints("MILLRACE_STORE");
}
