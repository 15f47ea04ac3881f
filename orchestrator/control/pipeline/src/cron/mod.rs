//! Schedules, with the meaning that their lines have in a Unix crontab.
//!
//! `crontab` gives the wall-clock times that match, and jiff turns them into instants.

mod crontab;
#[cfg(test)]
mod tests;

use std::{
    collections::VecDeque,
    iter::{self, Peekable},
};

use jiff::{
    SignedDuration, Timestamp,
    civil::DateTime,
    tz::{AmbiguousOffset, TimeZone},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) use self::crontab::Crontab;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Schedule {
    /// Five fields, or a name such as `@daily`.
    pub cron: String,
    /// An IANA name, such as `Europe/Paris`.
    #[serde(default = "utc")]
    pub timezone: String,
    #[serde(default)]
    pub overlap: Overlap,
    #[serde(default)]
    pub catchup: Catchup,
}

/// What a tick does while the schedule's last run is still going.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Overlap {
    #[default]
    Skip,
    Queue,
    Allow,
}

/// Which of the ticks that passed while no server was up still fire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Catchup {
    None,
    #[default]
    Latest,
    All,
}

impl Schedule {
    /// In UTC, with the default policies.
    pub fn new(cron: &str) -> Self {
        Self {
            cron: cron.to_owned(),
            timezone: utc(),
            overlap: Overlap::default(),
            catchup: Catchup::default(),
        }
    }

    /// The ticks later than `after`, in order, up to the end of the year 2100.
    ///
    /// When clocks change, a line with a fixed time fires once: at the end of a skipped hour, or on
    /// the first pass of a repeated one. A line with `*` or `/` in its minute or hour follows the
    /// clock as it reads.
    pub fn ticks_after(
        &self,
        after: Timestamp,
    ) -> Result<impl Iterator<Item = Timestamp> + use<>, String> {
        let crontab: Crontab = self.cron.parse()?;
        let zone = time_zone(&self.timezone)?;
        // If clocks are about to go back, times that have already passed once will come again.
        let soon = after.checked_add(SignedDuration::from_hours(24));
        let offset = zone
            .to_offset(after)
            .min(zone.to_offset(soon.unwrap_or(after)));
        let fixed_time = crontab.has_fixed_time();
        let times = crontab.times_after(offset.to_datetime(after));
        let passes = times.filter_map(move |time| passes(&zone, time, fixed_time));
        let mut last = after;
        Ok(in_order(passes.peekable()).filter(move |&tick| {
            let is_new = tick > last;
            last = last.max(tick);
            is_new
        }))
    }
}

pub(crate) fn time_zone(name: &str) -> Result<TimeZone, String> {
    if let Ok(zone) = TimeZone::get(name)
        && !zone.is_unknown()
    {
        return Ok(zone);
    }
    let names = Vec::from_iter(jiff::tz::db().available().map(|name| name.to_string()));
    let hint = match millrace_contract::nearest(name, names.iter().map(String::as_str)) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => "use a name such as `Europe/Paris` or `UTC`".to_owned(),
    };
    Err(format!("there is no time zone `{name}`; {hint}"))
}

/// When a wall-clock time fires, and when it fires again if the clock repeats it.
fn passes(
    zone: &TimeZone,
    time: DateTime,
    fixed_time: bool,
) -> Option<(Timestamp, Option<Timestamp>)> {
    match zone.to_ambiguous_timestamp(time).offset() {
        AmbiguousOffset::Unambiguous { offset } => Some((offset.to_timestamp(time).ok()?, None)),
        AmbiguousOffset::Fold { before, after } => {
            let again = if fixed_time {
                None
            } else {
                after.to_timestamp(time).ok()
            };
            Some((before.to_timestamp(time).ok()?, again))
        }
        AmbiguousOffset::Gap { after, .. } if fixed_time => {
            let change = zone.following(after.to_timestamp(time).ok()?).next()?;
            Some((change.timestamp(), None))
        }
        AmbiguousOffset::Gap { .. } => None,
    }
}

/// Holds each second pass back until the first passes before it are out.
fn in_order(
    mut passes: Peekable<impl Iterator<Item = (Timestamp, Option<Timestamp>)>>,
) -> impl Iterator<Item = Timestamp> {
    let mut repeats = VecDeque::new();
    iter::from_fn(move || {
        match passes.next_if(|(first, _)| repeats.front().is_none_or(|repeat| first < repeat)) {
            Some((first, second)) => {
                repeats.extend(second);
                Some(first)
            }
            None => repeats.pop_front(),
        }
    })
}

fn utc() -> String {
    "UTC".to_owned()
}
