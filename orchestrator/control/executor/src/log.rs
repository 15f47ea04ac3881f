//! One attempt's log and progress on their way to the server, in bounded memory.

use std::{
    collections::VecDeque,
    time::{Duration, SystemTime},
};

use millrace_api::{
    AttemptId, ExecutorId, LogBatch, NewLogLine, Pace,
    limits::{
        LOG_LINE_OVERHEAD, MAX_LOG_BYTES_PER_ATTEMPT, MAX_LOG_LINE_BYTES, MAX_PROFILE_BYTES,
        MAX_STACKS_BYTES,
    },
};
use millrace_client::Client;
use millrace_contract::{Level, Progress};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{grants::Mask, outage::RETRY_DELAY};

/// Lines gather for this long before they are sent.
const GATHER: Duration = Duration::from_millis(100);
/// After a batch, progress alone waits this much longer, since each batch costs the server a
/// commit.
const PROGRESS_REST: Duration = Duration::from_millis(400);
const BATCH_BYTES: usize = 128 << 10;

/// Past this much unsent, the step is made to wait; or, if the server is away, lines are dropped so
/// that it need not.
const BUFFER_BYTES: usize = 4 << 20;

/// The lines that a failure report shows, and that are kept even when others are dropped.
const TAIL_LINES: usize = 20;
const TAIL_LINE_BYTES: usize = 1000;

/// A plugin may name a new phase as often as it likes.
const MAX_PHASES: usize = 64;

const CUT_MARK: &str = " [cut]";
const SEND_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct Log {
    mask: Mask,
    state: Mutex<State>,
    /// Wakes the sender.
    added: Notify,
    /// Wakes a step that waits for room.
    sent: Notify,
}

#[derive(Default)]
struct State {
    unsent: VecDeque<NewLogLine>,
    unsent_bytes: usize,
    accepted_bytes: u64,
    /// Since the last line that was kept.
    dropped: usize,
    tail: VecDeque<NewLogLine>,
    progress: Option<Progress>,
    pace: Option<Pace>,
    phases: Vec<(String, SystemTime)>,
    profile: Option<String>,
    stacks: Option<String>,
    server_away: bool,
    closed: bool,
}

impl Log {
    pub(crate) fn new(mask: Mask) -> Self {
        Self {
            mask,
            ..Self::default()
        }
    }

    pub(crate) async fn write(&self, level: Level, mut message: String) {
        self.mask.text(&mut message);
        for text in message.strip_suffix('\n').unwrap_or(&message).split('\n') {
            loop {
                let sent = self.sent.notified();
                if self.state.lock().try_add(level, text) {
                    break;
                }
                sent.await;
            }
            self.added.notify_one();
        }
    }

    pub(crate) fn set_progress(&self, mut progress: Progress) {
        self.mask.text(&mut progress.phase);
        progress.phase = cut(&progress.phase, 200);
        let mut state = self.state.lock();
        let phases = &mut state.phases;
        let is_new = phases.last().is_none_or(|(it, _)| *it != progress.phase);
        if is_new && phases.len() < MAX_PHASES {
            phases.push((progress.phase.clone(), SystemTime::now()));
        }
        state.progress = Some(progress);
        self.added.notify_one();
    }

    pub(crate) fn set_pace(&self, pace: Pace) {
        self.state.lock().pace = Some(pace);
        self.added.notify_one();
    }

    /// The phases that progress has named, each with its start.
    pub(crate) fn take_phases(&self) -> Vec<(String, SystemTime)> {
        std::mem::take(&mut self.state.lock().phases)
    }

    pub(crate) fn set_profile(&self, folded: String) {
        self.state.lock().profile = Some(folded).filter(|folded| folded.len() <= MAX_PROFILE_BYTES);
        self.added.notify_one();
    }

    pub(crate) fn set_stacks(&self, stacks: String) {
        self.state.lock().stacks = Some(self.fit_stacks(stacks));
        self.added.notify_one();
    }

    /// Masks a stack dump, which may hold a command line, and cuts it to the limit.
    pub(crate) fn fit_stacks(&self, mut stacks: String) -> String {
        self.mask.text(&mut stacks);
        cut(stacks.trim_end(), MAX_STACKS_BYTES)
    }

    /// Lets [`Log::ship`] end once all is sent, and returns the last lines. The last progress
    /// matters only to someone looking into a failure.
    pub(crate) fn close(&self, failed: bool) -> Vec<String> {
        let mut state = self.state.lock();
        let rescued = state.dropped.min(state.tail.len());
        state.dropped -= rescued;
        state.note_dropped();
        let tail = state.tail.clone();
        for line in tail.range(tail.len() - rescued..) {
            state.enqueue(line.clone());
        }
        state.closed = true;
        self.added.notify_one();
        if !failed {
            state.progress = None;
            return Vec::new();
        }
        tail.into_iter().map(|line| line.text).collect()
    }

    /// Sends what is written until the log is closed and empty, through any outage.
    pub(crate) async fn ship(&self, client: &Client, executor: ExecutorId, attempt: AttemptId) {
        for number in 1.. {
            if !self.gather().await {
                return;
            }
            let batch = self.state.lock().take_batch(attempt, number);
            while let Err(error) = client.ship_logs(executor, &batch, SEND_TIMEOUT).await
                && error.is_transient()
            {
                self.state.lock().server_away = true;
                self.sent.notify_waiters();
                tokio::time::sleep(RETRY_DELAY).await;
            }
            self.state.lock().server_away = false;
            self.sent.notify_waiters();
            let more_than_progress = async {
                while !self.state.lock().has_text_or_ended() {
                    self.added.notified().await;
                }
            };
            let _ = tokio::time::timeout(PROGRESS_REST, more_than_progress).await;
        }
    }

    /// Waits until there is a batch worth sending. Returns false if there never will be.
    async fn gather(&self) -> bool {
        while self.state.lock().is_empty() {
            if self.state.lock().closed {
                return false;
            }
            self.added.notified().await;
        }
        let enough = async {
            while !self.state.lock().is_urgent() {
                self.added.notified().await;
            }
        };
        let _ = tokio::time::timeout(GATHER, enough).await;
        !self.state.lock().is_empty()
    }
}

impl State {
    /// Returns false if the writer must wait for room.
    fn try_add(&mut self, level: Level, text: &str) -> bool {
        let is_full = self.unsent_bytes >= BUFFER_BYTES;
        if is_full && !self.server_away {
            return false;
        }
        let text = text.strip_suffix('\r').unwrap_or(text);
        let text = text.replace('\0', "\u{fffd}");
        if self.tail.len() == TAIL_LINES {
            self.tail.pop_front();
        }
        self.tail.push_back(line(level, &text, TAIL_LINE_BYTES));
        if is_full || self.accepted_bytes >= MAX_LOG_BYTES_PER_ATTEMPT {
            self.dropped += 1;
        } else {
            self.note_dropped();
            self.enqueue(line(level, &text, MAX_LOG_LINE_BYTES));
        }
        true
    }

    fn note_dropped(&mut self) {
        let count = std::mem::take(&mut self.dropped);
        if count == 0 {
            return;
        }
        let text = if self.accepted_bytes >= MAX_LOG_BYTES_PER_ATTEMPT {
            let limit = MAX_LOG_BYTES_PER_ATTEMPT >> 20;
            format!("[{count} lines dropped: an attempt keeps {limit} MiB of log]")
        } else {
            format!("[{count} lines dropped: the server was away]")
        };
        self.enqueue(line(Level::Warn, &text, MAX_LOG_LINE_BYTES));
    }

    fn enqueue(&mut self, line: NewLogLine) {
        self.unsent_bytes += size(&line);
        self.accepted_bytes += size(&line) as u64;
        self.unsent.push_back(line);
    }

    fn take_batch(&mut self, attempt: AttemptId, number: u32) -> LogBatch {
        let mut lines = Vec::new();
        let mut bytes = 0;
        while bytes < BATCH_BYTES
            && let Some(line) = self.unsent.pop_front()
        {
            bytes += size(&line);
            lines.push(line);
        }
        self.unsent_bytes -= bytes;
        LogBatch {
            attempt,
            number,
            lines,
            progress: self.progress.take(),
            pace: self.pace.take(),
            profile: self.profile.take(),
            stacks: self.stacks.take(),
        }
    }

    fn is_empty(&self) -> bool {
        let has_moved = self.progress.is_some() || self.pace.is_some();
        self.unsent.is_empty() && !has_moved && self.profile.is_none() && self.stacks.is_none()
    }

    fn has_text_or_ended(&self) -> bool {
        self.closed || !self.unsent.is_empty() || self.stacks.is_some()
    }

    fn is_urgent(&self) -> bool {
        self.closed || self.unsent_bytes >= BATCH_BYTES
    }
}

fn line(level: Level, text: &str, limit: usize) -> NewLogLine {
    let text = cut(text, limit);
    NewLogLine { level, text }
}

fn size(line: &NewLogLine) -> usize {
    line.text.len() + LOG_LINE_OVERHEAD
}

fn cut(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let end = text.floor_char_boundary(limit - CUT_MARK.len());
    format!("{}{CUT_MARK}", &text[..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn while_the_server_is_away_the_middle_is_dropped_and_the_end_kept() {
        let log = Log::default();
        log.state.lock().server_away = true;
        for number in 0..10_000 {
            log.write(Level::Info, format!("{number:<992}")).await;
        }
        assert_eq!(log.close(true).last().unwrap().trim(), "9999");

        let state = log.state.lock();
        let texts: Vec<&str> = state.unsent.iter().map(|line| line.text.trim()).collect();
        assert_eq!(
            texts[4095..4098],
            ["4095", "[5884 lines dropped: the server was away]", "9980"]
        );
        assert_eq!(texts.len(), 4096 + 1 + TAIL_LINES);
    }
}
