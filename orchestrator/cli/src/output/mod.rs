//! Results go to standard output; progress, logs and errors go to standard error.
//!
//! Whatever came from a user or a server passes through [`text`] on its way to either.

pub(crate) mod events;
pub(crate) mod figures;
pub(crate) mod format;
pub(crate) mod progress;
pub(crate) mod ranks;
pub(crate) mod rows;
pub(crate) mod summary;
pub(crate) mod table;
pub(crate) mod text;

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use anyhow::{Context, Result};
use console::style;
use millrace_artifacts::replace_file;
use millrace_contract::Failure;
use serde::Serialize;

use self::table::Table;

#[derive(clap::Args)]
pub(crate) struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Format {
    /// Prints `value` as JSON, or else what `for_people` makes of it.
    pub(crate) fn print<T: Serialize>(
        &self,
        value: &T,
        for_people: impl FnOnce(&T) -> String,
    ) -> Result<()> {
        if self.json {
            print_json(value)
        } else {
            print(for_people(value))
        }
    }

    /// Prints `items` as JSON, or else as a table with a row for each.
    pub(crate) fn table<T: Serialize, const N: usize>(
        &self,
        items: &[T],
        heading: [&'static str; N],
        row: impl Fn(&T) -> [String; N],
    ) -> Result<()> {
        self.print(&items, |_| {
            Table::new(heading, items.iter().map(row)).render()
        })
    }
}

/// Unlike `println!`, it does not panic on a closed pipe.
pub(crate) fn print(text: impl AsRef<str>) -> Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "{}", text.as_ref())
        .and_then(|()| out.flush())
        .context("could not write to standard output")
}

/// As [`print`], for a line with other people's text in it.
pub(crate) fn print_line(line: impl AsRef<str>) -> Result<()> {
    print(text::line(line.as_ref()))
}

pub(crate) fn print_json(value: &impl Serialize) -> Result<()> {
    print(text::json(&serde_json::to_string_pretty(value)?))
}

/// A line on standard error. Work goes on if no one is reading it.
pub(crate) fn note(text: impl AsRef<str>) {
    let _ = io::stderr().write_all(format!("{}\n", text.as_ref()).as_bytes());
}

/// As [`note`], for a line with other people's text in it.
pub(crate) fn note_line(line: impl AsRef<str>) {
    note(text::line(line.as_ref()));
}

pub(crate) fn warn(warning: &str) {
    let label = style("warning").for_stderr().yellow().bold();
    note(format!("{label}: {}", text::line(warning)));
}

pub(crate) fn warn_all(warnings: &[String]) {
    for warning in warnings {
        warn(warning);
    }
}

/// Replaces the file in one step.
pub(crate) fn save(to: &Path, bytes: impl AsRef<[u8]>) -> Result<(), Failure> {
    let failed = |error| Failure::io(format!("write {}", to.display()), &error);
    replace_file(to, |temporary| fs::write(temporary, &bytes).map_err(failed))
}
