//! Logs, stored as they arrive: a chunk of one attempt's lines to a row.

use jiff::Timestamp;
use millrace_api::{
    LogBatch, LogFilter, LogLine,
    limits::{LOG_LINE_OVERHEAD, MAX_LOG_BYTES_PER_ATTEMPT},
};
use millrace_contract::Level;
use millrace_pipeline::ids::{ExecutorId, RunId};
use serde::Deserialize;

use crate::{Db, Error, Execute, json};

/// Executors keep to the limit themselves, and then add the last lines. This stops one that does
/// not.
const HARD_LIMIT_BYTES: u64 = MAX_LOG_BYTES_PER_ATTEMPT + (16 << 20);

/// A reply stops growing here, whatever its `limit`.
const MAX_REPLY_BYTES: usize = 8 << 20;

/// Stands in for what a stored text cannot hold.
const REPLACEMENT: &str = "\u{fffd}";

impl Db {
    /// Safe to repeat. Returns the run, if any line was stored.
    pub async fn append_log(
        &self,
        executor: ExecutorId,
        token: Option<&str>,
        batch: &LogBatch,
    ) -> Result<Option<RunId>, Error> {
        let mut levels = String::new();
        let mut texts = Vec::new();
        for line in &batch.lines {
            levels.push(letter_of(line.level));
            texts.push(line.text.replace(['\0', '\n'], REPLACEMENT));
        }
        let lines = texts.join("\n");
        let statement = statement!(
            "logs/append",
            attempt = batch.attempt,
            executor,
            token,
            number = i32::try_from(batch.number).unwrap_or(i32::MAX),
            bytes = lines.len() + levels.len() * LOG_LINE_OVERHEAD,
            max_bytes = HARD_LIMIT_BYTES,
            levels,
            lines,
            progress = batch.progress.as_ref().map(json),
            pace = batch.pace.as_ref().map(json),
            profile = batch.profile.as_deref().map(without_nul),
            stacks = batch.stacks.as_deref().map(without_nul),
        );
        self.first(statement).await
    }

    /// Up to `limit` matching lines, oldest first, and whether they are all there are in that
    /// direction.
    pub async fn log_lines(
        &self,
        run: RunId,
        filter: &LogFilter,
        limit: usize,
    ) -> Result<(Vec<LogLine>, bool), Error> {
        let mut scan = Scan {
            backward: filter.tail.unwrap_or(false),
            search: filter.search.as_deref().map(str::to_lowercase),
            after: filter.after.unwrap_or(0),
            before: filter.before.unwrap_or(u64::MAX),
            limit,
            found: Vec::new(),
            bytes: 0,
        };
        let mut chunks_at_once: usize = 4;
        let is_complete = loop {
            // Whether Postgres knows the case of other letters depends on its locale.
            let search = scan.search.as_ref().filter(|search| search.is_ascii());
            let statement = statement!(
                "logs/read",
                run,
                backward = scan.backward,
                after = scan.after,
                before = scan.before,
                step = filter.step.as_ref(),
                item = filter.item,
                rank = filter.rank,
                search,
                limit = chunks_at_once,
            );
            let chunks: Vec<Chunk> = self.all(statement.slow()).await?;
            if !chunks.iter().all(|chunk| scan.add(chunk)) {
                break false;
            }
            if chunks.len() < chunks_at_once {
                break true;
            }
            // A chunk may hold one line or thousands, so ask for more only as they turn out small.
            chunks_at_once = (chunks_at_once * 2).min(128);
        };
        if scan.backward {
            scan.found.reverse();
        }
        Ok((scan.found, is_complete))
    }
}

#[derive(Deserialize)]
struct Chunk {
    first_line: u64,
    step_name: String,
    item: usize,
    attempt: u32,
    rank: Option<u16>,
    received_at: Timestamp,
    /// A letter for each line.
    levels: String,
    lines: String,
}

/// A search through a log, from one end.
struct Scan {
    backward: bool,
    /// In lower case.
    search: Option<String>,
    /// The lines still to be read lie between these ids.
    after: u64,
    before: u64,
    limit: usize,
    found: Vec<LogLine>,
    bytes: usize,
}

impl Scan {
    /// Adds the chunk's matching lines. Returns false if the reply has no room for one of them.
    fn add(&mut self, chunk: &Chunk) -> bool {
        let mut lines: Vec<_> = (chunk.first_line..)
            .zip(chunk.levels.chars().zip(chunk.lines.split('\n')))
            .filter(|(id, _)| self.after < *id && *id < self.before)
            .collect();
        if self.backward {
            lines.reverse();
        }
        for (id, (letter, text)) in lines {
            if self.backward {
                self.before = id;
            } else {
                self.after = id;
            }
            if let Some(search) = &self.search
                && !text.to_lowercase().contains(search)
            {
                continue;
            }
            if self.found.len() == self.limit || self.bytes > MAX_REPLY_BYTES {
                return false;
            }
            self.bytes += text.len();
            self.found.push(LogLine {
                id,
                at: chunk.received_at,
                step: chunk.step_name.clone(),
                item: chunk.item,
                attempt: chunk.attempt,
                rank: chunk.rank,
                level: level_of(letter),
                text: text.to_owned(),
            });
        }
        true
    }
}

fn letter_of(level: Level) -> char {
    match level {
        Level::Debug => 'd',
        Level::Info => 'i',
        Level::Warn => 'w',
        Level::Error => 'e',
    }
}

fn level_of(letter: char) -> Level {
    match letter {
        'd' => Level::Debug,
        'w' => Level::Warn,
        'e' => Level::Error,
        _ => Level::Info,
    }
}

fn without_nul(text: &str) -> String {
    text.replace('\0', REPLACEMENT)
}
