//! A run as it goes: a line for each event and, on a terminal, a live panel under them.

use std::{
    cell::RefCell,
    collections::HashMap,
    time::{Duration, Instant},
};

use console::{Term, style, truncate_str};
use indicatif::{ProgressBar, ProgressStyle};
use millrace_api::{LogLine, Run, Step, StepState};
use millrace_contract::Level;

use super::{format, note, ranks, summary, text};

const PANEL_STEPS: usize = 10;
const BAR_WIDTH: usize = 20;
const LONGEST_NAME: usize = 30;
/// Without a panel, a step that goes on says how it is doing this often.
const PULSE: Duration = Duration::from_secs(15);
/// Without a panel, a wait is reported once it has lasted this long.
const NOTABLE_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct Progress {
    quiet: bool,
    /// Hidden unless standard error is a terminal.
    panel: ProgressBar,
    name_width: usize,
    seen: RefCell<HashMap<String, Seen>>,
}

struct Seen {
    state: StepState,
    attempts: u32,
    since: Instant,
    /// Whether the present wait's reason has been given.
    explained: bool,
}

impl Progress {
    pub(crate) fn new(run: &Run, quiet: bool) -> Self {
        let panel = if quiet {
            ProgressBar::hidden()
        } else {
            ProgressBar::no_length()
        };
        panel.set_style(ProgressStyle::with_template("{msg}").expect("a valid template"));
        let name_width = run
            .steps
            .keys()
            .map(|name| name.chars().count())
            .max()
            .unwrap_or(0)
            .min(LONGEST_NAME);
        let progress = Self {
            quiet,
            panel,
            name_width,
            seen: RefCell::default(),
        };
        if !quiet {
            let steps = format::counted(run.steps.len(), "step");
            progress.say(&format!(
                "run {} of {}: {steps}",
                run.summary.id, run.summary.pipeline
            ));
        }
        progress
    }

    pub(crate) fn say(&self, message: &str) {
        self.panel.suspend(|| note(text::line(message)));
    }

    /// While `more_lines` are to come, the ends of steps are held back, so that they follow their logs.
    pub(crate) fn update(&self, run: &Run, lines: &[LogLine], more_lines: bool) {
        if self.quiet {
            return;
        }
        let mut logs: HashMap<&str, Vec<String>> = HashMap::new();
        for line in lines.iter().filter(|line| line.level > Level::Debug) {
            let is_swept = run
                .steps
                .get(&line.step)
                .is_some_and(|step| step.sweep.is_some());
            let shown = style(format::log_line(line, is_swept)).for_stderr().dim();
            logs.entry(&line.step)
                .or_default()
                .push(format!("{:11}{shown}", ""));
        }
        let mut events = Vec::new();
        for (name, step) in &run.steps {
            let event = if more_lines {
                None
            } else {
                self.event(name, step)
            };
            let (before, after) = if step.status.state == StepState::Running {
                (event, None)
            } else {
                (None, event)
            };
            events.extend(
                before
                    .into_iter()
                    .chain(logs.remove(name.as_str()).unwrap_or_default())
                    .chain(after),
            );
        }
        if !self.panel.is_hidden() {
            self.panel.set_message(self.draw(run));
        }
        if !events.is_empty() {
            self.panel.suspend(|| note(events.join("\n")));
        }
    }

    /// The line for whatever has happened to the step since the last look.
    fn event(&self, name: &str, step: &Step) -> Option<String> {
        let status = &step.status;
        let now = || Seen {
            state: status.state,
            attempts: status.attempts,
            since: Instant::now(),
            explained: false,
        };
        let mut seen = self.seen.borrow_mut();
        let seen = seen.entry(name.to_owned()).or_insert(Seen {
            state: StepState::Waiting,
            attempts: 0,
            ..now()
        });
        let has_changed = seen.state != status.state
            || (seen.attempts != status.attempts && step.sweep.is_none());
        if has_changed {
            *seen = now();
        }
        let is_plain = self.panel.is_hidden();
        let is_news = match status.state {
            StepState::Running => is_plain && (has_changed || seen.since.elapsed() >= PULSE),
            StepState::Waiting => has_changed && status.failure.is_some(),
            StepState::Queued => {
                is_plain
                    && !seen.explained
                    && status.reason.is_some()
                    && seen.since.elapsed() >= NOTABLE_WAIT
            }
            _ => has_changed,
        };
        is_news.then(|| {
            *seen = Seen {
                explained: true,
                ..now()
            };
            self.line(name, step, false)
        })
    }

    fn line(&self, name: &str, step: &Step, with_bar: bool) -> String {
        let status = &step.status;
        let is_running = status.state == StepState::Running;
        let mut facts = Vec::new();
        if status.started_at.is_some() && !status.cached && (is_running || status.state.has_ended())
        {
            facts.push(format::seconds(status.seconds));
        }
        let progress = status
            .progress
            .as_ref()
            .filter(|_| is_running && step.sweep.is_none());
        let share = match step.sweep {
            Some(counts) => Some((
                (counts.total - counts.pending - counts.running) as u64,
                counts.total as u64,
            )),
            None => progress.and_then(|progress| Some((progress.done, progress.total?))),
        };
        facts.extend(
            share
                .filter(|_| with_bar)
                .map(|(done, total)| bar(done, total)),
        );
        facts.extend(step.sweep.map(summary::sweep_counts));
        facts.extend(progress.map(summary::phase));
        facts.extend(ranks::brief(&status.ranks).filter(|_| is_running));
        if is_running && status.attempts > 1 && step.sweep.is_none() {
            facts.push(format!("attempt {}", status.attempts));
        }
        facts.extend(status.reason.clone().filter(|_| !is_running));
        let state = format::state(step);
        let rest =
            text::line(format!("{name:0$}  {1}", self.name_width, facts.join("  ")).trim_end());
        format!(
            "{:>9}  {rest}",
            format::state_style(state).for_stderr().apply_to(state)
        )
    }

    fn draw(&self, run: &Run) -> String {
        let (height, width) = Term::stderr().size();
        let in_state = |state| {
            run.steps
                .iter()
                .filter(move |(_, step)| step.status.state == state)
        };
        let retrying =
            in_state(StepState::Waiting).filter(|(_, step)| step.status.failure.is_some());
        let active = in_state(StepState::Running)
            .chain(retrying)
            .chain(in_state(StepState::Queued));
        let room = PANEL_STEPS.min(usize::from(height).saturating_sub(2));
        let mut lines: Vec<String> = active
            .take(room)
            .map(|(name, step)| self.line(name, step, true))
            .collect();
        let ended = run
            .steps
            .values()
            .filter(|step| step.status.state.has_ended())
            .count();
        let total = format!(
            "{:>9}  {ended} of {} steps",
            format::seconds(run.summary.seconds),
            run.steps.len()
        );
        lines.push(style(total).for_stderr().bold().to_string());
        let width = usize::from(width).saturating_sub(1).max(1);
        lines
            .iter()
            .map(|line| truncate_str(line, width, "…"))
            .collect::<Vec<_>>()
            .join("\n")
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.panel.finish_and_clear();
        if !self.quiet {
            note("");
        }
    }
}

fn bar(done: u64, total: u64) -> String {
    let filled = (done.min(total) as f64 / total.max(1) as f64 * BAR_WIDTH as f64) as usize;
    format!("{}{}", "━".repeat(filled), "─".repeat(BAR_WIDTH - filled))
}
