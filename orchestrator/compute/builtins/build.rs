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
    "metrics",
    "noop",
    "one_hot",
    "scale",
    "target_encode",
];

fn main() {
    let variable = |name: &str| {
        PathBuf::from(env::var_os(name).unwrap_or_else(|| panic!("cargo sets {name}")))
    };
    let (package, out) = (variable("CARGO_MANIFEST_DIR"), variable("OUT_DIR"));
    let workspace = package
        .ancestors()
        .nth(3)
        .expect("this package is three folders deep");
    for source in PLUGINS
        .iter()
        .map(|name| format!("plugins/{name}"))
        .chain(["sdk/rust".to_owned()])
    {
        println!(
            "cargo::rerun-if-changed={}",
            workspace.join(source).display()
        );
    }
    require_target(&variable("RUSTC"));

    // One folder for every profile of the host. It must not be the outer build's, which holds a lock on that.
    let root = out
        .ancestors()
        .find(|folder| folder.join(".rustc_info.json").exists());
    let folder = root.unwrap_or(&out).join("plugins");
    let mut cargo = Command::new(variable("CARGO"));
    cargo
        .current_dir(workspace)
        .args(["build", "--profile", "plugin", "--target", TARGET]);
    for name in PLUGINS {
        cargo.arg(format!(
            "--package=millrace-plugin-{}",
            name.replace('_', "-")
        ));
    }
    cargo
        .env("CARGO_TARGET_DIR", &folder)
        .env("CARGO_BUILD_BUILD_DIR", &folder);
    cargo
        .env("CARGO_ENCODED_RUSTFLAGS", flags().join("\x1f"))
        .env("CARGO_INCREMENTAL", "0");
    // Set by clippy, which would then stand in for the compiler.
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER");
    if !cargo.status().expect("cargo starts").success() {
        fail("the built-in plugins did not compile");
    }

    for name in PLUGINS {
        let built = folder
            .join(TARGET)
            .join("plugin")
            .join(format!("millrace_plugin_{name}.wasm"));
        fs::copy(built, out.join(format!("{name}.wasm"))).expect("cargo wrote the plugin");
    }
}

fn flags() -> Vec<String> {
    // A plugin is copied into every model that uses it, so it should not tell where it was built.
    let home = env::var("CARGO_HOME")
        .ok()
        .map(|home| format!("--remap-path-prefix={home}=cargo"));
    ["-Ctarget-feature=+simd128".to_owned()]
        .into_iter()
        .chain(home)
        .collect()
}

fn require_target(rustc: &Path) {
    let printed = Command::new(rustc)
        .args(["--print", "target-libdir", "--target", TARGET])
        .output();
    if !printed
        .is_ok_and(|printed| Path::new(String::from_utf8_lossy(&printed.stdout).trim()).exists())
    {
        fail(&format!(
            "millrace's plugins need a WebAssembly target: run `rustup target add {TARGET}`"
        ));
    }
}

fn fail(message: &str) -> ! {
    println!("cargo::error={message}");
    exit(1)
}
