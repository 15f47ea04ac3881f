use std::{
    fmt, fs,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Child, Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::poll;

/// A command in the background, in a process group of its own. Dropping it kills it.
pub(crate) struct Process {
    child: Child,
    line: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

/// A command that has ended. A signal shows as 128 plus its number.
pub(crate) struct Done {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    line: String,
}

impl Process {
    pub(crate) fn spawn(command: &mut Command) -> Self {
        let stdout = NamedTempFile::new().unwrap();
        let stderr = NamedTempFile::new().unwrap();
        command
            .stdin(Stdio::null())
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap());
        let line = format!(
            "{:?}",
            Vec::from_iter(
                [command.get_program()]
                    .into_iter()
                    .chain(command.get_args())
            )
        );
        let child = command
            .process_group(0)
            .spawn()
            .unwrap_or_else(|error| panic!("{line}: {error}"));
        Self {
            child,
            line,
            stdout,
            stderr,
        }
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap()).into_owned()
    }

    pub(crate) fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into_owned()
    }

    /// Waits for a whole line of either stream that holds `text`, and returns what follows `text`
    /// on it.
    #[track_caller]
    pub(crate) fn wait_for(&mut self, text: &str) -> String {
        let found = poll(|| {
            let has_ended = self.has_ended();
            let after =
                |output: String| Some(output.split_once(text)?.1.split_once('\n')?.0.to_owned());
            let rest = after(self.stderr()).or_else(|| after(self.stdout()));
            (rest.is_some() || has_ended).then_some(rest)
        });
        let Some(rest) = found.flatten() else {
            panic!("`{text}` never came from {}", self.so_far(-1))
        };
        rest
    }

    pub(crate) fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// As a terminal does it: to the whole process group.
    pub(crate) fn press_ctrl_c(&self) {
        kill_process_group(Pid::from_child(&self.child), Signal::INT).unwrap();
    }

    /// kill -9, of this process alone.
    pub(crate) fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    #[track_caller]
    pub(crate) fn wait(&mut self) -> Done {
        let Some(status) = poll(|| self.child.try_wait().unwrap()) else {
            panic!("no end to {}", self.so_far(-1))
        };
        self.so_far(
            status
                .code()
                .or(status.signal().map(|signal| 128 + signal))
                .unwrap(),
        )
    }

    fn so_far(&self, code: i32) -> Done {
        Done {
            code,
            stdout: self.stdout(),
            stderr: self.stderr(),
            line: self.line.clone(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if !self.has_ended() && std::thread::panicking() {
            eprintln!("still running: {}", self.so_far(-1));
        }
        self.kill();
    }
}

impl Done {
    #[track_caller]
    pub(crate) fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert!(self.code == code, "expected exit {code} from {self}");
        self
    }

    /// Standard error must hold `text`.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "expected `{text}` on standard error from {self}"
        );
        self
    }

    /// Standard output must hold `text`.
    #[track_caller]
    pub(crate) fn prints(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text),
            "expected `{text}` on standard output from {self}"
        );
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        let Ok(value) = serde_json::from_str(&self.stdout) else {
            panic!("expected JSON from {self}")
        };
        value
    }
}

impl fmt::Display for Done {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = |text: &str| {
            text[text.ceil_char_boundary(text.len().saturating_sub(6000))..].to_owned()
        };
        write!(
            f,
            "{}: exit {}\n--- stdout\n{}\n--- stderr\n{}",
            self.line,
            self.code,
            end(&self.stdout),
            end(&self.stderr)
        )
    }
}

/// A zombie is not alive.
pub(crate) fn is_alive(pid: u32) -> bool {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    stat.rsplit_once(") ")
        .is_some_and(|(_, rest)| !rest.starts_with(['Z', 'X']))
}
