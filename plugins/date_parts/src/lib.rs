//! Splits each timestamp into calendar parts, such as its month and weekday.

use millrace_sdk::{Batch, Column, DataType, Field, Mapping, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const DAY: i64 = 24 * 60 * 60;

pub struct DateParts {
    options: Options,
    fields: Vec<Field>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// Each becomes a column of integers called COLUMN_PART. `weekday` counts from Monday as 0, and `week`
    /// is the ISO week.
    #[schemars(length(min = 1), extend("uniqueItems" = true))]
    parts: Vec<Part>,
    /// Hours to add to UTC first.
    #[schemars(range(min = -24, max = 24))]
    utc_offset: f64,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Part {
    Year,
    Quarter,
    Month,
    Week,
    Day,
    DayOfYear,
    Weekday,
    IsWeekend,
    Hour,
    Minute,
    Second,
}

impl Default for Options {
    fn default() -> Self {
        use Part::{Day, Hour, Month, Weekday, Year};
        Self {
            parts: vec![Year, Month, Day, Weekday, Hour],
            utc_offset: 0.0,
        }
    }
}

impl Mapping for DateParts {
    type Options = Options;

    const ACCEPTS: &[DataType] = &[DataType::Timestamp];

    fn new(options: Options, fields: &[Field]) -> Result<Self> {
        let fields = fields.to_vec();
        Ok(Self { options, fields })
    }

    fn outputs(&self) -> Vec<Field> {
        let mut outputs = Vec::new();
        for field in &self.fields {
            for part in &self.options.parts {
                let part = millrace_sdk::json!(part);
                let name = format!("{}_{}", field.name, part.as_str().unwrap_or_default());
                outputs.push(Field::new(name, DataType::Integer));
            }
        }
        outputs
    }

    fn apply(&self, batch: Batch) -> Result<Vec<Column>> {
        let offset = (self.options.utc_offset * 3600.0).round() as i64;
        let mut outputs = Vec::new();
        for column in &batch.columns {
            for part in &self.options.parts {
                let times = column.integers()?;
                let cells =
                    times.map(|micros| Some(part.of(micros?.div_euclid(1_000_000) + offset)));
                outputs.push(cells.collect());
            }
        }
        Ok(outputs)
    }
}

impl Part {
    fn of(self, seconds: i64) -> i64 {
        let days = seconds.div_euclid(DAY);
        let time = seconds.rem_euclid(DAY);
        // 1970-01-01 was a Thursday.
        let weekday = (days + 3).rem_euclid(7);
        match self {
            Self::Year => Date::of(days).year,
            Self::Quarter => (Date::of(days).month + 2) / 3,
            Self::Month => Date::of(days).month,
            // A week belongs to the year that its Thursday is in.
            Self::Week => (Date::of(days - weekday + 3).day_of_year + 6) / 7,
            Self::Day => Date::of(days).day,
            Self::DayOfYear => Date::of(days).day_of_year,
            Self::Weekday => weekday,
            Self::IsWeekend => i64::from(weekday >= 5),
            Self::Hour => time / 3600,
            Self::Minute => time / 60 % 60,
            Self::Second => time % 60,
        }
    }
}

struct Date {
    year: i64,
    month: i64,
    day: i64,
    day_of_year: i64,
}

impl Date {
    /// The Gregorian date that many days after 1970-01-01.
    fn of(days: i64) -> Self {
        // 400 years have 146,097 days, so this is at most a year off.
        let guess = 1970 + (days * 400).div_euclid(146_097);
        let year = guess + i64::from(days >= start(guess + 1)) - i64::from(days < start(guess));
        let february = 28 + start(year + 1) - start(year) - 365;

        let day_of_year = days - start(year) + 1;
        let mut month = 1;
        let mut day = day_of_year;
        for length in [31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30] {
            if day <= length {
                break;
            }
            month += 1;
            day -= length;
        }
        Self {
            year,
            month,
            day,
            day_of_year,
        }
    }
}

/// The days from 1970-01-01 to the start of `year`.
fn start(year: i64) -> i64 {
    (year - 1970) * 365 + leap_years_until(year - 1) - leap_years_until(1969)
}

fn leap_years_until(year: i64) -> i64 {
    year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400)
}

millrace_sdk::export!(transform: DateParts, name: "date_parts");

#[cfg(test)]
mod tests {
    use jiff::{Timestamp, tz::TimeZone};
    use millrace_sdk::{Batch, Column, json, testing};

    use super::{DAY, DateParts, Part::*};

    #[test]
    fn parts_agree_with_a_calendar_library() {
        for seconds in (-40_000 * DAY..60_000 * DAY).step_by(DAY as usize + 3607) {
            let time = TimeZone::UTC.to_datetime(Timestamp::from_second(seconds).unwrap());
            let small = [
                time.month(),
                time.date().iso_week_date().week(),
                time.day(),
                time.hour(),
                time.minute(),
            ];
            assert_eq!(
                [Month, Week, Day, Hour, Minute].map(|part| part.of(seconds)),
                small.map(i64::from),
                "{time}"
            );
            let large = [
                time.year(),
                time.day_of_year(),
                time.weekday().to_monday_zero_offset().into(),
            ];
            assert_eq!(
                [Year, DayOfYear, Weekday].map(|part| part.of(seconds)),
                large.map(i64::from),
                "{time}"
            );
        }
    }

    #[test]
    fn parts_are_named_after_their_column_and_keep_nulls() {
        let batch = Batch::new(vec![Column::timestamps([Some(-1), None])]);
        let options = json!({"parts": ["day_of_year", "hour"], "utc_offset": -5});
        let fitted = testing::fit::<DateParts>(options, &["at"], &batch).unwrap();
        assert_eq!(
            [&fitted.outputs[0].name, &fitted.outputs[1].name],
            ["at_day_of_year", "at_hour"]
        );
        let expected: [Column; 2] =
            [365_i64, 18].map(|part| [Some(part), None].into_iter().collect());
        assert_eq!(fitted.apply(batch).unwrap(), expected);
    }
}
