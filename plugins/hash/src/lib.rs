//! The hashing trick. A value `v` of column `c` lands where scikit-learn's `FeatureHasher` puts
//! `c=v`.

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
        let fields = fields.to_vec();
        Ok(Self { options, fields })
    }

    fn outputs(&self) -> Vec<Field> {
        let width = self.options.n_features;
        let names = self.fields.iter().map(|field| &field.name);
        names.map(|name| Field::vector(name, width)).collect()
    }

    fn apply(&self, batch: Batch) -> Result<Vec<Column>> {
        let inputs = batch.columns.iter().zip(&self.fields);
        let outputs = inputs.map(|(column, field)| self.encode(column, field));
        outputs.collect()
    }
}

impl Hash {
    fn encode(&self, column: &Column, field: &Field) -> Result<Column> {
        let mut key = format!("{}=", field.name);
        let mut cell_of = |value: &str| {
            key.truncate(field.name.len() + 1);
            key.push_str(value);
            let hash = murmur3(key.as_bytes()) as i32;
            let is_negative = self.options.alternate_sign && hash < 0;
            let sign = if is_negative { -1.0 } else { 1.0 };
            (hash.unsigned_abs() % self.options.n_features, sign)
        };
        let mut vectors = Vectors::default();
        let mut cells = Vec::new();
        let separator = self.options.separator.as_deref();
        if let (DataType::TextList, _) | (DataType::Text, Some(_)) = (field.data_type, separator) {
            column.for_each_token(separator.unwrap_or(""), |row, token| {
                while vectors.len() < row {
                    vectors.push(&mut cells);
                }
                cells.push(cell_of(token));
            })?;
            while vectors.len() < column.len() {
                vectors.push(&mut cells);
            }
        } else {
            let categories = column.categories()?;
            let by_level = Vec::from_iter(categories.levels().map(|level| level.map(&mut cell_of)));
            for code in categories.codes() {
                cells.extend(by_level[*code as usize]);
                vectors.push(&mut cells);
            }
        }
        Ok(vectors.into())
    }
}

/// MurmurHash3, the 32-bit form, with seed 0.
fn murmur3(bytes: &[u8]) -> u32 {
    let (words, rest) = bytes.as_chunks::<4>();
    let mut hash = 0;
    for word in words {
        hash = (hash ^ scramble(u32::from_le_bytes(*word))).rotate_left(13);
        hash = hash.wrapping_mul(5).wrapping_add(0xe654_6b64);
    }
    let tail = rest.iter().rfold(0, |word, &x| word << 8 | u32::from(x));
    hash ^= scramble(tail) ^ bytes.len() as u32;
    hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    hash ^ hash >> 16
}

fn scramble(word: u32) -> u32 {
    let word = word.wrapping_mul(0xcc9e_2d51).rotate_left(15);
    word.wrapping_mul(0x1b87_3593)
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
