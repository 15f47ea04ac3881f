//! The options of `split`, and which of them go together.

use millrace_table::limits;
use schemars::JsonSchema;
use serde::Deserialize;

/// When folds choose a model and no test rows are named, one row in so many is held back to judge it.
pub(super) const HELD_BACK_FROM_FOLDS: usize = 5;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Options {
    /// A column that is true in validation rows. The column is removed.
    pub valid: Option<String>,
    /// Rows whose index, from 0, is divisible by this are validation rows.
    #[schemars(range(min = 2))]
    pub every: Option<u64>,
    /// The share of rows, drawn at random, to validate on.
    #[schemars(range(min = 0, max = 1))]
    pub fraction: Option<f64>,
    /// Cross-validates: each of so many folds is held out in turn. They are random, or with `time`
    /// go forward.
    #[schemars(range(min = 2, max = limits::FOLDS))]
    pub folds: Option<usize>,
    /// With `fraction` or `folds`: which random draw.
    pub seed: Option<u64>,
    /// With `fraction` or `folds`: share out each value of this column evenly, or with `true` each
    /// label.
    pub stratify: Option<Stratify>,
    /// With `fraction` or `folds`: rows with the same value in this column stay together. By
    /// default, it is the table's `group`.
    pub group: Option<String>,
    /// Rows from the time `from` on are validation rows. Those before `since`, or from `until` on,
    /// are left out. With `folds`, `from` is optional.
    pub time: Option<Time>,
    /// The test rows, given in the same way as the validation rows: a column, every how many, a
    /// share or a time. With random `folds`, a share or a column.
    pub test: Option<Bound>,
    /// [`implied::HOLDS_BACK`](millrace_contract::implied::HOLDS_BACK).
    #[serde(default, rename = "$holds_back")]
    #[schemars(skip)]
    pub holds_back: bool,
    /// [`implied::KEEPS_TEST`](millrace_contract::implied::KEEPS_TEST).
    #[serde(default, rename = "$keeps_test")]
    #[schemars(skip)]
    pub keeps_test: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum Stratify {
    ByLabel(bool),
    Column(String),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Time {
    /// A column of times or numbers.
    pub column: String,
    /// Where the validation rows, or the folds, start.
    pub from: Option<Bound>,
    /// Rows before this time are left out.
    pub since: Option<Bound>,
    /// Rows from this time on are left out.
    pub until: Option<Bound>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum Bound {
    Number(f64),
    Text(String),
}

/// Options that make sense together.
pub(super) enum Method<'a> {
    Columns {
        valid: Option<&'a str>,
        test: Option<&'a str>,
    },
    Every {
        valid: u64,
        test: Option<u64>,
    },
    Fraction {
        valid: f64,
        test: f64,
    },
    Time {
        time: &'a Time,
        test: Option<&'a Bound>,
    },
    Folds {
        count: usize,
        /// The share of test rows.
        test: f64,
        /// Or the column that marks them.
        marker: Option<&'a str>,
    },
    Forward {
        count: usize,
        time: &'a Time,
        test: Option<&'a Bound>,
    },
}

impl Options {
    pub(super) fn method(&self) -> Result<Method<'_>, &'static str> {
        let method = match self.folds {
            Some(count) => self.with_folds(count)?,
            None => self.without_folds()?,
        };
        let tunes_a_draw = self.seed.is_some() || self.stratify.is_some() || self.group.is_some();
        if tunes_a_draw && !method.is_random() {
            return Err(
                "`seed`, `stratify` and `group` go with `fraction`, or with `folds` without `time`",
            );
        }
        Ok(method)
    }

    fn without_folds(&self) -> Result<Method<'_>, &'static str> {
        let test = self.test.as_ref();
        match (self.valid.as_deref(), self.every, self.fraction, &self.time) {
            (Some(valid), None, None, None) => Method::columns(Some(valid), test),
            (None, None, None, None) if matches!(test, Some(Bound::Text(_))) => {
                Method::columns(None, test)
            }
            (None, Some(valid @ 2..), None, None) => Method::every(valid, test),
            (None, None, Some(valid), None) => Method::fraction(valid, test),
            (None, None, None, Some(Time { from: None, .. })) => {
                Err("`time` needs `from`, unless the split has `folds`")
            }
            (None, None, None, Some(time)) => Ok(Method::Time { time, test }),
            _ => {
                Err("`split` takes exactly one of `valid`, `every`, `fraction`, `folds` and `time`")
            }
        }
    }

    fn with_folds(&self, count: usize) -> Result<Method<'_>, &'static str> {
        if self.valid.is_some() || self.every.is_some() || self.fraction.is_some() {
            return Err(
                "`folds` takes the place of `valid`, `every` and `fraction`; to hold rows out of \
                 the folds, use `test`",
            );
        }
        if !(2..=limits::FOLDS).contains(&count) {
            return Err("`folds` must be from 2 to 50");
        }
        let test = self.test.as_ref();
        if let Some(time) = &self.time {
            return Ok(Method::Forward { count, time, test });
        }
        let (test, marker) = match test {
            None => (0.0, None),
            Some(Bound::Text(column)) => (0.0, Some(&**column)),
            Some(&Bound::Number(share)) if (0.0..1.0).contains(&share) => (share, None),
            Some(_) => return Err("with `folds`, `test` must be a share below 1, or a column"),
        };
        Ok(Method::Folds {
            count,
            test,
            marker,
        })
    }
}

impl<'a> Method<'a> {
    fn columns(valid: Option<&'a str>, test: Option<&'a Bound>) -> Result<Self, &'static str> {
        let test = match test {
            None => None,
            Some(Bound::Text(column)) => Some(&**column),
            Some(_) => return Err("with `valid`, `test` must name a column too"),
        };
        Ok(Self::Columns { valid, test })
    }

    fn every(valid: u64, test: Option<&Bound>) -> Result<Self, &'static str> {
        let test = match test {
            None => None,
            Some(&Bound::Number(test)) if test.fract() == 0.0 && test >= 2.0 => Some(test as u64),
            Some(_) => return Err("with `every`, `test` must be a whole number of at least 2"),
        };
        Ok(Self::Every { valid, test })
    }

    fn fraction(valid: f64, test: Option<&Bound>) -> Result<Self, &'static str> {
        match *test.unwrap_or(&Bound::Number(0.0)) {
            Bound::Number(test) if test >= 0.0 && valid + test < 1.0 => {
                Ok(Self::Fraction { valid, test })
            }
            _ => Err("`fraction` and `test` must be shares that add up to less than 1"),
        }
    }

    pub(super) fn is_random(&self) -> bool {
        matches!(self, Self::Fraction { .. } | Self::Folds { .. })
    }

    pub(super) fn time(&self) -> Option<&'a Time> {
        match *self {
            Self::Time { time, .. } | Self::Forward { time, .. } => Some(time),
            _ => None,
        }
    }

    pub(super) fn folds(&self) -> Option<usize> {
        match *self {
            Self::Folds { count, .. } | Self::Forward { count, .. } => Some(count),
            _ => None,
        }
    }

    pub(super) fn has_validation(&self) -> bool {
        match *self {
            Self::Columns { valid, .. } => valid.is_some(),
            Self::Fraction { valid, .. } => valid > 0.0,
            Self::Every { .. } | Self::Time { .. } => true,
            Self::Folds { .. } | Self::Forward { .. } => false,
        }
    }

    pub(super) fn has_test(&self) -> bool {
        match *self {
            Self::Columns { test, .. } => test.is_some(),
            Self::Every { test, .. } => test.is_some(),
            Self::Fraction { test, .. } => test > 0.0,
            Self::Time { test, .. } | Self::Forward { test, .. } => test.is_some(),
            Self::Folds { test, marker, .. } => test > 0.0 || marker.is_some(),
        }
    }

    /// What to look at when a part is empty.
    pub(super) fn advice(&self) -> &'static str {
        match self {
            Self::Columns { .. } => "check the column that marks them",
            Self::Every { .. } => "the table is too short for that `every`",
            Self::Folds {
                marker: Some(_), ..
            } => "check the column that marks the test rows",
            Self::Fraction { .. } | Self::Folds { .. } => {
                "it has too few different rows, ids or groups"
            }
            Self::Forward { .. } => "it has too few different times, or none within those given",
            Self::Time { .. } => "choose times within those of the table",
        }
    }

    /// The columns that mark the validation and the test rows, each after its option.
    pub(super) fn markers(&self) -> Vec<(&'static str, &'a str)> {
        let mut markers = Vec::new();
        let (valid, test) = match *self {
            Self::Columns { valid, test } => (valid, test),
            Self::Folds { marker, .. } => (None, marker),
            _ => (None, None),
        };
        markers.extend(valid.map(|column| ("valid", column)));
        markers.extend(test.map(|column| ("test", column)));
        markers
    }
}
