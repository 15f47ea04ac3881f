//! Reads a crontab line and hands it to the `cron` crate, which would otherwise want seconds, count
//! Sunday as 1 and join the two day fields with AND. The crate only ever sees plain lists and
//! wall-clock times.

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

const MINUTE: Field = Field::new("minute", 0, 59, &[]);
const HOUR: Field = Field::new("hour", 0, 23, &[]);
const DAY: Field = Field::new("day of the month", 1, 31, &[]);
const MONTH: Field = Field::new("month", 1, 12, &MONTHS);
/// Sunday is both 0 and 7.
const WEEKDAY: Field = Field::new("day of the week", 0, 7, &WEEKDAYS);

const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

impl Crontab {
    pub(super) fn has_fixed_time(&self) -> bool {
        self.fixed_time
    }

    /// The wall-clock times later than `start` that match, in order.
    pub(super) fn times_after(&self, start: DateTime) -> impl Iterator<Item = DateTime> + use<> {
        let start = Offset::UTC.to_timestamp(start);
        let second = start.map_or(0, |start| start.as_second());
        let start = chrono::DateTime::from_timestamp(second.max(0), 0).unwrap_or_default();
        let streams = self.alternatives.iter().map(|each| each.after_owned(start));
        let mut streams: Vec<_> = streams.map(Iterator::peekable).collect();
        iter::from_fn(move || {
            let next = *streams.iter_mut().filter_map(|it| it.peek()).min()?;
            for stream in &mut streams {
                stream.next_if_eq(&next);
            }
            let time = jiff::Timestamp::from_second(next.timestamp()).ok()?;
            Some(Offset::UTC.to_datetime(time))
        })
    }
}

impl FromStr for Crontab {
    type Err = String;

    fn from_str(line: &str) -> Result<Self, String> {
        if line.len() > MAX_BYTES {
            let message = format!("the cron line is longer than the limit of {MAX_BYTES} bytes");
            return Err(message);
        }
        let fields: Vec<&str> = expand_name(line.trim())?.split_whitespace().collect();
        let [minute, hour, day, month, weekday] = fields[..] else {
            return Err(format!(
                "a cron line has five fields (minute, hour, day of the month, month, day of the \
                 week), but this has {}",
                fields.len()
            ));
        };
        let minutes = list(MINUTE.parse(minute)?);
        let hours = list(HOUR.parse(hour)?);
        let days = list(DAY.parse(day)?);
        let months = list(MONTH.parse(month)?);
        let weekdays = WEEKDAY.parse(weekday)?;
        let weekdays = list(weekdays.iter().map(|day| day % 7 + 1).collect());

        let both_must_match = day.starts_with('*') || weekday.starts_with('*');
        let day_rules = if both_must_match {
            vec![(&*days, &*weekdays)]
        } else {
            vec![(&*days, "*"), ("*", &*weekdays)]
        };
        let mut alternatives = Vec::new();
        for (days, weekdays) in day_rules {
            match format!("0 {minutes} {hours} {days} {months} {weekdays}").parse() {
                Ok(schedule) => alternatives.push(schedule),
                Err(error) => return Err(format!("the cron line is not valid: {error}")),
            }
        }
        let crontab = Self {
            alternatives,
            fixed_time: !minute.contains(['*', '/']) && !hour.contains(['*', '/']),
        };
        let long_ago = DateTime::constant(2000, 1, 1, 0, 0, 0, 0);
        if crontab.times_after(long_ago).next().is_none() {
            let message = format!("`{line}` would never fire: month `{month}` has no day `{day}`");
            return Err(message);
        }
        Ok(crontab)
    }
}

impl Field {
    const fn new(name: &'static str, first: u32, last: u32, names: &'static [&str]) -> Self {
        Self {
            name,
            first,
            last,
            names,
        }
    }

    fn parse(&self, text: &str) -> Result<BTreeSet<u32>, String> {
        let Self { name, last, .. } = self;
        let mut values = BTreeSet::new();
        for part in text.split(',') {
            let (range, step) = part.split_once('/').unwrap_or((part, "1"));
            let (from, to) = match range.split_once('-') {
                None if range == "*" => (self.first, self.last),
                None if part.contains('/') => {
                    let whole = format!("{range}-{last}/{step}");
                    return Err(format!(
                        "a step needs a range: write `{whole}` for the {name}"
                    ));
                }
                None => (self.value(range)?, self.value(range)?),
                Some((from, to)) => match (self.value(from)?, self.value(to)?) {
                    (from @ 1.., 0) if self.last == WEEKDAY.last => (from, WEEKDAY.last),
                    range => range,
                },
            };
            if from > to {
                let message = format!("the range `{range}` runs backwards; write it as two ranges");
                return Err(message);
            }
            let longest = last + 1;
            let step: u32 = step.parse().unwrap_or(0);
            if !(1..=longest).contains(&step) {
                return Err(format!("the step in `{part}` must be from 1 to {longest}"));
            }
            values.extend((from..=to).step_by(step as usize));
        }
        Ok(values)
    }

    fn value(&self, text: &str) -> Result<u32, String> {
        let mut names = self.names.iter();
        if let Some(index) = names.position(|name| name.eq_ignore_ascii_case(text)) {
            return Ok(self.first + index as u32);
        }
        if let Ok(value) = text.parse()
            && (self.first..=self.last).contains(&value)
        {
            return Ok(value);
        }
        let mut expected = format!("from {} to {}", self.first, self.last);
        if let Some(example) = self.names.get(1) {
            expected += &format!(" or a name such as `{example}`");
        }
        let name = self.name;
        Err(format!("the {name} must be {expected}, but it is `{text}`"))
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
    let texts: Vec<String> = values.iter().map(u32::to_string).collect();
    texts.join(",")
}
