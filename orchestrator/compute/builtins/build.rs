//! Compiles the built-in plugins to WebAssembly, for `src/plugin/embedded.rs` to include.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, exit},
};

const TARGET: &str = "wasm32-wasip2";
const PLUGINS: &[&str] = &[
    "count_vectorize",
    "date_parts",
    "hash",
    "impute",
    "noop",
    "one_hot",
    "scale",
    "target_encode",
];

fn main() {
    let package = variable("CARGO_MANIFEST_DIR");
    let workspace = package.ancestors().nth(3);
    let workspace = workspace.expect("this package is three folders deep");
    let sources = PLUGINS.iter().map(|name| format!("plugins/{name}"));
    for source in sources.chain(["sdk/rust".to_owned()]) {
        let source = workspace.join(source);
        println!("cargo::rerun-if-changed={}", source.display());
    }
    require_target(&variable("RUSTC"));

    let out = variable("OUT_DIR");
    let folder = build_folder(&out);
    build(workspace, &folder);
    for name in PLUGINS {
        let built = folder.join(format!("{TARGET}/plugin/millrace_plugin_{name}.wasm"));
        fs::copy(built, out.join(format!("{name}.wasm"))).expect("cargo wrote the plugin");
    }
}

fn variable(name: &str) -> PathBuf {
    let value = env::var_os(name);
    value.unwrap_or_else(|| panic!("cargo sets {name}")).into()
}

/// One for every profile of the host. It cannot be the outer build's, which holds a lock on that.
fn build_folder(out: &Path) -> PathBuf {
    let mut above = out.ancestors();
    let target = above.find(|folder| folder.join(".rustc_info.json").exists());
    target.unwrap_or(out).join("plugins")
}

fn build(workspace: &Path, folder: &Path) {
    let crates = PLUGINS.iter().map(|name| name.replace('_', "-"));
    let status = Command::new(variable("CARGO"))
        .current_dir(workspace)
        .args(["build", "--profile", "plugin", "--target", TARGET])
        .args(crates.map(|name| format!("--package=millrace-plugin-{name}")))
        .env("CARGO_TARGET_DIR", folder)
        .env("CARGO_BUILD_BUILD_DIR", folder)
        .env("CARGO_ENCODED_RUSTFLAGS", flags().join("\x1f"))
        .env("CARGO_INCREMENTAL", "0")
        // Set by clippy, which would then stand in for the compiler.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status();
    if !status.expect("cargo starts").success() {
        fail("the built-in plugins did not compile");
    }
}

fn flags() -> Vec<String> {
    let mut flags = vec!["-Ctarget-feature=+simd128".to_owned()];
    // A plugin is copied into every model that uses it, so it should not tell where it was built.
    if let Ok(home) = env::var("CARGO_HOME") {
        flags.push(format!("--remap-path-prefix={home}=cargo"));
    }
    flags
}

fn require_target(rustc: &Path) {
    let printed = Command::new(rustc)
        .args(["--print", "target-libdir", "--target", TARGET])
        .output();
    let printed = printed.map(|printed| printed.stdout).unwrap_or_default();
    if !Path::new(String::from_utf8_lossy(&printed).trim()).exists() {
        fail(&format!(
            "millrace's plugins need a WebAssembly target: run `rustup target add {TARGET}`"
        ));
    }
}

fn fail(message: &str) -> ! {
    println!("cargo::error={message}");
    exit(1)
}
