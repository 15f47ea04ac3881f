//! Servers and executors as separate processes, around a Postgres of their own.

use std::{fs, process::Command};

use rustix::process::Signal;

use super::{
    Api, Postgres, Process, Server, World, is_alive, postgres::free_port, wait_for, wait_until,
};

/// Long enough for heartbeats to get through on a busy machine.
const LEASE: &str = "3s";

pub(crate) struct Team {
    pub server: Server,
    pub api: Api,
    /// The servers' machine. Its working folder is the data root.
    pub world: World,
    pub postgres: Postgres,
    server_args: Vec<String>,
}

/// An executor on a machine of its own, with no access to the store or the database.
pub(crate) struct Machine {
    pub process: Process,
    pub name: String,
    pub world: World,
}

impl Team {
    /// One server, and unless `args` say so, no executor yet.
    pub(crate) fn start(args: &[&str]) -> Self {
        let postgres = Postgres::start();
        Self::on(
            World::bare().with_env("MILLRACE_DATABASE_URL", postgres.url()),
            postgres,
            args,
        )
    }

    /// `world` names the database.
    pub(crate) fn on(world: World, postgres: Postgres, args: &[&str]) -> Self {
        let listen = format!("127.0.0.1:{}", free_port());
        let defaults = [
            ["--listen", &listen],
            ["--executors", "0"],
            ["--lease", LEASE],
            ["--data-root", "."],
        ];
        let defaults = defaults
            .into_iter()
            .filter(|[flag, _]| !args.contains(flag))
            .flatten();
        let args: Vec<&str> = defaults.chain(args.iter().copied()).collect();
        let server = world.server(&args);
        Self {
            api: server.api(),
            server,
            world,
            postgres,
            server_args: args.into_iter().map(str::to_owned).collect(),
        }
    }

    /// Starts the first server again, on its port, after killing it if it is still there.
    pub(crate) fn restart_server(&mut self) {
        self.server.process.kill();
        let args: Vec<&str> = self.server_args.iter().map(String::as_str).collect();
        self.server.process = self.world.server(&args).process;
    }

    pub(crate) fn another_server(&self) -> Server {
        let args: Vec<&str> = self.server_args[2..].iter().map(String::as_str).collect();
        Server {
            token: self.server.token.clone(),
            ..self.world.server(&args)
        }
    }

    pub(crate) fn executor(&self) -> Machine {
        self.executor_with(&self.server.url, |command| command)
    }

    /// With four cpu, unless `args` say otherwise.
    pub(crate) fn executor_args(&self, args: &[&str]) -> Machine {
        self.start_executor(&self.server.url, args, |_| {})
    }

    /// Each has room for one rank, and saves checkpoints often.
    pub(crate) fn small_executors(&self, count: usize) -> Vec<Machine> {
        (0..count).map(|_| self.small_executor(|_| {})).collect()
    }

    pub(crate) fn small_executor(&self, adjust: impl FnOnce(&mut Command)) -> Machine {
        self.start_executor(
            &self.server.url,
            &["--cpu", "1", "--threads", "1"],
            |command| {
                adjust(command.env("MILLRACE_CHECKPOINT_INTERVAL", "200ms"));
            },
        )
    }

    pub(crate) fn executor_with(
        &self,
        url: &str,
        adjust: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Machine {
        self.start_executor(url, &[], |command| {
            adjust(command);
        })
    }

    /// Returns once it has joined.
    fn start_executor(
        &self,
        url: &str,
        args: &[&str],
        adjust: impl FnOnce(&mut Command),
    ) -> Machine {
        let name = format!("executor-{}", &uuid::Uuid::new_v4().to_string()[..8]);
        let token = self.api.new_token(&name, "executor");
        let world = World::bare()
            .with_env("MILLRACE_SERVER", url)
            .with_env("MILLRACE_TOKEN", token);
        let mut command = world.command(&["executor", "--name", &name, "--allow-exec"]);
        command.args(args).args(if args.contains(&"--cpu") {
            &[][..]
        } else {
            &["--cpu", "4"]
        });
        adjust(&mut command);
        let machine = Machine {
            process: Process::spawn(&mut command),
            name,
            world,
        };
        wait_until("the executor to join", || self.has_joined(&machine));
        machine
    }

    pub(crate) fn has_joined(&self, machine: &Machine) -> bool {
        self.api.get("executors").text.contains(&machine.name)
    }

    /// Waits for more heartbeats of the first executor than a lease has, so that the reaper has had
    /// its chance.
    pub(crate) fn outlast_a_lease(&self) {
        let heartbeat = || self.api.get("executors").is(200)[0]["heartbeat_at"].clone();
        for _ in 0..6 {
            let last = heartbeat();
            wait_until("a heartbeat", || heartbeat() != last);
        }
    }

    #[track_caller]
    pub(crate) fn wait_for_a_checkpoint(&self) {
        wait_until("a checkpoint", || {
            self.postgres
                .query("select count(*) from millrace.checkpoints")
                != "0"
        });
    }

    /// An `exec` step's keys, for a shell script that starts in the data root.
    pub(crate) fn shell(&self, script: &str) -> String {
        let script = format!("cd {}; {script}", self.world.path("").display());
        format!(
            "uses: exec, with: {{command: [sh, -c, {}]}}",
            serde_json::json!(script)
        )
    }

    /// A step that notes its process id in the file `name`, and then waits until [`Team::release`].
    pub(crate) fn held(&self, name: &str) -> String {
        self.shell(&format!(
            "echo $$ >> {name}; until [ -e {name}.go ]; do sleep 0.05; done"
        ))
    }

    pub(crate) fn release(&self, name: &str) {
        self.world.write(&format!("{name}.go"), "");
    }

    /// The process ids in the file `name` so far.
    pub(crate) fn starts(&self, name: &str) -> Vec<u32> {
        let text = fs::read_to_string(self.world.path(name)).unwrap_or_default();
        text.split_inclusive('\n')
            .filter_map(|line| line.strip_suffix('\n')?.parse().ok())
            .collect()
    }

    /// Waits for the `nth` start, from 1, and returns its process id.
    #[track_caller]
    pub(crate) fn started(&self, name: &str, nth: usize) -> u32 {
        wait_for(&format!("start {nth} of {name}"), || {
            self.starts(name).get(nth - 1).copied()
        })
    }
}

impl Machine {
    /// Returns the workers that were sent it.
    pub(crate) fn signal_workers(&self, signal: Signal) -> Vec<u32> {
        let workers = self.workers();
        workers
            .iter()
            .for_each(|&pid| millrace_worker::processes::signal(pid, signal));
        workers
    }

    /// The live workers that are its children.
    pub(crate) fn workers(&self) -> Vec<u32> {
        let all = millrace_worker::processes::descendants(self.process.id()).into_iter();
        all.filter(|process| process.parent == self.process.id() && is_alive(process.pid))
            .map(|process| process.pid)
            .collect()
    }
}

#[track_caller]
pub(crate) fn wait_for_death(pid: u32) {
    wait_until(&format!("process {pid} to die"), || !is_alive(pid));
}
