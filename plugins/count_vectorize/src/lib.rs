//! Counts the tokens of each text or list, in a slot for each of the most frequent.

use millrace_sdk::{
    Batch, Column, DataType, Field, Layout, Result, Transform, Vectors, Vocabulary, host,
};
use schemars::JsonSchema;
use serde::Deserialize;

pub struct CountVectorize {
    options: Options,
    fields: Vec<Field>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// What lies between the tokens of a text. Spaces around a token are ignored.
    #[schemars(length(min = 1))]
    separator: String,
    /// How many of the most frequent tokens get a slot.
    #[schemars(range(min = 1, max = 1_000_000))]
    top: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            separator: ",".to_owned(),
            top: 100,
        }
    }
}

impl Transform for CountVectorize {
    type Options = Options;
    type Summary = Vec<Vocabulary<u64>>;
    type Fitted = Vec<Vocabulary>;

    const ACCEPTS: &[DataType] = &[DataType::Text, DataType::TextList];
    const LAYOUT: Layout = Layout::SameColumns;

    fn new(options: Options, fields: &[Field], _: Option<&Field>) -> Result<Self> {
        let fields = fields.to_vec();
        Ok(Self { options, fields })
    }

    fn fit(&self, batch: &Batch) -> Result<Self::Summary> {
        let separator = &self.options.separator;
        let mut summary = vec![Vocabulary::default(); batch.columns.len()];
        for (column, counts) in batch.columns.iter().zip(&mut summary) {
            column.for_each_token(separator, |_, token| *counts.entry(token) += 1)?;
        }
        Ok(summary)
    }

    fn merge(&self, mut earlier: Self::Summary, later: Self::Summary) -> Result<Self::Summary> {
        for (counts, more) in earlier.iter_mut().zip(&later) {
            counts.add_counts(more);
        }
        Ok(earlier)
    }

    fn finish(&self, summary: Self::Summary) -> Result<Self::Fitted> {
        let top = self.options.top as usize;
        let mut fitted = Vec::new();
        for (counts, Field { name, .. }) in summary.iter().zip(&self.fields) {
            if counts.is_empty() {
                host::warn(format!("column `{name}` has no token in any training row"));
            }
            let most_frequent = counts.by_frequency().into_iter().take(top);
            fitted.push(most_frequent.map(|(token, _)| (token, ())).collect());
        }
        Ok(fitted)
    }

    fn outputs(&self, fitted: &Self::Fitted) -> Vec<Field> {
        let outputs = fitted.iter().zip(&self.fields).map(|(tokens, field)| {
            Field::named_vector(&field.name, tokens.words().map(str::to_owned).collect())
        });
        outputs.collect()
    }

    fn apply(&self, fitted: &Self::Fitted, batch: Batch) -> Result<Vec<Column>> {
        let mut outputs = Vec::new();
        for (position, (column, tokens)) in batch.columns.iter().zip(fitted).enumerate() {
            let mut counter = Counter::default();
            column.for_each_token(&self.options.separator, |row, token| {
                counter.end_rows_before(row);
                counter.has_token = true;
                let cell = tokens.index(token).map(|slot| (slot as u32, 1.0));
                counter.cells.extend(cell);
            })?;
            counter.end_rows_before(batch.rows);
            host::count_unseen(position, counter.unseen);
            outputs.push(counter.rows.into());
        }
        Ok(outputs)
    }
}

/// Gathers a column's vectors from its tokens, which come row by row.
#[derive(Default)]
struct Counter {
    rows: Vectors,
    /// The known tokens of the current row.
    cells: Vec<(u32, f32)>,
    has_token: bool,
    /// The rows that had tokens, but none with a slot.
    unseen: usize,
}

impl Counter {
    fn end_rows_before(&mut self, row: usize) {
        while self.rows.len() < row {
            self.unseen += usize::from(self.has_token && self.cells.is_empty());
            self.has_token = false;
            self.rows.push(&mut self.cells);
        }
    }
}

millrace_sdk::export!(transform: CountVectorize, name: "count_vectorize");

#[cfg(test)]
mod tests {
    use millrace_sdk::{Batch, Column, Values, json, testing};

    use super::CountVectorize;

    fn texts(cells: &[Option<&str>]) -> Batch {
        Batch::new(vec![cells.iter().copied().collect()])
    }

    fn rows(columns: &[Column]) -> Vec<Vec<(u32, f32)>> {
        let vectors = columns[0].vectors().unwrap();
        (0..vectors.len())
            .map(|row| vectors.row(row).collect())
            .collect()
    }

    #[test]
    fn the_most_frequent_tokens_are_counted() {
        let training = texts(&[Some("b, a ,b"), None, Some(",c,,d"), Some("")]);
        let fitted =
            testing::fit::<CountVectorize>(json!({"top": 3}), &["tags"], &training).unwrap();
        assert_eq!(fitted.outputs[0].slots, ["b", "a", "c"]);
        let counts = rows(&fitted.apply(training).unwrap());
        assert_eq!(
            counts,
            [vec![(0, 2.0), (1, 1.0)], vec![], vec![(2, 1.0)], vec![]]
        );
        assert_eq!(testing::take_record().unseen, 0);
    }

    #[test]
    fn rows_with_another_separator_count_as_unseen() {
        let options = json!({"separator": "→"});
        let fitted =
            testing::fit::<CountVectorize>(options, &["tags"], &texts(&[Some("é→b")])).unwrap();
        let counts = rows(
            &fitted
                .apply(texts(&[Some("é;b"), None, Some("é→z")]))
                .unwrap(),
        );
        assert_eq!(counts, [vec![], vec![], vec![(1, 1.0)]]);
        assert_eq!(testing::take_record().unseen, 1);
    }

    #[test]
    fn the_items_of_a_list_are_not_split() {
        let lists = Values::TextList {
            offsets: vec![0, 2, 2],
            items: ["a,b", "c"].into_iter().collect(),
        };
        let training = Batch::new(vec![Column::new(lists, None).unwrap()]);
        let fitted = testing::fit::<CountVectorize>(json!({}), &["tags"], &training).unwrap();
        assert_eq!(fitted.outputs[0].slots, ["a,b", "c"]);
    }
}
