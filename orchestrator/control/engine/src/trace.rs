//! A run's place in a distributed trace.
//!
//! Span ids are derived, not drawn, so that any server can end a span that another began, also
//! after a restart.

use std::fmt;

use millrace_contract::Digest;
use millrace_pipeline::ids::RunId;
use serde::{Deserialize, Serialize};

use crate::{RunStatus, Task, TaskAt};

/// A span, as the W3C `traceparent` header names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct TraceParent {
    pub trace: u128,
    pub span: u64,
    pub sampled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunTrace {
    /// The run has spans: under the submitter's, or else in a trace whose id is the run's.
    Recorded { parent: Option<TraceParent> },
    /// It has none, but its steps are still told the submitter's.
    Relayed(TraceParent),
}

impl TraceParent {
    /// `None` for an invalid header, which the standard says to ignore.
    pub fn parse(header: &str) -> Option<Self> {
        let mut fields = header.trim().split('-');
        let version = parse_hex(fields.next()?, 2)?;
        let trace = parse_hex(fields.next()?, 32)?;
        let span = parse_hex(fields.next()?, 16)? as u64;
        let flags = parse_hex(fields.next()?, 2)?;
        // A later version may add fields.
        let is_valid =
            trace != 0 && span != 0 && version != 0xff && (version > 0 || fields.next().is_none());
        is_valid.then_some(Self {
            trace,
            span,
            sampled: flags & 1 == 1,
        })
    }

    /// The child of this span that `key` stands for.
    #[must_use]
    pub fn child(self, key: impl fmt::Display) -> Self {
        let digest = Digest::of(format!("{:x}/{key}", self.span).as_bytes());
        let span = u64::from_le_bytes(std::array::from_fn(|at| digest.as_bytes()[at]));
        Self {
            span: span.max(1),
            ..self
        }
    }
}

fn parse_hex(field: &str, digits: usize) -> Option<u128> {
    if field.len() != digits || field.contains(|c| !matches!(c, '0'..='9' | 'a'..='f')) {
        return None;
    }
    u128::from_str_radix(field, 16).ok()
}

impl RunTrace {
    /// The run's own span, if it is recorded. A run that is retried in place gets a new one.
    pub fn run_span(self, run: RunId, status: &RunStatus) -> Option<TraceParent> {
        let Self::Recorded { parent } = self else {
            return None;
        };
        let trace = parent.map_or(run.0.as_u128(), |parent| parent.trace);
        let retried = status.retried_at.map_or(0, |time| time.as_microsecond());
        let root = TraceParent {
            trace,
            span: 0,
            sampled: true,
        };
        Some(root.child(format_args!("{run}/{retried}")))
    }

    /// The span that a task's attempts go under.
    pub fn task_span(
        self,
        run: RunId,
        status: &RunStatus,
        at: TaskAt,
        task: &Task,
    ) -> Option<TraceParent> {
        if let Self::Relayed(submitter) = self {
            return Some(submitter);
        }
        let parent = self.run_span(run, status)?;
        Some(parent.child(format_args!("{}/{}/{}", at.step, at.item, task.remade)))
    }
}

impl fmt::Display for TraceParent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flags = u8::from(self.sampled);
        write!(f, "00-{:032x}-{:016x}-{flags:02x}", self.trace, self.span)
    }
}

impl From<TraceParent> for String {
    fn from(parent: TraceParent) -> Self {
        parent.to_string()
    }
}

impl TryFrom<String> for TraceParent {
    type Error = &'static str;

    fn try_from(header: String) -> Result<Self, Self::Error> {
        Self::parse(&header).ok_or("not a W3C traceparent")
    }
}

#[cfg(test)]
mod tests {
    use super::TraceParent;

    #[test]
    fn only_a_valid_header_is_continued() {
        let header = "00-0af7651916cd43dd8448eb211c80319c-00f067aa0ba902b7-01";
        let read = |header: &str| TraceParent::parse(header).map(String::from);
        assert_eq!(read(header).as_deref(), Some(header));
        assert_eq!(
            read(&format!("01{}-more", &header[2..])).as_deref(),
            Some(header)
        );
        let zero_span = header.replace("00f067aa0ba902b7", "0000000000000000");
        for invalid in [
            &header[..54],
            &header.to_uppercase(),
            &format!("{header}-more"),
            &format!("ff{}", &header[2..]),
            &zero_span,
            "",
        ] {
            assert_eq!(read(invalid), None, "{invalid}");
        }
    }
}
