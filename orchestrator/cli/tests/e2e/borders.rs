//! The borders between crates that keep builds short and the engine's rules pure.

use std::{
    collections::{BTreeMap, BTreeSet},
    process::Command,
};

use serde_json::Value;

use crate::support::{Process, repository};

/// Each workspace crate's direct dependencies, without those of its tests and build script.
struct Workspace(BTreeMap<String, Vec<String>>);

impl Workspace {
    fn load() -> Self {
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(["metadata", "--format-version=1", "--no-deps", "--offline"])
            .current_dir(repository());
        let metadata = Process::spawn(&mut cargo).wait().ok().json();
        let name = |item: &Value| item["name"].as_str().unwrap().to_owned();
        let entry = |package: &Value| {
            let dependencies = package["dependencies"].as_array().unwrap().iter();
            (
                name(package),
                dependencies
                    .filter(|dependency| dependency["kind"].is_null())
                    .map(name)
                    .collect(),
            )
        };
        Self(
            metadata["packages"]
                .as_array()
                .unwrap()
                .iter()
                .map(entry)
                .collect(),
        )
    }

    /// What a crate names, itself or through other crates of the workspace.
    fn reach(&self, name: &str) -> BTreeSet<&str> {
        let direct = self.0[name].iter().map(String::as_str);
        let through = direct
            .clone()
            .filter(|name| self.0.contains_key(*name))
            .flat_map(|name| self.reach(name));
        direct.chain(through).collect()
    }

    #[track_caller]
    fn forbid(&self, crates: &[&str], prefixes: &[&str]) {
        for name in crates {
            let is_forbidden =
                |reached: &&str| prefixes.iter().any(|prefix| reached.starts_with(prefix));
            let crossed: Vec<_> = self
                .reach(&format!("millrace-{name}"))
                .into_iter()
                .filter(is_forbidden)
                .collect();
            assert!(
                crossed.is_empty(),
                "millrace-{name} must not depend on {crossed:?}"
            );
        }
    }
}

#[test]
fn crates_keep_to_their_side_of_each_border() {
    let workspace = Workspace::load();
    let engine = [
        "core",
        "db",
        "artifacts",
        "api",
        "server",
        "executor",
        "worker",
        "local",
        "gang",
        "kubernetes",
    ];
    let work = [
        "millrace-table",
        "millrace-learn",
        "millrace-sandbox",
        "millrace-steps",
        "wasmtime",
        "arrow",
        "parquet",
    ];
    workspace.forbid(&engine, &work);
    workspace.forbid(&["step"], &["millrace-", "tokio", "wasmtime", "arrow"]);

    let engine = [
        "core",
        "db",
        "api",
        "server",
        "executor",
        "worker",
        "local",
        "gang",
        "kubernetes",
    ]
    .map(|name| format!("millrace-{name}"));
    workspace.forbid(
        &["table", "learn", "sandbox", "steps"],
        &engine.each_ref().map(String::as_str),
    );
    workspace.forbid(&["core"], &["tokio", "sqlx", "reqwest", "rand"]);
    workspace.forbid(&["executor", "worker", "api"], &["sqlx", "millrace-db"]);
    workspace.forbid(
        &["gang"],
        &[
            "millrace-core",
            "millrace-api",
            "millrace-db",
            "millrace-worker",
        ],
    );
    workspace.forbid(&["kubernetes"], &["sqlx", "millrace-db", "millrace-server"]);
    workspace.forbid(
        &["core", "db", "api", "server", "executor", "worker"],
        &["kube", "k8s"],
    );
    workspace.forbid(&["fuzzing"], &["wasmtime", "tokio", "sqlx"]);
    workspace.forbid(&["learn"], &["millrace-table", "arrow", "tokio"]);
    workspace.forbid(&["sdk"], &["millrace-"]);
}

#[test]
fn built_in_plugins_use_nothing_of_millrace_but_the_sdk() {
    let workspace = Workspace::load();
    let folders = std::fs::read_dir(repository().join("plugins"))
        .unwrap()
        .flatten();
    let names = folders.map(|folder| {
        format!(
            "millrace-plugin-{}",
            folder.file_name().to_string_lossy().replace('_', "-")
        )
    });
    let plugins: Vec<_> = names.filter_map(|name| workspace.0.get(&name)).collect();
    assert!(plugins.len() >= 5, "found only {} plugins", plugins.len());
    for needs in plugins {
        assert!(
            needs
                .iter()
                .all(|name| name == "millrace-sdk" || !workspace.0.contains_key(name)),
            "{needs:?}"
        );
    }
}
