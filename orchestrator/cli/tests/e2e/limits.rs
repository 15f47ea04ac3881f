//! Files past the limits in docs/reference/limits.md are refused by name, in far less memory
//! than they ask for.

use std::{fs::File, os::unix::process::CommandExt, process::Command};

use rustix::process::{Resource, Rlimit, setrlimit};

use crate::support::{Done, Process, World, python};

const MEMORY_CAP: u64 = 256 << 20;
const BOMB: &str = "it unpacks to over 500 times its size";

/// An allocation past the cap aborts the command, which no test here would take for a refusal.
fn capped(world: &World, args: &[&str]) -> Done {
    let mut command = world.command(args);
    // Stacks count against the cap, so their number must not depend on the machine.
    command
        .env("RAYON_NUM_THREADS", "2")
        .env("TOKIO_WORKER_THREADS", "2");
    let cap = Rlimit {
        current: Some(MEMORY_CAP),
        maximum: Some(MEMORY_CAP),
    };
    // SAFETY: between fork and exec this makes one system call, and allocates nothing.
    unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Data, cap)?)) };
    Process::spawn(&mut command).wait()
}

/// `init` reads a file as `read` does, but in the command's own process.
#[track_caller]
fn check_refusal(world: &World, file: &str, problem: &str) {
    capped(world, &["init", file, "--label", "y"])
        .exits(2)
        .says(file)
        .says(problem);
}

/// `start`, then zeros that take no room on disk.
fn write_sparse(world: &World, name: &str, start: impl AsRef<[u8]>, len: u64) {
    File::options()
        .write(true)
        .open(world.write(name, start))
        .unwrap()
        .set_len(len)
        .unwrap();
}

fn write_with_python(world: &World, script: &str) {
    let status = Command::new(python())
        .args(["-c", script])
        .current_dir(world.path(""))
        .status();
    assert!(status.unwrap().success());
}

#[test]
fn a_line_without_end_is_refused() {
    let world = World::bare();
    for (name, start) in [
        ("a.csv", "x,y\n1,"),
        ("a.jsonl", "{\"y\": 1}\n{\"y\": \""),
        ("a.libsvm", "1 1:1\n0 "),
    ] {
        write_sparse(&world, name, start.to_owned() + &"7".repeat(5000), 8 << 30);
        check_refusal(&world, name, "line 2: the row is longer than 16 MiB");
    }
    write_sparse(
        &world,
        "quote.csv",
        "x,y\n1,\"".to_owned() + &"a".repeat(5000),
        8 << 30,
    );
    check_refusal(&world, "quote.csv", "line 2: a quote is never closed");
}

#[test]
fn too_many_columns_or_features_are_refused() {
    let world = World::bare();
    world.write("a.csv", ("c,".repeat(1_000_000) + "y\n").repeat(2));
    world.write(
        "a.jsonl",
        (0..20_001)
            .map(|key| format!("{{\"c{key}\": 1}}\n"))
            .collect::<String>(),
    );
    write_with_python(
        &world,
        r#"
import pyarrow, pyarrow.feather, pyarrow.parquet
table = pyarrow.table([pyarrow.array([1])] * 20_001, names=[f"c{n}" for n in range(20_001)])
pyarrow.parquet.write_table(table, "a.parquet")
pyarrow.feather.write_feather(table, "a.arrow")
"#,
    );
    for name in ["a.csv", "a.jsonl", "a.parquet", "a.arrow"] {
        check_refusal(&world, name, "more than 20000 columns");
    }
    world.write("a.libsvm", "1 1:1\n0 4000000000:1\n");
    check_refusal(
        &world,
        "a.libsvm",
        "line 2: index 4000000000 is past the limit of 67108864 features",
    );
}

#[test]
fn gzip_and_zstd_bombs_are_refused() {
    let world = World::bare();
    // Packed files may be joined end to end, which makes 16 GiB of each without packing that much.
    write_with_python(
        &world,
        r#"
import gzip, pyarrow
rows = (b"a" * 1022 + b",1\n") * 4096
zstd = lambda data: pyarrow.compress(data, "zstd", asbytes=True)
open("rows.csv.zst", "wb").write(zstd(b"x,y\n") + zstd(rows) * 4096)
open("line.csv.gz", "wb").write(gzip.compress(b"x,y\n") + gzip.compress(b"a" * len(rows)) * 4096)
"#,
    );
    check_refusal(&world, "rows.csv.zst", BOMB);
    check_refusal(
        &world,
        "line.csv.gz",
        "line 2: the row is longer than 16 MiB",
    );
}

#[test]
fn parquet_and_arrow_bombs_are_refused_before_they_are_unpacked() {
    let world = World::bare();
    write_with_python(
        &world,
        r#"
import pyarrow, pyarrow.parquet
text = pyarrow.table({"y": pyarrow.chunked_array([["a" * 2**24]] * 20)})
pyarrow.parquet.write_table(text, "text.parquet", compression="zstd", use_dictionary=False, write_statistics=False)
options = pyarrow.ipc.IpcWriteOptions(compression="zstd")
nulls = pyarrow.table({"y": pyarrow.Array.from_buffers(pyarrow.null(), 2**31 - 1, [None])})
for name, new, table in [
    ("file.arrow", pyarrow.ipc.new_file, text),
    ("stream.arrow", pyarrow.ipc.new_stream, text),
    ("nulls.arrow", pyarrow.ipc.new_file, nulls),
]:
    with new(name, table.schema, options=options) as writer:
        writer.write(table)
"#,
    );
    for name in ["text.parquet", "file.arrow", "stream.arrow", "nulls.arrow"] {
        check_refusal(&world, name, BOMB);
    }
}

#[test]
fn a_step_refuses_such_a_file_within_its_own_memory_and_does_not_retry() {
    let world = World::new();
    write_sparse(
        &world,
        "a.csv",
        "x,y\n1,".to_owned() + &"7".repeat(5000),
        512 << 20,
    );
    let pipeline =
        "steps: {raw: {uses: read, with: {path: a.csv}, retries: 2, resources: {memory: 256MiB}}}";
    let run = world
        .try_run(pipeline, &[])
        .exits(1)
        .says("line 2: the row is longer than 16 MiB")
        .run();
    assert_eq!(run.step("raw")["attempts"], 1);
}

#[test]
fn a_pipeline_that_is_too_large_deep_or_full_of_aliases_is_refused() {
    let world = World::bare();
    write_sparse(&world, "large.yaml", "steps: {}\n#", 8 << 30);
    world.write(
        "deep.yaml",
        format!(
            "params: {{a: {}{}}}\nsteps: {{}}",
            "[".repeat(2000),
            "]".repeat(2000)
        ),
    );
    let level = |n: usize| format!("  a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
    world.write(
        "aliases.yaml",
        format!(
            "params:\n  a0: &a0 x\n{}steps: {{}}",
            (1..12).map(level).collect::<String>()
        ),
    );
    for (name, limit) in [
        ("large.yaml", "8 MiB"),
        ("deep.yaml", "64"),
        ("aliases.yaml", "64 MiB"),
    ] {
        capped(&world, &["check", name])
            .exits(2)
            .says(name)
            .says(limit);
    }
}

#[test]
fn a_model_or_plugin_that_is_too_large_is_refused() {
    let world = World::bare();
    let header = [
        &b"millrace model\r\n"[..],
        &1u32.to_le_bytes(),
        &1u32.to_le_bytes(),
    ]
    .concat();
    write_sparse(&world, "large.millrace", &header, 17 << 30);
    write_sparse(&world, "other.millrace", "PAR1", 8 << 30);
    world.write("boastful.millrace", [header, vec![0xff; 40]].concat());
    world.write("rows.csv", "x\n1\n");
    for (name, problem) in [
        ("large.millrace", "it is larger than the limit of 16 GiB"),
        ("other.millrace", "it is not a millrace model"),
        ("boastful.millrace", "it is damaged or cut short"),
    ] {
        capped(
            &world,
            &["model", "score", name, "rows.csv", "--to", "out.csv"],
        )
        .exits(2)
        .says(problem);
    }
    write_sparse(&world, "large.wasm", "\0asm", 8 << 30);
    capped(&world, &["plugin", "inspect", "large.wasm"])
        .exits(2)
        .says("256 MiB");
}
