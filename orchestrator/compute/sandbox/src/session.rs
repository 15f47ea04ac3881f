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

use millrace_contract::{Context, Failure, Grants, Level, Output};

use crate::{
    limits::{
        DEFAULT_MEMORY_BYTES, MAX_LOG_BYTES, MAX_LOG_LINES, MAX_METRICS, MAX_NAME_BYTES,
        MAX_WARNINGS, shorten,
    },
    lock,
};

/// What the instances of one attempt share: their limits, where their logs go, and what they report.
pub struct Session {
    pub(crate) context: Option<Arc<dyn Context>>,
    pub(crate) memory: u64,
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
    /// For a step. Calls have no time limit of their own: the executor ends an attempt that overruns.
    pub fn for_step(context: &Arc<dyn Context>) -> Arc<Self> {
        let memory = context.memory_limit().unwrap_or(DEFAULT_MEMORY_BYTES);
        Arc::new(Self {
            context: Some(context.clone()),
            memory,
            ..Self::new(None)
        })
    }

    /// For work outside a step, such as describing or scoring. Logs are dropped.
    pub fn detached(call_limit: Duration) -> Arc<Self> {
        Arc::new(Self::new(Some(call_limit)))
    }

    /// As [`Session::detached`], but logs go to this process's standard error.
    pub fn on_terminal(call_limit: Duration) -> Arc<Self> {
        Arc::new(Self {
            echoes: true,
            ..Self::new(Some(call_limit))
        })
    }

    fn new(call_limit: Option<Duration>) -> Self {
        let (context, echoes, logged_bytes, logged_lines, warnings, metrics) = Default::default();
        Self {
            context,
            memory: DEFAULT_MEMORY_BYTES,
            call_limit,
            echoes,
            logged_bytes,
            logged_lines,
            warnings,
            metrics,
        }
    }

    /// Moves the guests' warnings and metrics into a step's output.
    pub fn report(&self, output: &mut Output) {
        let warnings = std::mem::take(&mut *lock(&self.warnings));
        for (name, value) in std::mem::take(&mut *lock(&self.metrics)) {
            if warnings
                .iter()
                .any(|warning| warning.contains(&format!("`{name}`")))
            {
                // The guest has said why, if it is undefined.
                output
                    .metrics
                    .insert(name, value.is_finite().then_some(value));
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
        *warnings = warnings
            .union(&more_warnings)
            .take(MAX_WARNINGS)
            .cloned()
            .collect();
        let mut metrics = lock(&self.metrics);
        for (name, value) in more_metrics
            .into_iter()
            .take(MAX_METRICS - metrics.len().min(MAX_METRICS))
        {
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
            return Err(Failure::bad_input(format!(
                "recorded more than {MAX_METRICS} metrics"
            )));
        }
        Ok(())
    }

    /// Counts log output against the limits. A detached session keeps no log and may live for days.
    pub(crate) fn spend_log(&self, bytes: usize, lines: u64) -> Result<(), Failure> {
        let bytes = self.logged_bytes.fetch_add(bytes as u64, Relaxed) + bytes as u64;
        let lines = self.logged_lines.fetch_add(lines, Relaxed) + lines;
        if (self.context.is_some() || self.echoes)
            && (bytes > MAX_LOG_BYTES || lines > MAX_LOG_LINES)
        {
            let mebibytes = MAX_LOG_BYTES >> 20;
            let message =
                format!("flooded its log: the limit is {MAX_LOG_LINES} lines or {mebibytes} MiB");
            return Err(Failure::bad_input(message));
        }
        Ok(())
    }

    pub(crate) fn log(&self, level: Level, line: &str) {
        if let Some(context) = &self.context {
            context.log(level, line);
        } else if self.echoes {
            let plain = line.replace(
                |character: char| character.is_control() && !"\t\n".contains(character),
                "\u{fffd}",
            );
            let _ = writeln!(std::io::stderr(), "{plain}");
        }
    }
}

impl Access {
    /// Finds what a step's `allow` names.
    pub fn granted(grants: &Grants, context: &dyn Context) -> Result<Self, Failure> {
        let folder = |name: &String| Ok((name.clone(), context.resolve(name)?));
        let secret = |name: &String| {
            let missing = || {
                Failure::error(format!(
                    "secret `{name}` needs MILLRACE_SECRET_{name} on the executor"
                ))
            };
            Ok((name.clone(), context.secret(name).ok_or_else(missing)?))
        };
        Ok(Self {
            folders: grants
                .read
                .iter()
                .map(folder)
                .collect::<Result<_, Failure>>()?,
            hosts: grants.http.clone(),
            secrets: grants
                .secrets
                .iter()
                .map(secret)
                .collect::<Result<_, Failure>>()?,
        })
    }
}
