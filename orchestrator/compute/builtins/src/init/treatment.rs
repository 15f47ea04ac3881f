//! Decides what a column needs from a sample of its values.

use std::collections::BTreeSet;

use foldhash::HashSet;
use millrace_auto::is_written_without_spaces;
use millrace_contract::Failure;
use millrace_table::{DataType, Field, Scalar, Table, arrays, print_rows};

const SAMPLE_BLOCKS: usize = 6;

/// Up to this many levels, the trainer's own splits do better than target encoding.
const FEW_LEVELS: usize = 200;

/// Fewer values may all differ by chance.
const ENOUGH_VALUES: usize = 20;

/// With more rows for each value, a column such as `shop_id` is a category and not an id.
const MAX_ROWS_FOR_EACH_ID: usize = 30;

/// In capitals, `AMOUNT_PAID` ends as `USERID` does.
const AMOUNTS_ENDING_IN_ID: [&str; 6] = ["acid", "bid", "paid", "prepaid", "repaid", "unpaid"];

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

impl Treatment {
    pub(super) fn keeps_a_feature(self) -> bool {
        !matches!(self, Self::Id | Self::SharedId | Self::Prose)
    }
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
            values.extend((0..column.len()).filter_map(|row| arrays::scalar(&column, row)));
        }
        Ok(Self {
            field: &table.schema().fields[column],
            values,
        })
    }

    fn values(&self) -> usize {
        self.values.len()
    }

    fn distinct(&self) -> usize {
        self.values.iter().collect::<BTreeSet<_>>().len()
    }

    /// What the sample's `column` needs.
    pub(super) fn treatment(&self, table: &Table, column: usize) -> Result<Treatment, Failure> {
        let treatment = self.by_values();
        // An index of something, such as `uv_index`, is a measure if it repeats.
        let is_measure = self.last_word() == "index" && self.field.name.len() > "index".len();
        let may_be_id = matches!(self.field.data_type, DataType::Int | DataType::Text)
            && self.is_named_as_id()
            && !is_measure;
        if !may_be_id || matches!(treatment, Treatment::Tags(_)) {
            return Ok(treatment);
        }
        // A sample of a long table would not show that its ids repeat.
        let ids = HashSet::from_iter(print_rows(table, &[column])?).len();
        let rows = (table.rows() - table.null_count(column)) as usize;
        if ids >= ENOUGH_VALUES && ids < rows && rows <= ids * MAX_ROWS_FOR_EACH_ID {
            return Ok(Treatment::SharedId);
        }
        Ok(treatment)
    }

    /// What it needs if it must be learnt from, though it looks like an id or prose.
    pub(super) fn as_a_feature(&self) -> Treatment {
        if self.field.data_type == DataType::Text && self.distinct() > FEW_LEVELS {
            return Treatment::ManyLevels;
        }
        Treatment::AsItIs
    }

    fn by_values(&self) -> Treatment {
        match self.field.data_type {
            DataType::Timestamp => Treatment::Time,
            DataType::List => Treatment::Tags(','),
            DataType::Text => self.for_text(),
            DataType::Int if self.is_named_as_id() && self.is_unique() => Treatment::Id,
            DataType::Int if self.numbers_the_rows() && self.is_unique() => Treatment::Id,
            _ => Treatment::AsItIs,
        }
    }

    fn for_text(&self) -> Treatment {
        let distinct = self.distinct();
        if let Some(separator) = [',', ';', '|'].into_iter().find(|&it| self.lists_by(it)) {
            Treatment::Tags(separator)
        } else if self.is_unique() && self.texts().all(is_one_word) {
            Treatment::Id
        } else if self.values() >= ENOUGH_VALUES && distinct * 10 > self.values() * 8 {
            Treatment::Prose
        } else if distinct > FEW_LEVELS {
            Treatment::ManyLevels
        } else {
            Treatment::AsItIs
        }
    }

    fn is_unique(&self) -> bool {
        self.values() >= ENOUGH_VALUES && self.distinct() == self.values()
    }

    fn is_named_as_id(&self) -> bool {
        let name = &self.field.name;
        let last_word = self.last_word();
        name.ends_with("Id")
            || (name.ends_with("ID") && !AMOUNTS_ENDING_IN_ID.contains(&last_word.as_str()))
            || ["id", "key", "index"].contains(&last_word.as_str())
    }

    /// Of its name, in lower case.
    fn last_word(&self) -> String {
        let mut words = self.field.name.rsplit(['_', ' ', '-', '.']);
        words.next().unwrap_or_default().to_lowercase()
    }

    fn numbers_the_rows(&self) -> bool {
        let start = &self.values[..self.values().min(1000)];
        start.is_sorted_by(|a, b| a.as_number().map(|a| a + 1.0) == b.as_number())
    }

    /// Whether `separator` cuts the values into far fewer different items than there are values.
    fn lists_by(&self, separator: char) -> bool {
        let with_separator = self.texts().filter(|text| text.contains(separator)).count();
        let items = self.texts().flat_map(|text| text.split(separator));
        with_separator * 10 > self.values()
            && BTreeSet::from_iter(items.map(str::trim)).len() * 2 <= self.distinct()
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.values.iter().filter_map(|value| match value {
            Scalar::Text(text) => Some(&**text),
            _ => None,
        })
    }
}

fn is_one_word(text: &str) -> bool {
    !text.contains(' ') && !text.contains(is_written_without_spaces)
}
