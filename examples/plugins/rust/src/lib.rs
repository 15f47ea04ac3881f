use millrace_sdk::{Batch, Column, DataType, Field, Layout, Result, Transform, Vocabulary, host};
use schemars::JsonSchema;
use serde::Deserialize;

struct Frequency {
    options: Options,
    fields: Vec<Field>,
}

#[derive(Deserialize, JsonSchema)]
struct Options {
    /// A level with fewer training rows counts as unseen, and gets 0.
    #[serde(default)]
    min_rows: u64,
}

impl Transform for Frequency {
    type Options = Options;
    type Summary = Vec<Vocabulary<u64>>;
    type Fitted = Vec<Vocabulary<f64>>;

    const ACCEPTS: &[DataType] = &[DataType::Text];
    const LAYOUT: Layout = Layout::SameColumns;

    fn new(options: Options, fields: &[Field], _label: Option<&Field>) -> Result<Self> {
        Ok(Self {
            options,
            fields: fields.to_vec(),
        })
    }

    fn fit(&self, batch: &Batch) -> Result<Self::Summary> {
        let count = |column: &Column| {
            let mut counts = Vocabulary::default();
            column
                .texts()?
                .flatten()
                .for_each(|level| *counts.entry(level) += 1);
            Ok(counts)
        };
        batch.columns.iter().map(count).collect()
    }

    fn merge(&self, mut earlier: Self::Summary, later: Self::Summary) -> Result<Self::Summary> {
        earlier
            .iter_mut()
            .zip(&later)
            .for_each(|(counts, more)| counts.add_counts(more));
        Ok(earlier)
    }

    fn finish(&self, summary: Self::Summary) -> Result<Self::Fitted> {
        let shares = |counts: &Vocabulary<u64>| {
            let total: u64 = counts.iter().map(|(_, rows)| rows).sum();
            let common = counts
                .iter()
                .filter(|(_, rows)| **rows >= self.options.min_rows);
            common
                .map(|(level, rows)| (level, *rows as f64 / total as f64))
                .collect()
        };
        Ok(summary.iter().map(shares).collect())
    }

    fn outputs(&self, _: &Self::Fitted) -> Vec<Field> {
        self.fields
            .iter()
            .map(|field| field.with_type(DataType::Float64))
            .collect()
    }

    fn apply(&self, fitted: &Self::Fitted, batch: Batch) -> Result<Vec<Column>> {
        let mut outputs = Vec::new();
        for (position, (column, shares)) in batch.columns.iter().zip(fitted).enumerate() {
            let cells: Vec<Option<f64>> = column
                .texts()?
                .map(|level| Some(*shares.get(level?).unwrap_or(&0.0)))
                .collect();
            host::count_unseen(
                position,
                cells.iter().filter(|share| **share == Some(0.0)).count(),
            );
            outputs.push(cells.into_iter().collect());
        }
        Ok(outputs)
    }
}

millrace_sdk::export!(transform: Frequency);

#[cfg(test)]
mod tests {
    use millrace_sdk::{Batch, Column, json, testing};

    use super::Frequency;

    #[test]
    fn rare_and_new_levels_get_zero() {
        let levels = |cells: &[Option<&str>]| Batch::new(vec![cells.iter().copied().collect()]);
        let training = levels(&["a", "a", "a", "b"].map(Some));
        let fitted =
            testing::fit::<Frequency>(json!({"min_rows": 2}), &["city"], &training).unwrap();

        let shares: Column = [Some(0.75_f64), Some(0.0), Some(0.0), None]
            .into_iter()
            .collect();
        assert_eq!(
            fitted
                .apply(levels(&[Some("a"), Some("b"), Some("new"), None]))
                .unwrap(),
            [shares]
        );
        assert_eq!(testing::take_record().unseen, 2);
    }
}
