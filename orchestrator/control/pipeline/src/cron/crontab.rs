//! Reads a crontab line and hands it to the `cron` crate, which would otherwise want seconds, count Sunday
//! as 1 and join the two day fields with AND. The crate only ever sees plain lists and wall-clock times.

use std::{collections::BTreeSet, iter, str::FromStr};

use jiff::{civil::DateTime, tz::Offset};

const MAX_BYTES: usize = 1000;

pub(crate) struct Crontab {
    /// A time is due if it matches any of these.
    alternatives: Vec<::cron::Schedule>,
    fixed_time: bool,
}

struct Field {
    name: &'static str,
    first: u32,
    last: u32,
    /// From `first` on.
    names: &'static [&'static str],
}

const MINUTE: Field = Field {
    name: "minute",
    first: 0,
    last: 59,
    names: &[],
};
const HOUR: Field = Field {
    name: "hour",
    first: 0,
    last: 23,
    names: &[],
};
const DAY: Field = Field {
    name: "day of the month",
    first: 1,
    last: 31,
    names: &[],
};
const MONTH: Field = Field {
    name: "month",
    first: 1,
    last: 12,
    names: &[
        "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
    ],
};
/// Sunday is both 0 and 7.
const WEEKDAY: Field = Field {
    name: "day of the week",
    first: 0,
    last: 7,
    names: &["sun", "mon", "tue", "wed", "thu", "fri", "sat"],
};

impl Crontab {
    pub(super) fn has_fixed_time(&self) -> bool {
        self.fixed_time
    }

    /// The wall-clock times later than `start` that match, in order.
    pub(super) fn times_after(&self, start: DateTime) -> impl Iterator<Item = DateTime> + use<> {
        let second = Offset::UTC
            .to_timestamp(start)
            .map_or(0, |start| start.as_second());
        let start = chrono::DateTime::from_timestamp(second.max(0), 0).unwrap_or_default();
        let mut streams: Vec<_> = self
            .alternatives
            .iter()
            .map(|each| each.after_owned(start).peekable())
            .collect();
        iter::from_fn(move || {
            let next = streams
                .iter_mut()
                .filter_map(|stream| stream.peek().copied())
                .min()?;
            for stream in &mut streams {
                stream.next_if_eq(&next);
            }
            jiff::Timestamp::from_second(next.timestamp())
                .ok()
                .map(|time| Offset::UTC.to_datetime(time))
        })
    }
}

impl FromStr for Crontab {
    type Err = String;

    fn from_str(line: &str) -> Result<Self, String> {
        if line.len() > MAX_BYTES {
            return Err(format!(
                "the cron line is longer than the limit of {MAX_BYTES} bytes"
            ));
        }
        let fields: Vec<&str> = expand_name(line.trim())?.split_whitespace().collect();
        let [minute, hour, day, month, weekday] = fields[..] else {
            return Err(format!(
                "a cron line has five fields (minute, hour, day of the month, month, day of the week), but this has {}",
                fields.len()
            ));
        };
        let (minutes, hours) = (list(MINUTE.parse(minute)?), list(HOUR.parse(hour)?));
        let (days, months) = (list(DAY.parse(day)?), list(MONTH.parse(month)?));
        let weekdays = list(
            WEEKDAY
                .parse(weekday)?
                .into_iter()
                .map(|day| day % 7 + 1)
                .collect(),
        );

        let both_must_match = day.starts_with('*') || weekday.starts_with('*');
        let day_rules = match both_must_match {
            true => vec![(&*days, &*weekdays)],
            false => vec![(&*days, "*"), ("*", &*weekdays)],
        };
        let schedule =
            |(days, weekdays)| format!("0 {minutes} {hours} {days} {months} {weekdays}").parse();
        let alternatives: Result<_, ::cron::error::Error> =
            day_rules.into_iter().map(schedule).collect();
        let crontab = Self {
            alternatives: alternatives
                .map_err(|error| format!("the cron line is not valid: {error}"))?,
            fixed_time: !minute.contains(['*', '/']) && !hour.contains(['*', '/']),
        };
        if crontab
            .times_after(DateTime::constant(2000, 1, 1, 0, 0, 0, 0))
            .next()
            .is_none()
        {
            return Err(format!(
                "`{line}` would never fire: month `{month}` has no day `{day}`"
            ));
        }
        Ok(crontab)
    }
}

impl Field {
    fn parse(&self, text: &str) -> Result<BTreeSet<u32>, String> {
        let mut values = BTreeSet::new();
        for part in text.split(',') {
            let (range, step) = part
                .split_once('/')
                .map_or((part, None), |(range, step)| (range, Some(step)));
            let (from, to) = match range.split_once('-') {
                None if range == "*" => (self.first, self.last),
                None if step.is_some() => {
                    let whole = part.replacen('/', &format!("-{}/", self.last), 1);
                    return Err(format!(
                        "a step needs a range: write `{whole}` for the {}",
                        self.name
                    ));
                }
                None => (self.value(range)?, self.value(range)?),
                Some((from, to)) => match (self.value(from)?, self.value(to)?) {
                    (from @ 1.., 0) if self.last == WEEKDAY.last => (from, WEEKDAY.last),
                    range => range,
                },
            };
            if from > to {
                return Err(format!(
                    "the range `{range}` runs backwards; write it as two ranges"
                ));
            }
            let step = step
                .map_or(Some(1), |step| step.parse().ok())
                .filter(|step| (1..=self.last + 1).contains(step));
            let step = step.ok_or_else(|| {
                format!("the step in `{part}` must be from 1 to {}", self.last + 1)
            })?;
            values.extend((from..=to).step_by(step as usize));
        }
        Ok(values)
    }

    fn value(&self, text: &str) -> Result<u32, String> {
        let named = self
            .names
            .iter()
            .position(|name| name.eq_ignore_ascii_case(text));
        let value = named
            .map(|index| self.first + index as u32)
            .or_else(|| text.parse().ok());
        value
            .filter(|value| (self.first..=self.last).contains(value))
            .ok_or_else(|| {
                let or_name = self
                    .names
                    .get(1)
                    .map(|name| format!(" or a name such as `{name}`"))
                    .unwrap_or_default();
                format!(
                    "the {} must be from {} to {}{or_name}, but it is `{text}`",
                    self.name, self.first, self.last
                )
            })
    }
}

fn expand_name(line: &str) -> Result<&str, String> {
    match line {
        "@hourly" => Ok("0 * * * *"),
        "@daily" | "@midnight" => Ok("0 0 * * *"),
        "@weekly" => Ok("0 0 * * 0"),
        "@monthly" => Ok("0 0 1 * *"),
        "@yearly" | "@annually" => Ok("0 0 1 1 *"),
        _ if line.starts_with('@') => Err(format!(
            "`{line}` names no time; use `@hourly`, `@daily`, `@weekly`, `@monthly` or `@yearly`"
        )),
        _ => Ok(line),
    }
}

fn list(values: BTreeSet<u32>) -> String {
    values
        .iter()
        .map(u32::to_string)
        .collect::<Vec<_>>()
        .join(",")
}
