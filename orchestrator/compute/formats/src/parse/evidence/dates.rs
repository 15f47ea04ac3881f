//! The cells of a column that are dates.

use millrace_table::DateOrder;

use super::{Doubt, Example, Seen, keep_earlier};
use crate::parse::time::{lacks_century, parse_compact, parse_in_order, starts_with_year};

#[derive(Clone, Default)]
pub(crate) struct Dates {
    pub(super) count: u64,
    /// Those such as `20240517`, which are numbers too.
    pub compact: u64,
    /// For each of [`DateOrder::ALL`], the first date that rules it out.
    against: [Option<Example>; 3],
    /// The first date of each of these kinds.
    day_or_month: Option<Example>,
    year_first_or_last: Option<Example>,
    pub(super) lacks_century: Option<Example>,
    /// The times that the dates of the second kind cover, read in each way.
    with_year_first: Span,
    with_year_last: Span,
}

impl Dates {
    /// Whether the cell is a date.
    pub(super) fn observe(&mut self, seen: Seen<'_>, is_number: bool) -> bool {
        let cell = seen.cell;
        let is_date = if is_number {
            let is_compact = parse_compact(cell).is_some();
            self.compact += u64::from(is_compact);
            is_compact
        } else if starts_with_year(cell) {
            parse_in_order(cell, DateOrder::Month).is_some() || parse_compact(cell).is_some()
        } else {
            cell.ends_with(|c: char| c.is_ascii_digit() || "MmZzCT".contains(c))
                && self.observe_ordered(seen)
        };
        self.count += u64::from(is_date);
        is_date
    }

    fn observe_ordered(&mut self, seen: Seen<'_>) -> bool {
        let readings = DateOrder::ALL.map(|order| parse_in_order(seen.cell, order));
        let [month_first, day_first, year_first] = readings;
        let year_last = day_first.or(month_first);
        if year_last.is_none() && lacks_century(seen.cell) {
            seen.note(&mut self.lacks_century);
            return true;
        }
        if year_last.or(year_first).is_none() {
            return false;
        }
        for (against, reading) in self.against.iter_mut().zip(readings) {
            if reading.is_none() {
                seen.note(against);
            }
        }
        if month_first != day_first {
            seen.note(&mut self.day_or_month);
        }
        if let (Some(first), Some(last)) = (year_first, year_last)
            && first != last
        {
            seen.note(&mut self.year_first_or_last);
            self.with_year_first.cover(Span(Some((first, first))));
            self.with_year_last.cover(Span(Some((last, last))));
        }
        true
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.compact += other.compact;
        for (first, other) in self.against.iter_mut().zip(other.against) {
            keep_earlier(first, other);
        }
        keep_earlier(&mut self.day_or_month, other.day_or_month);
        keep_earlier(&mut self.year_first_or_last, other.year_first_or_last);
        keep_earlier(&mut self.lacks_century, other.lacks_century);
        self.with_year_first.cover(other.with_year_first);
        self.with_year_last.cover(other.with_year_last);
    }

    /// The order, if these cells prove it.
    pub(crate) fn proof(&self) -> Option<DateOrder> {
        match (self.allows(DateOrder::Month), self.allows(DateOrder::Day)) {
            (false, false) => self.allows(DateOrder::Year).then_some(DateOrder::Year),
            _ if self.may_start_with_year().is_some() => None,
            (true, false) => Some(DateOrder::Month),
            (false, true) => Some(DateOrder::Day),
            (true, true) => None,
        }
    }

    /// The order to read them in, or `None` if any will do. `usual` holds unless they rule it out.
    pub(crate) fn order(&self, usual: Option<DateOrder>) -> Result<Option<DateOrder>, Doubt<'_>> {
        if let Some(example) = &self.lacks_century {
            return Err(Doubt::century(example));
        }
        if let Some(order) = usual.filter(|&order| self.allows(order)).or(self.proof()) {
            return Ok(Some(order));
        }
        if let [Some(month), Some(day), Some(_)] = &self.against {
            return Err(Doubt::mixed_notations(month.max(day)));
        }
        if let Some(cell) = self.may_start_with_year() {
            let problem = "could start with the year or end with it";
            let fix = "set `dates` to `year_first`, `day_first` or `month_first`";
            return Err(Doubt::new(cell, problem, fix));
        }
        if let Some(cell) = &self.day_or_month {
            let problem = "could start with the day or the month";
            let fix = "set `dates: day_first` or `dates: month_first`";
            return Err(Doubt::new(cell, problem, fix));
        }
        Ok(None)
    }

    /// Whether any cell's value depends on `order` being the one.
    pub(crate) fn depend_on(&self, order: DateOrder) -> bool {
        self.day_or_month.is_some() || order == DateOrder::Year
    }

    fn allows(&self, order: DateOrder) -> bool {
        self.against[order as usize].is_none()
    }

    /// Nearly every `17/05/24` reads backwards too. That counts only if it brings the dates closer.
    fn may_start_with_year(&self) -> Option<&Example> {
        let is_closer = self.with_year_first.len() < self.with_year_last.len();
        let is_rival = is_closer && self.allows(DateOrder::Year);
        is_rival.then_some(self.year_first_or_last.as_ref()?)
    }
}

/// The earliest and the latest of some times.
#[derive(Clone, Copy, Default)]
struct Span(Option<(i64, i64)>);

impl Span {
    fn cover(&mut self, other: Self) {
        self.0 = match (self.0, other.0) {
            (Some(own), Some(other)) => Some((own.0.min(other.0), own.1.max(other.1))),
            (own, other) => own.or(other),
        };
    }

    fn len(self) -> i64 {
        self.0.map_or(0, |(earliest, latest)| latest - earliest)
    }
}
