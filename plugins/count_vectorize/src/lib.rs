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
        Ok(Self {
            options,
            fields: fields.to_vec(),
        })
    }

    fn fit(&self, batch: &Batch) -> Result<Self::Summary> {
        let count = |column: &Column| {
            let mut counts = Vocabulary::default();
            column.for_each_token(&self.options.separator, |_, token| {
                *counts.entry(token) += 1
            })?;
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
        let most_frequent = |(counts, field): (&Vocabulary<u64>, &Field)| {
            if counts.is_empty() {
                host::warn(format!(
                    "column `{}` has no token in any training row",
                    field.name
                ));
            }
            counts
                .by_frequency()
                .into_iter()
                .take(self.options.top as usize)
                .map(|(token, _)| (token, ()))
                .collect()
        };
        Ok(summary
            .iter()
            .zip(&self.fields)
            .map(most_frequent)
            .collect())
    }

    fn outputs(&self, fitted: &Self::Fitted) -> Vec<Field> {
        let output = |(tokens, field): (&Vocabulary, &Field)| {
            Field::named_vector(&field.name, tokens.words().map(str::to_owned).collect())
        };
        fitted.iter().zip(&self.fields).map(output).collect()
    }

    fn apply(&self, fitted: &Self::Fitted, batch: Batch) -> Result<Vec<Column>> {
        let count = |(position, (column, tokens)): (usize, (&Column, &Vocabulary))| {
            let mut counts = Vectors::default();
            let (mut cells, mut has_token, mut unseen) = (Vec::new(), false, 0);
            let mut end_rows = |until: usize, cells: &mut Vec<(u32, f32)>, has_token: &mut bool| {
                while counts.len() < until {
                    unseen += usize::from(std::mem::take(has_token) && cells.is_empty());
                    counts.push(cells);
                }
            };
            column.for_each_token(&self.options.separator, |row, token| {
                end_rows(row, &mut cells, &mut has_token);
                has_token = true;
                cells.extend(tokens.index(token).map(|slot| (slot as u32, 1.0)));
            })?;
            end_rows(batch.rows, &mut cells, &mut has_token);
            host::count_unseen(position, unseen);
            Ok(counts.into())
        };
        batch
            .columns
            .iter()
            .zip(fitted)
            .enumerate()
            .map(count)
            .collect()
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
