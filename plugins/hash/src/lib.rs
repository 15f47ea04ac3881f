//! The hashing trick. A value `v` of column `c` lands where scikit-learn's `FeatureHasher` puts `c=v`.

use millrace_sdk::{Batch, Column, DataType, Field, Layout, Mapping, Result, Vectors};
use schemars::JsonSchema;
use serde::Deserialize;

pub struct Hash {
    options: Options,
    fields: Vec<Field>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// The number of slots for each column.
    #[schemars(range(min = 1, max = 16_777_216))]
    n_features: u32,
    /// Lets the hash choose between 1 and -1, so that collisions tend to cancel.
    alternate_sign: bool,
    /// Splits text into tokens here. Without it, a text is one value.
    #[schemars(length(min = 1))]
    separator: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            n_features: 1024,
            alternate_sign: true,
            separator: None,
        }
    }
}

impl Mapping for Hash {
    type Options = Options;

    const ACCEPTS: &[DataType] = &[
        DataType::Boolean,
        DataType::Integer,
        DataType::Float32,
        DataType::Float64,
        DataType::Text,
        DataType::TextList,
    ];
    const LAYOUT: Layout = Layout::SameColumns;

    fn new(options: Options, fields: &[Field]) -> Result<Self> {
        Ok(Self {
            options,
            fields: fields.to_vec(),
        })
    }

    fn outputs(&self) -> Vec<Field> {
        self.fields
            .iter()
            .map(|field| Field::vector(&field.name, self.options.n_features))
            .collect()
    }

    fn apply(&self, batch: Batch) -> Result<Vec<Column>> {
        batch
            .columns
            .iter()
            .zip(&self.fields)
            .map(|(column, field)| self.encode(column, field))
            .collect()
    }
}

impl Hash {
    fn encode(&self, column: &Column, field: &Field) -> Result<Column> {
        let mut key = format!("{}=", field.name);
        let mut cell = |value: &str| {
            key.truncate(field.name.len() + 1);
            key.push_str(value);
            let hash = murmur3(key.as_bytes()) as i32;
            let sign = if self.options.alternate_sign && hash < 0 {
                -1.0
            } else {
                1.0
            };
            (hash.unsigned_abs() % self.options.n_features, sign)
        };
        let (mut vectors, mut cells) = (Vectors::default(), Vec::new());
        match (field.data_type, &self.options.separator) {
            (DataType::TextList, _) | (DataType::Text, Some(_)) => {
                column.for_each_token(
                    self.options.separator.as_deref().unwrap_or(""),
                    |row, token| {
                        (vectors.len()..row).for_each(|_| vectors.push(&mut cells));
                        cells.push(cell(token));
                    },
                )?;
                (vectors.len()..column.len()).for_each(|_| vectors.push(&mut cells));
            }
            _ => {
                let categories = column.categories()?;
                let by_level: Vec<_> = categories
                    .levels()
                    .map(|level| level.map(&mut cell))
                    .collect();
                for code in categories.codes() {
                    cells.extend(by_level[*code as usize]);
                    vectors.push(&mut cells);
                }
            }
        }
        Ok(vectors.into())
    }
}

/// MurmurHash3, the 32-bit form, with seed 0.
fn murmur3(bytes: &[u8]) -> u32 {
    let scramble = |word: u32| {
        word.wrapping_mul(0xcc9e_2d51)
            .rotate_left(15)
            .wrapping_mul(0x1b87_3593)
    };
    let (words, rest) = bytes.as_chunks::<4>();
    let step = |hash: u32, word: &[u8; 4]| {
        (hash ^ scramble(u32::from_le_bytes(*word)))
            .rotate_left(13)
            .wrapping_mul(5)
            .wrapping_add(0xe654_6b64)
    };
    let tail = rest
        .iter()
        .rev()
        .fold(0, |word, byte| word << 8 | u32::from(*byte));
    let mut hash = words.iter().fold(0, step) ^ scramble(tail) ^ bytes.len() as u32;
    hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    hash ^ hash >> 16
}

millrace_sdk::export!(transform: Hash, name: "hash");

#[cfg(test)]
mod tests {
    use millrace_sdk::{Batch, Value, json, testing};

    use super::Hash;

    fn encode(options: Value, name: &str, cells: &[Option<&str>]) -> Vec<Vec<(u32, f32)>> {
        let batch = Batch::new(vec![cells.iter().copied().collect()]);
        let columns = testing::fit::<Hash>(options, &[name], &batch)
            .unwrap()
            .apply(batch)
            .unwrap();
        (0..cells.len())
            .map(|row| columns[0].vectors().unwrap().row(row).collect())
            .collect()
    }

    #[test]
    fn values_land_where_scikit_learn_puts_them() {
        let rows = encode(
            json!({}),
            "city",
            &[Some("Oslo"), None, Some("Saint-Étienne")],
        );
        assert_eq!(rows, [vec![(929, 1.0)], vec![], vec![(501, 1.0)]]);
    }

    #[test]
    fn tokens_are_counted() {
        let rows = encode(
            json!({"separator": ";"}),
            "tags",
            &[None, Some("a; a"), Some("")],
        );
        assert_eq!(rows, [vec![], vec![(807, 2.0)], vec![]]);
    }
}
