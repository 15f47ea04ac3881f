use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use millrace_postgres::Cluster;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Done, MILLRACE, Process, Ran, python, wait_until};

/// One user's machine: a working folder, a MILLRACE_HOME and an environment.
pub(crate) struct World {
    root: TempDir,
    variables: Vec<(String, OsString)>,
}

/// `millrace server` on a free loopback port.
pub(crate) struct Server {
    pub process: Process,
    pub url: String,
    /// An admin's. Empty if the database had a token already.
    pub token: String,
}

impl World {
    /// Its private Postgres has been initialised already, and does not sync to disk.
    pub(crate) fn new() -> Self {
        let world = Self::bare();
        let postgres = world.home().join("postgres");
        millrace_postgres::create_private_folder(&postgres).unwrap();
        assert!(
            Command::new("cp")
                .arg("-a")
                .arg(empty_cluster())
                .arg(postgres)
                .status()
                .unwrap()
                .success()
        );
        world
    }

    /// A home with only the compiled plugins that all tests share. Enough for a client or an
    /// executor.
    pub(crate) fn bare() -> Self {
        let world = Self {
            root: tempfile::Builder::new()
                .prefix("millrace-test-")
                .tempdir()
                .unwrap(),
            variables: Vec::new(),
        };
        fs::create_dir(world.path("")).unwrap();
        millrace_postgres::create_private_folder(&world.home()).unwrap();
        symlink(shared_folder("compiled"), world.home().join("compiled")).unwrap();
        world
    }

    /// Another machine, whose commands talk to `server` as its admin.
    pub(crate) fn client_of(server: &Server) -> Self {
        Self::bare()
            .with_env("MILLRACE_SERVER", &server.url)
            .with_env("MILLRACE_TOKEN", &server.token)
    }

    /// Sets a variable for every later command.
    pub(crate) fn with_env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.variables.push((name.to_owned(), value.into()));
        self
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.root.path().join("home")
    }

    /// In the working folder.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    #[track_caller]
    pub(crate) fn read(&self, name: &str) -> String {
        let Ok(text) = fs::read_to_string(self.path(name)) else {
            panic!("there is no text file {name}")
        };
        text
    }

    /// For a test that must adjust the command before [`Process::spawn`].
    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(MILLRACE);
        command.args(args);
        command
    }

    /// Any program, in this world's folder and environment.
    pub(crate) fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let is_ours = |name: &str| {
            let is_setting = ["MILLRACE_", "OTEL_", "AWS_", "AZURE_", "GOOGLE_"]
                .iter()
                .any(|start| name.starts_with(start));
            (is_setting && name != "MILLRACE_POSTGRES_BIN") || name.contains("COLOR")
        };
        for (name, _) in env::vars_os().filter(|(name, _)| is_ours(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        command
            .current_dir(self.path(""))
            .env("MILLRACE_HOME", self.home())
            .env("OTEL_SDK_DISABLED", "true");
        command.envs(self.variables.iter().cloned());
        command
    }

    pub(crate) fn spawn(&self, args: &[&str]) -> Process {
        Process::spawn(&mut self.command(args))
    }

    #[track_caller]
    pub(crate) fn millrace(&self, args: &[&str]) -> Done {
        self.spawn(args).wait()
    }

    /// Saves `pipeline` as pipeline.yaml and runs it with `--json`.
    #[track_caller]
    pub(crate) fn try_run(&self, pipeline: &str, args: &[&str]) -> Done {
        self.write("pipeline.yaml", pipeline);
        self.millrace(&[&["run", "pipeline.yaml", "--json"], args].concat())
    }

    /// As [`World::try_run`], for a run that must succeed.
    #[track_caller]
    pub(crate) fn run(&self, pipeline: &str, args: &[&str]) -> Ran {
        self.try_run(pipeline, args).ok().run()
    }

    #[track_caller]
    pub(crate) fn status(&self, run: &str) -> Ran {
        self.millrace(&["status", run, "--json"]).ok().run()
    }

    /// Runs the tests' Python in the working folder. It must succeed.
    #[track_caller]
    pub(crate) fn python(&self, args: &[&str]) -> Done {
        let mut command = Command::new(python());
        command.args(args).current_dir(self.path(""));
        Process::spawn(&mut command).wait().ok()
    }

    /// For each set of options for `read`, the table as JSON Lines or else the error.
    pub(crate) fn read_each(&self, options: &[Value]) -> Vec<String> {
        let mut steps = json!({});
        for (at, with) in options.iter().enumerate() {
            let read = format!("read{at}");
            let to = json!({"path": format!("{at}.jsonl")});
            steps[format!("write{at}")] = json!({"uses": "write", "in": read, "with": to});
            steps[read] = json!({"uses": "read", "with": with});
        }
        let pipeline = json!({"steps": steps}).to_string();
        let run = self.try_run(&pipeline, &[]).json();
        let result = |at| match run["steps"][format!("read{at}")]["error"].as_str() {
            Some(error) => format!("{error}\n"),
            None => self.read(&format!("{at}.jsonl")),
        };
        (0..options.len()).map(result).collect()
    }

    /// The JSON output of `RUN/STEP`.
    #[track_caller]
    pub(crate) fn output(&self, step: &str) -> Value {
        self.millrace(&["export", step, "--to", "exported.json"])
            .ok();
        serde_json::from_str(&self.read("exported.json")).unwrap()
    }

    /// `args` may hold a `--listen` of their own.
    #[track_caller]
    pub(crate) fn server(&self, args: &[&str]) -> Server {
        let listen: &[&str] = if args.contains(&"--listen") {
            &[]
        } else {
            &["--listen", "127.0.0.1:0"]
        };
        let mut process = self.spawn(&[&["server"], listen, args].concat());
        let url = process.wait_for("listening on ");
        let token = process
            .stderr()
            .lines()
            .find_map(|line| line.strip_prefix("admin token: ").map(str::to_owned));
        Server {
            process,
            url,
            token: token.unwrap_or_default(),
        }
    }

    /// Keeps the private Postgres up for as long as the result lives. `url()` is its address.
    pub(crate) fn postgres(&self) -> Cluster {
        let mut keeper = self.command(&["keep-postgres"]);
        keeper.arg(self.home());
        Cluster::join(&self.home(), keeper).unwrap()
    }

    /// The private Postgres's process id, while it runs.
    pub(crate) fn postgres_pid(&self) -> Option<u32> {
        let text =
            fs::read_to_string(self.home().join("postgres/cluster/data/postmaster.pid")).ok()?;
        text.lines().next()?.parse().ok()
    }
}

fn shared_folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join("e2e")
        .join(name);
    millrace_postgres::create_private_folder(&folder).unwrap();
    folder
}

/// Copying a cluster takes a tenth of the time that making one does.
pub(super) fn empty_cluster() -> PathBuf {
    let folder = shared_folder("postgres");
    let cluster = folder.join("cluster");
    let finished = folder.join("finished");
    let lock = File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    if !finished.exists() {
        let world = World::bare();
        drop(world.postgres());
        wait_until("Postgres to stop", || world.postgres_pid().is_none());
        let made = world.home().join("postgres/cluster");
        fs::write(
            made.join("data/postgresql.auto.conf"),
            "fsync = off\nshared_buffers = 32MB\n",
        )
        .unwrap();
        let _ = fs::remove_dir_all(&cluster);
        assert!(
            Command::new("cp")
                .arg("-a")
                .arg(made)
                .arg(&folder)
                .status()
                .unwrap()
                .success()
        );
        fs::write(finished, "").unwrap();
    }
    cluster
}
