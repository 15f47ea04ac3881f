//! Logs, stored as they arrive: a chunk of one attempt's lines to a row.

use jiff::Timestamp;
use millrace_api::{
    LogBatch, LogFilter, LogLine,
    limits::{LOG_LINE_OVERHEAD, MAX_LOG_BYTES_PER_ATTEMPT},
};
use millrace_contract::Level;
use millrace_pipeline::ids::{ExecutorId, RunId};
use serde::Deserialize;

use crate::{Db, Error, json};

const LEVELS: [(Level, char); 4] = [
    (Level::Debug, 'd'),
    (Level::Info, 'i'),
    (Level::Warn, 'w'),
    (Level::Error, 'e'),
];

/// Executors keep to the limit themselves, and then add the last lines. This stops one that does not.
const HARD_LIMIT_BYTES: u64 = MAX_LOG_BYTES_PER_ATTEMPT + (16 << 20);

/// A reply stops growing here, whatever its `limit`.
const MAX_REPLY_BYTES: usize = 8 << 20;

#[derive(Deserialize)]
struct Chunk {
    first_line: u64,
    step_name: String,
    item: usize,
    attempt: u32,
    rank: Option<u16>,
    received_at: Timestamp,
    levels: String,
    lines: String,
}

impl Db {
    /// Safe to repeat. Returns the run, if any line was stored.
    pub async fn append_log(
        &self,
        from: ExecutorId,
        token: Option<&str>,
        batch: &LogBatch,
    ) -> Result<Option<RunId>, Error> {
        let letter = |level| {
            LEVELS
                .iter()
                .find(|(known, _)| *known == level)
                .map_or('i', |(_, letter)| *letter)
        };
        let levels: String = batch.lines.iter().map(|line| letter(line.level)).collect();
        let texts: Vec<String> = batch
            .lines
            .iter()
            .map(|line| line.text.replace(['\0', '\n'], "\u{fffd}"))
            .collect();
        let lines = texts.join("\n");
        let bytes = (lines.len() + levels.len() * LOG_LINE_OVERHEAD) as i64;
        let (number, progress) = (
            i32::try_from(batch.number).unwrap_or(i32::MAX),
            batch.progress.as_ref().map(json),
        );
        let without_nul =
            |text: &Option<String>| text.as_ref().map(|text| text.replace('\0', "\u{fffd}"));
        let limit = HARD_LIMIT_BYTES.cast_signed();
        self.first(statement!(
            "logs/append",
            batch.attempt.0,
            from.0,
            number,
            bytes,
            progress,
            levels,
            lines,
            limit,
            token,
            without_nul(&batch.profile),
            without_nul(&batch.stacks),
            batch.pace.as_ref().map(json)
        ))
        .await
    }

    /// Up to `limit` matching lines, oldest first, and whether they are all there are in that direction.
    pub async fn log_lines(
        &self,
        run: RunId,
        filter: &LogFilter,
        limit: usize,
    ) -> Result<(Vec<LogLine>, bool), Error> {
        let backward = filter.tail.unwrap_or(false);
        let search = filter.search.as_ref().map(|search| search.to_lowercase());
        // Whether Postgres knows the case of other letters depends on its locale.
        let prefilter = search.as_deref().filter(|search| search.is_ascii());
        let (mut after, mut before) =
            (filter.after.unwrap_or(0), filter.before.unwrap_or(u64::MAX));
        let (mut found, mut bytes, mut chunks_at_once) = (Vec::new(), 0, 4);
        let complete = 'reading: loop {
            let signed = |id: u64| i64::try_from(id).unwrap_or(i64::MAX);
            let statement = if backward {
                statement!("logs/backward")
            } else {
                statement!("logs/forward")
            };
            let statement = statement
                .bind(run.0)
                .bind(signed(after))
                .bind(signed(before))
                .bind(&filter.step);
            let statement = statement
                .bind(filter.item.map(i64::from))
                .bind(prefilter)
                .bind(chunks_at_once as i64);
            let chunks: Vec<Chunk> = self
                .all(statement.bind(filter.rank.map(i32::from)).slow())
                .await?;
            for chunk in &chunks {
                let mut lines: Vec<_> = chunk
                    .lines()
                    .filter(|(id, ..)| after < *id && *id < before)
                    .collect();
                if backward {
                    lines.reverse();
                }
                for (id, level, text) in lines {
                    *(if backward { &mut before } else { &mut after }) = id;
                    if search
                        .as_ref()
                        .is_some_and(|search| !text.to_lowercase().contains(search))
                    {
                        continue;
                    }
                    if found.len() == limit || bytes > MAX_REPLY_BYTES {
                        break 'reading false;
                    }
                    bytes += text.len();
                    let (step, item, attempt) =
                        (chunk.step_name.clone(), chunk.item, chunk.attempt);
                    found.push(LogLine {
                        id,
                        at: chunk.received_at,
                        step,
                        item,
                        attempt,
                        rank: chunk.rank,
                        level,
                        text: text.to_owned(),
                    });
                }
            }
            if chunks.len() < chunks_at_once {
                break true;
            }
            // A chunk may hold one line or thousands, so ask for more only as they turn out small.
            chunks_at_once = (chunks_at_once * 2).min(128);
        };
        if backward {
            found.reverse();
        }
        Ok((found, complete))
    }
}

impl Chunk {
    fn lines(&self) -> impl Iterator<Item = (u64, Level, &str)> {
        let level = |letter| {
            LEVELS
                .iter()
                .find(|(_, known)| *known == letter)
                .map_or(Level::Info, |(level, _)| *level)
        };
        let lines = (self.first_line..)
            .zip(self.levels.chars())
            .zip(self.lines.split('\n'));
        lines.map(move |((id, letter), text)| (id, level(letter), text))
    }
}
