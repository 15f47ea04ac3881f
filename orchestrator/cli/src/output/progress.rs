//! A run as it goes: a line for each event and, on a terminal, a live panel under them.

use std::{
    cell::RefCell,
    collections::HashMap,
    time::{Duration, Instant},
};

use console::{Term, style, truncate_str};
use indicatif::{ProgressBar, ProgressStyle};
use millrace_api::{LogLine, Run, Step, StepState, TaskStatus};
use millrace_client::Event;
use millrace_contract::Level;

use super::{format, note, note_line, ranks, summary, text};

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

impl Seen {
    fn now(status: &TaskStatus) -> Self {
        Self {
            state: status.state,
            attempts: status.attempts,
            since: Instant::now(),
            explained: false,
        }
    }
}

impl Progress {
    pub(crate) fn new(run: &Run, quiet: bool) -> Self {
        let mut panel = ProgressBar::hidden();
        if !quiet {
            let steps = format::counted(run.steps.len(), "step");
            let id = run.summary.id;
            note_line(format!("run {id} of {}: {steps}", run.summary.pipeline));
            panel = ProgressBar::no_length();
        }
        panel.set_style(ProgressStyle::with_template("{msg}").expect("a valid template"));
        let longest = run.steps.keys().map(|name| name.chars().count()).max();
        Self {
            quiet,
            panel,
            name_width: longest.unwrap_or(0).min(LONGEST_NAME),
            seen: RefCell::default(),
        }
    }

    pub(crate) fn say(&self, message: &str) {
        self.panel.suspend(|| note_line(message));
    }

    pub(crate) fn show(&self, event: Event<'_>) {
        match event {
            Event::Update {
                run,
                lines,
                is_behind,
            } if !self.quiet => self.update(run, lines, is_behind),
            Event::Outage(error) => self.say(&format!("{error}; waiting for it to come back")),
            _ => {}
        }
    }

    /// While the log `is_behind`, the ends of steps are held back, so that they follow their lines.
    fn update(&self, run: &Run, lines: &[LogLine], is_behind: bool) {
        let mut logs: HashMap<&str, Vec<String>> = HashMap::new();
        for line in lines.iter().filter(|line| line.level > Level::Debug) {
            let shown = style(format::log_line(line, run)).for_stderr().dim();
            let of_step = logs.entry(&line.step).or_default();
            of_step.push(format!("{:11}{shown}", ""));
        }
        let mut shown = Vec::new();
        for (name, step) in &run.steps {
            let mut news = None;
            if !is_behind && self.has_news(name, step) {
                news = Some(self.line(name, step, false));
            }
            // A start comes before the step's lines, and an end after them.
            shown.extend(news.take_if(|_| step.status.state == StepState::Running));
            shown.extend(logs.remove(name.as_str()).unwrap_or_default());
            shown.extend(news);
        }
        if !self.panel.is_hidden() {
            self.panel.set_message(self.draw(run));
        }
        if !shown.is_empty() {
            self.panel.suspend(|| note(shown.join("\n")));
        }
    }

    /// Whether the step has earned a line since the last look. Notes it as seen.
    fn has_news(&self, name: &str, step: &Step) -> bool {
        let status = &step.status;
        let mut seen = self.seen.borrow_mut();
        let seen = seen.entry(name.to_owned()).or_insert(Seen {
            state: StepState::Waiting,
            attempts: 0,
            ..Seen::now(status)
        });
        let is_retry = seen.attempts != status.attempts && step.sweep.is_none();
        let has_changed = seen.state != status.state || is_retry;
        if has_changed {
            *seen = Seen::now(status);
        }
        let is_plain = self.panel.is_hidden();
        let age = seen.since.elapsed();
        let is_news = match status.state {
            StepState::Running => is_plain && (has_changed || age >= PULSE),
            StepState::Waiting => has_changed && status.failure.is_some(),
            StepState::Queued => {
                is_plain && !seen.explained && status.reason.is_some() && age >= NOTABLE_WAIT
            }
            _ => has_changed,
        };
        if is_news {
            *seen = Seen::now(status);
            seen.explained = true;
        }
        is_news
    }

    fn line(&self, name: &str, step: &Step, with_bar: bool) -> String {
        let facts = facts(step, with_bar).join("  ");
        let rest = text::line(format!("{name:0$}  {facts}", self.name_width).trim_end());
        let state = format::state(step);
        let state = format::state_style(state).for_stderr().apply_to(state);
        format!("{state:>9}  {rest}")
    }

    fn draw(&self, run: &Run) -> String {
        let (height, width) = Term::stderr().size();
        let mut active = Vec::new();
        for (name, step) in &run.steps {
            match step.status.state {
                StepState::Running => active.push((0, name, step)),
                StepState::Waiting if step.status.failure.is_some() => active.push((1, name, step)),
                StepState::Queued => active.push((2, name, step)),
                _ => {}
            }
        }
        active.sort_by_key(|(order, ..)| *order);
        active.truncate(PANEL_STEPS.min(usize::from(height).saturating_sub(2)));
        let mut lines =
            Vec::from_iter(active.iter().map(|(_, name, it)| self.line(name, it, true)));

        let ended = run.steps.values().filter(|it| it.status.state.has_ended());
        let time = format::seconds(run.summary.seconds);
        let total = format!("{time:>9}  {} of {} steps", ended.count(), run.steps.len());
        lines.push(style(total).for_stderr().bold().to_string());
        let width = usize::from(width).saturating_sub(1).max(1);
        Vec::from_iter(lines.iter().map(|line| truncate_str(line, width, "…"))).join("\n")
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

/// What follows a step's state and name.
fn facts(step: &Step, with_bar: bool) -> Vec<String> {
    let status = &step.status;
    let is_running = status.state == StepState::Running;
    let mut facts = Vec::new();
    if status.started_at.is_some() && !status.cached && (is_running || status.state.has_ended()) {
        facts.push(format::seconds(status.seconds));
    }
    if let Some(counts) = step.sweep {
        let ended = counts.total - counts.pending - counts.running;
        facts.extend(with_bar.then(|| bar(ended as u64, counts.total as u64)));
        facts.push(summary::sweep_counts(counts));
        facts.extend(step.search.as_ref().and_then(summary::best_so_far));
    } else if is_running && let Some(progress) = &status.progress {
        if with_bar && let Some(total) = progress.total {
            facts.push(bar(progress.done, total));
        }
        facts.push(format::phase(progress));
    }
    if is_running {
        facts.extend(ranks::brief(&status.ranks));
        if status.attempts > 1 && step.sweep.is_none() {
            facts.push(format!("attempt {}", status.attempts));
        }
    } else {
        facts.extend(status.reason.clone());
    }
    facts
}

fn bar(done: u64, total: u64) -> String {
    let filled = (done.min(total) as f64 / total.max(1) as f64 * BAR_WIDTH as f64) as usize;
    format!("{}{}", "━".repeat(filled), "─".repeat(BAR_WIDTH - filled))
}
