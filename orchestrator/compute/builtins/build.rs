//! Compiles the built-in plugins to WebAssembly and on to machine code, for
//! `src/plugin/embedded.rs` to include.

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
/// What else decides the result.
const TOOLS: [&str; 2] = ["sdk/rust", "orchestrator/compute/compiler"];

fn main() {
    let package = variable("CARGO_MANIFEST_DIR");
    let workspace = package.ancestors().nth(3);
    let workspace = workspace.expect("this package is three folders deep");
    let sources = PLUGINS.iter().map(|name| format!("plugins/{name}"));
    for source in sources.chain(TOOLS.map(str::to_owned)) {
        let source = workspace.join(source);
        println!("cargo::rerun-if-changed={}", source.display());
    }
    // Code from another version of wasmtime would be passed over.
    let versions = workspace.join("Cargo.lock");
    println!("cargo::rerun-if-changed={}", versions.display());
    require_target(&variable("RUSTC"));

    let out = variable("OUT_DIR");
    let folder = build_folder(&out);
    build(workspace, &folder);
    let mut files = Vec::new();
    for name in PLUGINS {
        let built = folder.join(format!("{TARGET}/plugin/millrace_plugin_{name}.wasm"));
        let file = out.join(format!("{name}.wasm"));
        fs::copy(built, &file).expect("cargo wrote the plugin");
        // Without code, a plugin is compiled when it first runs.
        fs::write(file.with_extension("code"), []).expect("the folder can be written to");
        files.push(file);
    }
    if should_precompile() {
        precompile(workspace, &folder, &files);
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

fn cargo(workspace: &Path, folder: &Path) -> Command {
    let mut cargo = Command::new(variable("CARGO"));
    cargo
        .current_dir(workspace)
        .env("CARGO_TARGET_DIR", folder)
        .env("CARGO_BUILD_BUILD_DIR", folder)
        .env("CARGO_INCREMENTAL", "0")
        // Set by clippy, which would then stand in for the compiler.
        .env_remove("RUSTC_WORKSPACE_WRAPPER");
    cargo
}

fn build(workspace: &Path, folder: &Path) {
    let crates = PLUGINS.iter().map(|name| name.replace('_', "-"));
    let status = cargo(workspace, folder)
        .args(["build", "--profile", "plugin", "--target", TARGET])
        .args(crates.map(|name| format!("--package=millrace-plugin-{name}")))
        .env("CARGO_ENCODED_RUSTFLAGS", flags().join("\x1f"))
        .status();
    if !status.expect("cargo starts").success() {
        fail("the built-in plugins did not compile");
    }
}

/// It takes a second build of Cranelift, which only a release is worth, and which knows only the
/// architecture that it runs on.
fn should_precompile() -> bool {
    let architecture = variable("CARGO_CFG_TARGET_ARCH");
    variable("PROFILE") == Path::new("release")
        && variable("CARGO_CFG_TARGET_OS") == Path::new("linux")
        && architecture == Path::new(env::consts::ARCH)
        && ["x86_64", "aarch64"].contains(&env::consts::ARCH)
}

/// The compiler runs once, so it is built with little optimisation. Its output is the same.
fn precompile(workspace: &Path, folder: &Path, files: &[PathBuf]) {
    let status = cargo(workspace, folder)
        .args(["run", "--package=millrace-compiler", "--target"])
        .arg(variable("HOST"))
        .arg("--")
        .args(files)
        .env("CARGO_ENCODED_RUSTFLAGS", "")
        .status();
    if !status.expect("cargo starts").success() {
        fail("the built-in plugins could not be compiled to machine code");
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
