//! Timestamps as text.

use jiff::{SignedDuration, civil::Date};

const EPOCH: Date = Date::constant(1970, 1, 1);

pub(crate) const MICROS_PER_DAY: i64 = 86_400_000_000;

/// RFC 3339 in UTC, or the bare number for a time outside the years -9999 to 9999.
pub(crate) fn format(micros: i64) -> String {
    // A civil time, unlike jiff's timestamp, reaches 9999-12-31, which many tables use for "never".
    let time = EPOCH.at(0, 0, 0, 0).checked_add(SignedDuration::from_micros(micros));
    time.map_or_else(|_| micros.to_string(), |time| format!("{time}Z"))
}

/// Reads a date with an optional time and offset; without an offset it is in UTC.
///
/// The year has four digits and comes first or last. When it is last and the month is a number,
/// `day_first` gives the order of the other two.
pub fn parse_timestamp(text: &str, day_first: bool) -> Option<i64> {
    let mut text = Cursor(text.as_bytes());
    let date = text.date(day_first)?;
    let days = date.duration_since(EPOCH).as_hours() / 24;
    let time = if text.0.is_empty() { 0 } else { text.time()? };
    text.0.is_empty().then_some(days * MICROS_PER_DAY + time)
}

struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    fn date(&mut self, day_first: bool) -> Option<Date> {
        let (year, month, day);
        if let Some(named) = self.month_name() {
            self.eat(b" ")?;
            (month, day) = (named, self.number(1, 2)?);
            self.eat(b",");
            self.eat(b" ")?;
            year = self.number(4, 4)?;
        } else if let Some(first) = self.number(4, 4) {
            let separator = self.eat(b"-/.")?;
            (year, month) = (first, self.number(1, 2)?);
            self.eat(&[separator])?;
            day = self.number(1, 2)?;
        } else {
            let first = self.number(1, 2)?;
            let separator = self.eat(b"-/. ")?;
            (day, month) = match self.month_name() {
                Some(named) => (first, named),
                None if separator == b' ' => return None,
                // Nobody puts the month first between dots.
                None if day_first || separator == b'.' => (first, self.number(1, 2)?),
                None => (self.number(1, 2)?, first),
            };
            self.eat(&[separator])?;
            year = self.number(4, 4)?;
        }
        Date::new(year as i16, month as i8, day as i8).ok()
    }

    /// Microseconds after midnight in UTC.
    fn time(&mut self) -> Option<i64> {
        self.eat(b",");
        self.eat(b"Tt ")?;
        let mut hour = self.number(1, 2)?;
        self.eat(b":")?;
        let minute = self.number(2, 2)?;
        let second = if self.eat(b":").is_some() { self.number(2, 2)? } else { 0 };
        let mut micros = 0;
        if self.eat(b".,").is_some() {
            let digits = self.0.iter().take_while(|byte| byte.is_ascii_digit()).count() as u32;
            micros = self.number(1, 9)? * 10_i64.pow(9 - digits) / 1000;
        }
        self.eat(b" ");
        if let Some(half) = self.eat(b"AaPp") {
            self.eat(b"Mm").filter(|_| (1..=12).contains(&hour))?;
            hour = hour % 12 + if half.eq_ignore_ascii_case(&b'p') { 12 } else { 0 };
            self.eat(b" ");
        }
        let seconds = (hour * 60 + minute - self.offset_minutes()?) * 60 + second;
        (hour < 24 && minute < 60 && second <= 60).then_some(seconds * 1_000_000 + micros)
    }

    fn offset_minutes(&mut self) -> Option<i64> {
        if matches!(self.0, b"" | b"Z" | b"z" | b"UTC" | b"GMT") {
            self.0 = &[];
            return Some(0);
        }
        let sign = if self.eat(b"+-")? == b'-' { -1 } else { 1 };
        let (hours, minutes) = match self.number(4, 4) {
            Some(both) => (both / 100, both % 100),
            None => (self.number(2, 2)?, if self.eat(b":").is_some() { self.number(2, 2)? } else { 0 }),
        };
        (hours < 24 && minutes < 60).then_some(sign * (hours * 60 + minutes))
    }

    fn month_name(&mut self) -> Option<i64> {
        const MONTHS: [&str; 12] = [
            "january",
            "february",
            "march",
            "april",
            "may",
            "june",
            "july",
            "august",
            "september",
            "october",
            "november",
            "december",
        ];
        let (word, rest) =
            self.0.split_at(self.0.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        if word.len() < 3 {
            return None;
        }
        let starts = |month: &&str| {
            month.get(..word.len()).is_some_and(|start| start.as_bytes().eq_ignore_ascii_case(word))
        };
        let month = MONTHS.iter().position(starts)?;
        self.0 = rest;
        Some(month as i64 + 1)
    }

    /// Takes a run of digits, if its length is within the bounds.
    fn number(&mut self, fewest: usize, most: usize) -> Option<i64> {
        let (digits, rest) = self.0.split_at(self.0.iter().take_while(|byte| byte.is_ascii_digit()).count());
        (fewest..=most).contains(&digits.len()).then(|| {
            self.0 = rest;
            digits.iter().fold(0, |number, digit| number * 10 + i64::from(digit - b'0'))
        })
    }

    fn eat(&mut self, any_of: &[u8]) -> Option<u8> {
        let (&first, rest) = self.0.split_first().filter(|(first, _)| any_of.contains(first))?;
        self.0 = rest;
        Some(first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_usual_spellings() {
        let read = |text| parse_timestamp(text, false).map(format);
        for text in
            ["2027-03-04", "2027/3/4", "03/04/2027", "4.3.2027", "4 Mar 2027", "04-MAR-2027", "March 4, 2027"]
        {
            assert_eq!(read(text).as_deref(), Some("2027-03-04T00:00:00Z"), "{text}");
        }
        for text in [
            "2027-03-04T13:05:00Z",
            "2027-03-04 14:05:00.000+01:00",
            "3/4/2027 1:05 PM",
            "2027-03-04 08:05-0500",
        ] {
            assert_eq!(read(text).as_deref(), Some("2027-03-04T13:05:00Z"), "{text}");
        }
        assert_eq!(read("9999-12-31 23:59:59.5").as_deref(), Some("9999-12-31T23:59:59.5Z"));
        for text in ["2027-02-30", "1.2.3", "2027-03-04 25:00", "2027-03-04x", "20270304", "1 2 2027"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
