//! Works out from a column's cells what they are meant to be.

mod dates;
mod doubt;
mod examples;
mod names;
mod numbers;

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use millrace_table::Spellings;

pub(crate) use self::{
    dates::Dates,
    doubt::Doubt,
    examples::{Example, Place},
    numbers::Numbers,
};
use self::{
    examples::{Seen, keep_earlier},
    numbers::{RECENT_SERIAL_DATE, SERIAL_DATE},
};
use super::{
    is_canonical_int, is_currency, is_known_unit, is_null_word, is_placeholder, parse_bit,
    parse_boolean_word,
};

/// Fewer cells may look like `20240517` or `45429` by chance, unless the name speaks of dates.
const ENOUGH_FOR_DATES: u64 = 5;

/// What some of a column's cells allow. Merging is commutative, so the threads do not matter.
#[derive(Clone, Default)]
pub(crate) struct Evidence {
    /// The cells that are neither null nor a placeholder.
    values: u64,
    pub numbers: Numbers,
    pub dates: Dates,
    /// Cells such as `yes`, `TRUE` and `1`.
    booleans: u64,
    has_yes_or_no: bool,
    /// Cells such as `C536379`.
    codes: u64,
    /// Cells such as `DE` and `EMEA`.
    capitals: u64,
    has_region: bool,
    /// A cell such as `2-`, which is a grade or a negative number.
    has_grade: bool,
    /// Whether any cell would not be written again as it is, if it were an integer.
    pub has_other_than_digits: bool,
    /// Among the numbers and dates, and among the rest.
    distinct_typed: Distinct,
    distinct_untyped: Distinct,
    /// The first cell of each of these kinds.
    not_a_number: Option<Example>,
    not_a_date: Option<Example>,
    pub placeholder: Option<Example>,
    pub none: Option<Example>,
    pub na: Option<Example>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Number,
    Date,
    Boolean,
    Text,
}

/// What the column is for, as far as that bears on its kind.
#[derive(Clone, Copy)]
pub(crate) enum Use<'a> {
    Feature { name: &'a str },
    LabelOrWeight,
}

impl Evidence {
    pub(crate) fn observe(&mut self, written: &str, place: Place, spellings: &Spellings) {
        if written.is_empty() {
            return;
        }
        self.has_other_than_digits = self.has_other_than_digits || !is_canonical_int(written);
        let cell = written.trim();
        let seen = Seen { cell, place };
        match cell {
            _ if cell.is_empty() || spellings.lists(cell) => return,
            "None" => return seen.note(&mut self.none),
            "NA" => return seen.note(&mut self.na),
            _ if is_null_word(cell) => return,
            _ => {}
        }
        let is_number = self.numbers.observe(seen);
        if !is_number && is_placeholder(cell) {
            return seen.note(&mut self.placeholder);
        }
        let is_date = self.dates.observe(seen, is_number);
        self.values += 1;
        if !is_number {
            seen.note(&mut self.not_a_number);
        }
        if !is_date {
            seen.note(&mut self.not_a_date);
        }
        if is_number || is_date {
            self.has_grade |= cell.ends_with('-') && !cell.contains(['.', ',']);
            self.booleans += u64::from(parse_bit(cell).is_some());
            self.distinct_typed.add(cell);
        } else {
            self.observe_word(cell);
        }
    }

    fn observe_word(&mut self, cell: &str) {
        self.distinct_untyped.add(cell);
        if parse_boolean_word(cell).is_some() {
            self.booleans += 1;
            self.has_yes_or_no |= cell.len() <= "yes".len();
        } else if cell.bytes().all(|byte| byte.is_ascii_uppercase()) {
            self.capitals += 1;
            self.has_region |= cell.len() == 2 || ["EMEA", "APAC", "LATAM"].contains(&cell);
        } else if cell.contains(|c: char| c.is_ascii_digit()) {
            let has_capital = cell.contains(|c: char| c.is_ascii_uppercase());
            let is_all_capitals = has_capital && !cell.contains(char::is_lowercase);
            self.codes += u64::from(is_all_capitals);
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.values += other.values;
        self.numbers.merge(other.numbers);
        self.dates.merge(other.dates);
        self.booleans += other.booleans;
        self.has_yes_or_no |= other.has_yes_or_no;
        self.codes += other.codes;
        self.capitals += other.capitals;
        self.has_region |= other.has_region;
        self.has_grade |= other.has_grade;
        self.has_other_than_digits |= other.has_other_than_digits;
        self.distinct_typed.merge(other.distinct_typed);
        self.distinct_untyped.merge(other.distinct_untyped);
        keep_earlier(&mut self.not_a_number, other.not_a_number);
        keep_earlier(&mut self.not_a_date, other.not_a_date);
        keep_earlier(&mut self.placeholder, other.placeholder);
        keep_earlier(&mut self.none, other.none);
        keep_earlier(&mut self.na, other.na);
    }

    pub(crate) fn kind(&self, used: Use<'_>) -> Result<Kind, Doubt<'_>> {
        if self.values == 0 {
            return Ok(self.text_or(Kind::Number));
        }
        if self.looks_like_dates(used) {
            return match (&self.not_a_date, &self.dates.lacks_century) {
                (Some(_), _) if self.is_text_despite(self.dates.count) => Ok(Kind::Text),
                (Some(odd), _) => Err(Doubt::odd_among(odd, "a date")),
                (None, Some(example)) => Err(Doubt::century(example)),
                (None, None) => Ok(Kind::Date),
            };
        }
        if self.booleans == self.values && self.not_a_number.is_some() {
            return Ok(self.text_or(Kind::Boolean));
        }
        if !self.is_mostly(self.numbers.count) || self.numbers_are_names()? {
            return Ok(Kind::Text);
        }
        match (&self.not_a_number, self.serial_date(used)) {
            (Some(_), _) if self.is_text_despite(self.numbers.count) => Ok(Kind::Text),
            (Some(odd), _) => Err(Doubt::odd_among(odd, "a number")),
            (None, Some(example)) => {
                let problem = "could be a number or a spreadsheet's date";
                let fix = "make the column `timestamp` or `float` with `types`";
                Err(Doubt::new(example, problem, fix))
            }
            (None, None) => Ok(Kind::Number),
        }
    }

    /// Beside nothing, or beside `yes` and `no`, a placeholder is a level.
    fn text_or(&self, kind: Kind) -> Kind {
        self.placeholder.as_ref().map_or(kind, |_| Kind::Text)
    }

    fn looks_like_dates(&self, used: Use<'_>) -> bool {
        let written = self.dates.count - self.dates.compact;
        if written > 0 {
            return self.is_mostly(self.dates.count);
        }
        let Use::Feature { name } = used else {
            return false;
        };
        self.dates.compact * 10 >= self.values * 9
            && (self.values >= ENOUGH_FOR_DATES || names::is_of_dates(name))
    }

    /// Whether the values besides the `typed` ones look like flaws: a minority, or a few words.
    fn is_mostly(&self, typed: u64) -> bool {
        const FEW_WORDS: usize = 4;
        let varies =
            self.distinct_typed.is_many() && typed * 2 > self.numbers.count.max(self.dates.count);
        typed * 2 > self.values || varies && self.distinct_untyped.0.len() <= FEW_WORDS
    }

    /// Whether the values not `typed` belong, as `3+` does among few levels or `C5363` among codes.
    fn is_text_despite(&self, typed: u64) -> bool {
        let odd = self.values - typed;
        let recurs = odd >= 3 && odd * 50 >= self.values;
        let are_codes = self.codes * 2 > odd && !self.numbers.has_fractions();
        recurs && self.is_category()
            || are_codes && (odd * 5 >= self.values || odd >= 3 && odd * 200 >= self.values)
    }

    /// Whether a few values repeat, so that nothing is lost if each is a level.
    fn is_category(&self) -> bool {
        const REPEATS: u64 = 5;
        let distinct = self.distinct_typed.0.len() + self.distinct_untyped.0.len();
        distinct <= Distinct::FEW && self.values >= REPEATS * distinct as u64
    }

    /// Whether what parses as numbers is meant as text, as `007`, `12 Oak` and a 30-digit id are.
    fn numbers_are_names(&self) -> Result<bool, Doubt<'_>> {
        if let Some(example) = &self.numbers.leading_zero {
            if self.numbers.has_fractions() && !self.is_category() {
                let fix = "make the column `string` or `float` with `types`";
                return Err(Doubt::new(example, "could be a code or a number", fix));
            }
            return Ok(true);
        }
        if self.has_grade && self.is_category() {
            return Ok(true);
        }
        let units: Vec<&str> = self.numbers.units().collect();
        let are_words = !units.is_empty() && !units.iter().any(|unit| is_known_unit(unit));
        let has_bare = self.numbers.bare().is_some();
        let is_mixed = match units[..] {
            [] => false,
            [unit] => has_bare && !is_currency(unit),
            _ => true,
        };
        if are_words && !has_bare && (is_mixed || self.is_category()) {
            return Ok(true);
        }
        match self.numbers.unlike_units() {
            Some(_) if is_mixed && are_words && self.is_text_despite(self.numbers.bare_count) => {
                Ok(true)
            }
            Some((first, second)) if is_mixed => Err(Doubt::mixed_units(first, second)),
            _ => Ok(self.numbers.are_too_long()),
        }
    }

    fn serial_date(&self, used: Use<'_>) -> Option<&Example> {
        let Use::Feature { name } = used else {
            return None;
        };
        let is_of_dates = names::is_of_dates(name);
        let is_of_others = names::is_of_amounts(name) || names::is_of_codes(name);
        let may_be_recent = !is_of_others && self.values >= ENOUGH_FOR_DATES;
        let fits = is_of_dates && self.numbers.has(SERIAL_DATE)
            || may_be_recent && self.numbers.has(RECENT_SERIAL_DATE);
        fits.then_some(self.numbers.first.as_ref()?)
    }

    /// Whether whole numbers are likelier to name things than to count them, or too few to tell.
    pub(crate) fn may_be_codes(&self, name: &str) -> bool {
        const ENOUGH: usize = 5;
        self.is_category() || self.distinct_typed.0.len() < ENOUGH || names::is_of_codes(name)
    }

    /// Whether most values are numbers unlike codes: many different ones, with fractions or a unit.
    pub(crate) fn is_of_amounts(&self) -> bool {
        let has_unit = self.numbers.units().any(is_known_unit);
        self.numbers.count * 2 > self.values
            && self.distinct_typed.is_many()
            && self.numbers.leading_zero.is_none()
            && (self.numbers.has_fractions() || has_unit)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.values == 0
    }

    /// In a boolean column.
    pub(crate) fn says_yes_or_no(&self) -> bool {
        self.has_yes_or_no && self.numbers.count == 0
    }

    /// Whether both answers to a question are there, and nothing else.
    pub(crate) fn has_only_answers(&self) -> bool {
        self.booleans == self.values && self.distinct_untyped.0.len() > 1
    }

    /// Whether the values are such that `NA` would be Namibia or North America among them.
    pub(crate) fn names_regions(&self) -> bool {
        // `NO` is Norway.
        self.has_region && self.capitals + self.booleans == self.values
    }
}

/// The hashes of the different values, of which it keeps one more than are few.
#[derive(Clone, Default)]
struct Distinct(Vec<u64>);

impl Distinct {
    const FEW: usize = 32;

    fn is_many(&self) -> bool {
        self.0.len() > Self::FEW
    }

    fn add(&mut self, cell: &str) {
        if !self.is_many() {
            self.add_hash(FixedState::default().hash_one(cell));
        }
    }

    fn add_hash(&mut self, hash: u64) {
        if !self.is_many() && !self.0.contains(&hash) {
            self.0.push(hash);
        }
    }

    fn merge(&mut self, other: Self) {
        for hash in other.0 {
            self.add_hash(hash);
        }
    }
}
