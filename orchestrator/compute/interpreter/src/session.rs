//! One fork of a warm interpreter, and the calls to it.

use std::{
    io::{self, BufReader, BufWriter, PipeReader},
    mem,
    net::Shutdown,
    os::{
        fd::AsFd,
        unix::{net::UnixStream, process::ExitStatusExt},
    },
    path::PathBuf,
    process,
    sync::Arc,
    thread::{self, JoinHandle},
};

use millrace_contract::{CodeUsed, Failure};
use millrace_profile::Delegation;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{
    packages::Packages,
    relay::{self, Ending, Relay},
    setup::{OnPrint, Setup},
    used::Observed,
    wire::{self, Answer, Broken, Part},
    zygote::Zygote,
};

const BEGIN: &str = "$begin";
const BUFFER_BYTES: usize = 256 << 10;

/// A Python process, whose globals last from call to call. Dropping it kills the process and all
/// that it has started, and returns when they are gone.
pub struct Session {
    subject: String,
    calls: BufReader<UnixStream>,
    control: Arc<UnixStream>,
    dumps: Arc<PipeReader>,
    /// Until the session has ended.
    relay: Option<JoinHandle<Ending>>,
    has_arrow: bool,
    /// The process that started it.
    host: u32,
    folder: Option<PathBuf>,
    packages: Arc<Packages>,
    on_print: OnPrint,
}

impl Session {
    pub(crate) fn start(zygote: &Zygote, setup: Setup<'_>) -> Result<Self, Failure> {
        let forked = Self::fork(zygote, &setup);
        let mut session = forked.map_err(|error| Failure::io("start Python", &error))?;
        let beginning = json!({
            "folder": setup.folder.map(|folder| folder.to_string_lossy()),
            "variables": setup.variables,
            "samples": millrace_profile::is_recording(),
        });
        session.call(BEGIN, &beginning, Vec::new())?;
        Ok(session)
    }

    /// Calls `function(arguments, *parts)` in the setup's module. That returns JSON, or a tuple of
    /// JSON and parts. After an exception the session goes on, but after an exit or a crash every
    /// call fails.
    pub fn call(
        &mut self,
        function: &str,
        arguments: &Value,
        parts: Vec<Part<'_>>,
    ) -> Result<Answer, Failure> {
        if !self.has_arrow && parts.iter().any(|part| matches!(part, Part::Table(..))) {
            self.call("$arrow", &Value::Null, Vec::new())?;
            self.has_arrow = true;
        }
        let requests = BufWriter::with_capacity(BUFFER_BYTES, self.calls.get_ref());
        let reply = wire::send(requests, function, arguments, parts).and_then(|()| {
            // Until it has begun, the session cannot tell where it is.
            let _waiting = (function != BEGIN).then(|| self.delegate());
            wire::receive(&mut self.calls)
        });
        match reply {
            Ok(reply) => reply.map_err(|raised| raised.into_failure(&self.subject)),
            Err(broken) => Err(self.explain(broken)),
        }
    }

    /// Ends the session as Python would end, and says what its results depend on. `None` if they
    /// must not be cached, as when one of its files has changed meanwhile; it prints why.
    pub fn finish(mut self) -> Result<Option<Box<CodeUsed>>, Failure> {
        let answer = self.call("$finish", &Value::Null, Vec::new())?;
        self.end();
        let settled = serde_json::from_value(answer.json)
            .map_err(|error| format!("what it used is not known: {error}"))
            .and_then(|it: Observed| it.settle(self.folder.as_deref(), &self.packages));
        match settled {
            Ok(used) => Ok(Some(used.into())),
            Err(why) => {
                (self.on_print)(&format!("the result is not cached: {why}"));
                Ok(None)
            }
        }
    }

    fn fork(zygote: &Zygote, setup: &Setup<'_>) -> io::Result<Self> {
        let (calls, their_calls) = UnixStream::pair()?;
        let (control, their_control) = UnixStream::pair()?;
        let (output, their_output) = io::pipe()?;
        let (samples, their_samples) = io::pipe()?;
        let (dumps, their_dumps) = io::pipe()?;
        let theirs = [
            their_calls.as_fd(),
            their_control.as_fd(),
            their_output.as_fd(),
            their_samples.as_fd(),
            their_dumps.as_fd(),
        ];
        zygote.fork(setup.preload, setup.source, theirs)?;
        let relay = Relay {
            calls: calls.try_clone()?,
            control: control.try_clone()?,
            output,
            samples,
            on_print: setup.on_print.clone(),
        };
        let thread = thread::Builder::new().name("python-relay".to_owned());
        Ok(Self {
            subject: setup.subject.to_owned(),
            calls: BufReader::with_capacity(BUFFER_BYTES, calls),
            control: Arc::new(control),
            dumps: Arc::new(dumps),
            relay: Some(thread.spawn(|| relay.run())?),
            has_arrow: false,
            host: process::id(),
            folder: setup.folder.map(PathBuf::from),
            packages: zygote.packages.clone(),
            on_print: setup.on_print.clone(),
        })
    }

    /// While the result lives, Python's stacks stand for this thread's.
    fn delegate(&self) -> Delegation {
        let control = self.control.clone();
        let dumps = self.dumps.clone();
        Delegation::begin(move || relay::dump(&control, &dumps))
    }

    /// The guard keeps the channel open, so a process that dies by itself has done so by the time
    /// that the channel breaks.
    fn explain(&mut self, broken: Broken) -> Failure {
        let has_died = relay::has_ended(&self.control);
        let Ending { status, crash } = self.end();
        let subject = &self.subject;
        let broken = match broken.downcast::<Failure>() {
            Ok(failure) => return *failure,
            Err(other) => other,
        };
        let Some(status) = status.filter(|_| has_died) else {
            return Failure::crash(format!(
                "the Python process of {subject} was lost: {broken}"
            ));
        };
        if let Some(code) = status.code() {
            return Failure {
                exit_status: Some(code),
                ..Failure::error(format!("{subject} made Python exit with status {code}"))
            };
        }
        let message = if status.signal() == Some(Signal::KILL.as_raw()) {
            format!("{subject} was killed ({status}), perhaps by the kernel for want of memory")
        } else {
            format!("{subject} crashed Python ({status})")
        };
        Failure {
            signal: status.signal(),
            detail: (!crash.is_empty()).then(|| crash.into()),
            ..Failure::crash(message)
        }
    }

    fn end(&mut self) -> Ending {
        let Some(relay) = self.relay.take() else {
            return Ending::default();
        };
        let _ = self.control.shutdown(Shutdown::Write);
        relay.join().unwrap_or_default()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // In a fork of the host, the session is still its parent's, and the thread is not there.
        if self.host == process::id() {
            self.end();
        } else {
            mem::forget(self.relay.take());
        }
    }
}
