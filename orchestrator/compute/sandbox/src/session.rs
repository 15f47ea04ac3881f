use std::{
    collections::{BTreeMap, BTreeSet},
    io::Write,
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use millrace_contract::{Context, Failure, Grants, Level, Output, Progress};

use crate::{
    limits::{
        DEFAULT_MEMORY_BYTES, MAX_LOG_BYTES, MAX_LOG_LINES, MAX_METRICS, MAX_NAME_BYTES,
        MAX_WARNINGS, shorten,
    },
    lock,
};

/// What the instances of one attempt share: their limits, where their logs go, and what they
/// report.
#[derive(Default)]
pub struct Session {
    pub(crate) context: Option<Arc<dyn Context>>,
    pub(crate) call_limit: Option<Duration>,
    /// Without a context, whether to log to standard error.
    echoes: bool,
    logged_bytes: AtomicU64,
    logged_lines: AtomicU64,
    /// Sorted, so that the result does not depend on which thread spoke first.
    warnings: Mutex<BTreeSet<String>>,
    metrics: Mutex<BTreeMap<String, f64>>,
}

/// What an instance may reach outside itself. By default, nothing.
#[derive(Clone, Default)]
pub struct Access {
    /// Each by the name that the guest sees.
    pub(crate) folders: Vec<(String, PathBuf)>,
    pub(crate) hosts: Vec<String>,
    pub(crate) secrets: Vec<(String, String)>,
}

impl Session {
    /// For a step. Calls have no time limit of their own: the executor ends an attempt that
    /// overruns.
    pub fn for_step(context: &Arc<dyn Context>) -> Arc<Self> {
        Arc::new(Self {
            context: Some(context.clone()),
            ..Self::default()
        })
    }

    /// For work outside a step, such as describing or scoring. Logs are dropped.
    pub fn detached(call_limit: Duration) -> Arc<Self> {
        Arc::new(Self {
            call_limit: Some(call_limit),
            ..Self::default()
        })
    }

    /// As [`Session::detached`], but logs go to this process's standard error.
    pub fn on_terminal(call_limit: Duration) -> Arc<Self> {
        Arc::new(Self {
            call_limit: Some(call_limit),
            echoes: true,
            ..Self::default()
        })
    }

    /// For each instance.
    pub(crate) fn memory_limit(&self) -> u64 {
        let limit = self.context.as_ref().and_then(|step| step.memory_limit());
        limit.unwrap_or(DEFAULT_MEMORY_BYTES)
    }

    /// Moves the guests' warnings and metrics into a step's output.
    pub fn report(&self, output: &mut Output) {
        let warnings = std::mem::take(&mut *lock(&self.warnings));
        for (name, value) in std::mem::take(&mut *lock(&self.metrics)) {
            let quoted = format!("`{name}`");
            if warnings.iter().any(|warning| warning.contains(&quoted)) {
                // The guest has said why, if it is undefined.
                let value = value.is_finite().then_some(value);
                output.metrics.insert(name, value);
            } else {
                output.set_metric(name, value);
            }
        }
        output.warnings.extend(warnings);
    }

    /// The guests' warnings and metrics so far, for another rank's session to [`Session::absorb`].
    pub fn findings(&self) -> (BTreeSet<String>, BTreeMap<String, f64>) {
        (lock(&self.warnings).clone(), lock(&self.metrics).clone())
    }

    /// Adds what another rank's guests reported. A metric that is already here keeps its value.
    pub fn absorb(&self, more_warnings: BTreeSet<String>, more_metrics: BTreeMap<String, f64>) {
        let mut warnings = lock(&self.warnings);
        let kept = warnings.union(&more_warnings).take(MAX_WARNINGS);
        *warnings = kept.cloned().collect();
        let mut metrics = lock(&self.metrics);
        let room = MAX_METRICS.saturating_sub(metrics.len());
        for (name, value) in more_metrics.into_iter().take(room) {
            metrics.entry(name).or_insert(value);
        }
    }

    pub(crate) fn warn(&self, message: String) {
        let mut warnings = lock(&self.warnings);
        warnings.insert(shorten(message));
        if warnings.len() > MAX_WARNINGS {
            warnings.pop_last();
        }
    }

    pub(crate) fn record_metric(&self, name: String, value: f64) -> Result<(), Failure> {
        if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
            let rule =
                format!("gave a metric a bad name: use 1 to {MAX_NAME_BYTES} bytes of plain text");
            return Err(Failure::bad_input(rule));
        }
        let mut metrics = lock(&self.metrics);
        metrics.insert(name, value);
        if metrics.len() > MAX_METRICS {
            let problem = format!("recorded more than {MAX_METRICS} metrics");
            return Err(Failure::bad_input(problem));
        }
        Ok(())
    }

    /// Counts log output against the limits. A detached session keeps no log and may live for days.
    pub(crate) fn spend_log(&self, bytes: usize, lines: u64) -> Result<(), Failure> {
        let bytes = self.logged_bytes.fetch_add(bytes as u64, Relaxed) + bytes as u64;
        let lines = self.logged_lines.fetch_add(lines, Relaxed) + lines;
        let keeps_log = self.context.is_some() || self.echoes;
        if keeps_log && (bytes > MAX_LOG_BYTES || lines > MAX_LOG_LINES) {
            let size = MAX_LOG_BYTES >> 20;
            let problem =
                format!("flooded its log: the limit is {MAX_LOG_LINES} lines or {size} MiB");
            return Err(Failure::bad_input(problem));
        }
        Ok(())
    }

    pub(crate) fn progress(&self, done: u64, total: Option<u64>) {
        if let Some(context) = &self.context {
            let phase = "running".to_owned();
            context.progress(Progress { phase, done, total });
        }
    }

    pub(crate) fn log(&self, level: Level, line: &str) {
        if let Some(context) = &self.context {
            context.log(level, line);
        } else if self.echoes {
            let is_unprintable = |c: char| c.is_control() && !"\t\n".contains(c);
            let plain = line.replace(is_unprintable, "\u{fffd}");
            let _ = writeln!(std::io::stderr(), "{plain}");
        }
    }
}

impl Access {
    /// Finds what a step's `allow` names.
    pub fn granted(grants: &Grants, context: &dyn Context) -> Result<Self, Failure> {
        let mut access = Self::default();
        access.hosts.clone_from(&grants.http);
        for name in &grants.read {
            access.folders.push((name.clone(), context.resolve(name)?));
        }
        for name in &grants.secrets {
            let Some(secret) = context.secret(name) else {
                let problem =
                    format!("secret `{name}` needs MILLRACE_SECRET_{name} on the executor");
                return Err(Failure::error(problem));
            };
            access.secrets.push((name.clone(), secret));
        }
        Ok(access)
    }
}
