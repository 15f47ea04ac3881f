//! Decides what a column needs from a sample of its values.

use std::collections::BTreeSet;

use foldhash::HashSet;
use millrace_contract::Failure;
use millrace_table::{DataType, Field, Scalar, Table, print_rows};

const SAMPLE_BLOCKS: usize = 6;

/// Up to this many levels, the trainer's own splits do better than target encoding.
const FEW_LEVELS: usize = 200;

/// Fewer values may all differ by chance.
const ENOUGH_VALUES: usize = 20;

/// With more rows for each value, a column such as `shop_id` names a category and not whose rows they are.
const MAX_ROWS_FOR_EACH_ID: usize = 30;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Treatment {
    AsItIs,
    Id,
    /// An id that several rows share, such as a customer's.
    SharedId,
    Prose,
    Time,
    Tags(char),
    ManyLevels,
}

pub(super) struct Sample<'a> {
    field: &'a Field,
    /// In the table's order, without nulls.
    values: Vec<Scalar>,
}

impl<'a> Sample<'a> {
    /// Blocks from all through the table, which may be sorted.
    pub(super) fn of(table: &'a Table, column: usize) -> Result<Self, Failure> {
        let mut values = Vec::new();
        for block in (0..table.blocks()).step_by(table.blocks().div_ceil(SAMPLE_BLOCKS).max(1)) {
            let column = table.read_column(block, column)?;
            values.extend((0..column.len()).filter_map(|row| column.scalar(row)));
        }
        Ok(Self {
            field: &table.schema().fields[column],
            values,
        })
    }

    pub(super) fn values(&self) -> usize {
        self.values.len()
    }

    pub(super) fn distinct(&self) -> usize {
        self.values.iter().collect::<BTreeSet<_>>().len()
    }

    /// What the sample's `column` needs.
    pub(super) fn treatment(&self, table: &Table, column: usize) -> Result<Treatment, Failure> {
        let treatment = self.by_values();
        let may_be_id =
            matches!(self.field.data_type, DataType::Int | DataType::Text) && self.is_named_as_id();
        if !may_be_id || matches!(treatment, Treatment::Tags(_)) {
            return Ok(treatment);
        }
        // A sample of a long table would not show that its ids repeat.
        let ids = print_rows(table, &[column])?
            .into_iter()
            .collect::<HashSet<_>>()
            .len();
        let rows = (table.rows() - table.null_count(column)) as usize;
        let is_shared = ids >= ENOUGH_VALUES && ids < rows && rows <= ids * MAX_ROWS_FOR_EACH_ID;
        Ok(if is_shared {
            Treatment::SharedId
        } else {
            treatment
        })
    }

    fn by_values(&self) -> Treatment {
        let is_unique = || self.values() >= ENOUGH_VALUES && self.distinct() == self.values();
        match self.field.data_type {
            DataType::Timestamp => Treatment::Time,
            DataType::List => Treatment::Tags(','),
            DataType::Int if (self.is_named_as_id() || self.numbers_the_rows()) && is_unique() => {
                Treatment::Id
            }
            DataType::Text => match self.separator() {
                Some(separator) => Treatment::Tags(separator),
                None if is_unique() && self.texts().all(|text| !text.contains(' ')) => {
                    Treatment::Id
                }
                None if self.values() >= ENOUGH_VALUES
                    && self.distinct() * 10 > self.values() * 8 =>
                {
                    Treatment::Prose
                }
                None if self.distinct() > FEW_LEVELS => Treatment::ManyLevels,
                None => Treatment::AsItIs,
            },
            _ => Treatment::AsItIs,
        }
    }

    fn is_named_as_id(&self) -> bool {
        let name = &self.field.name;
        let last_word = name.rsplit(['_', ' ', '-', '.']).next().unwrap_or_default();
        name.ends_with("Id")
            || name.ends_with("ID")
            || ["id", "key", "index"].contains(&&*last_word.to_lowercase())
    }

    fn numbers_the_rows(&self) -> bool {
        let start = &self.values[..self.values().min(1000)];
        start.is_sorted_by(|a, b| a.as_number().map(|a| a + 1.0) == b.as_number())
    }

    /// A separator that cuts the values into far fewer different items than there are different values.
    fn separator(&self) -> Option<char> {
        [',', ';', '|'].into_iter().find(|&separator| {
            let items = || {
                self.texts()
                    .flat_map(|text| text.split(separator))
                    .map(str::trim)
                    .collect::<BTreeSet<_>>()
                    .len()
            };
            self.texts().filter(|text| text.contains(separator)).count() * 10 > self.values()
                && items() * 2 <= self.distinct()
        })
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.values.iter().filter_map(|value| {
            if let Scalar::Text(text) = value {
                Some(&**text)
            } else {
                None
            }
        })
    }
}
