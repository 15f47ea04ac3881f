mod bits;
mod build;
mod strings;
mod vectors;
mod views;

pub use bits::Bits;
pub use strings::Strings;
pub use vectors::Vectors;
pub use views::Categories;

use crate::{DataType, Error, Result};

/// One column of a batch.
///
/// Read it through [`numbers`](Column::numbers), [`texts`](Column::texts) and their like, and make
/// one with `collect`. Where speed matters, [`values`](Column::values) gives the slices themselves.
///
/// ```
/// # use millrace_sdk::Column;
/// let names: Column = [Some("Oslo"), None].into_iter().collect();
/// let lengths: Column = names.texts()?.map(|name| name.map(|name| name.len() as i64)).collect();
/// assert_eq!(lengths.integers()?.collect::<Vec<_>>(), [Some(4), None]);
/// # Ok::<(), millrace_sdk::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    values: Values,
    /// Absent unless there is a null.
    validity: Option<Bits>,
}

/// A column's cells. The encoding may differ from batch to batch, but not the [`DataType`].
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// [`DataType::Boolean`].
    Boolean(Bits),
    /// [`DataType::Integer`].
    Integer(Vec<i64>),
    /// [`DataType::Float32`].
    Float32(Vec<f32>),
    /// [`DataType::Float64`].
    Float64(Vec<f64>),
    /// [`DataType::Timestamp`].
    Timestamp(Vec<i64>),
    /// [`DataType::Text`].
    Text(Strings),
    /// [`DataType::Text`] with few distinct strings.
    Dictionary {
        /// Each row's index into `levels`. A null row's means nothing.
        codes: Vec<u32>,
        /// The strings.
        levels: Strings,
    },
    /// [`DataType::TextList`].
    TextList {
        /// Row `i` holds the items from `offsets[i]` up to `offsets[i + 1]`.
        offsets: Vec<u32>,
        /// All rows' items.
        items: Strings,
    },
    /// [`DataType::Vector`].
    Vector(Vectors),
}

impl Column {
    /// A column from its parts, if they agree. A clear bit in `validity` marks a null.
    pub fn new(values: Values, validity: Option<Bits>) -> Result<Self> {
        let column = Self { values, validity };
        column.check()?;
        Ok(Self::unchecked(column.values, column.validity))
    }

    /// The reverse of [`Column::new`]: change the values in place, and put them together again.
    pub fn into_parts(self) -> (Values, Option<Bits>) {
        (self.values, self.validity)
    }

    /// The cells. In a column from the host, a null number is 0.
    pub fn values(&self) -> &Values {
        &self.values
    }

    /// A clear bit for each null, or `None` if there are no nulls.
    pub fn validity(&self) -> Option<&Bits> {
        self.validity.as_ref()
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        match &self.values {
            Values::Boolean(bits) => bits.len(),
            Values::Integer(values) | Values::Timestamp(values) => values.len(),
            Values::Float32(values) => values.len(),
            Values::Float64(values) => values.len(),
            Values::Text(strings) => strings.len(),
            Values::Dictionary { codes, .. } => codes.len(),
            Values::TextList { offsets, .. } => offsets.len().saturating_sub(1),
            Values::Vector(vectors) => vectors.len(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// About how many bytes the cells take.
    pub fn size(&self) -> usize {
        match &self.values {
            Values::Boolean(bits) => bits.len() / 8,
            Values::Integer(values) | Values::Timestamp(values) => size_of_val(&values[..]),
            Values::Float32(values) => size_of_val(&values[..]),
            Values::Float64(values) => size_of_val(&values[..]),
            Values::Text(strings) => strings.size(),
            Values::Dictionary { codes, levels } => size_of_val(&codes[..]) + levels.size(),
            Values::TextList { offsets, items } => size_of_val(&offsets[..]) + items.size(),
            Values::Vector(vectors) => vectors.size(),
        }
    }

    /// What the column holds, whatever its encoding.
    pub fn data_type(&self) -> DataType {
        match &self.values {
            Values::Boolean(_) => DataType::Boolean,
            Values::Integer(_) => DataType::Integer,
            Values::Float32(_) => DataType::Float32,
            Values::Float64(_) => DataType::Float64,
            Values::Timestamp(_) => DataType::Timestamp,
            Values::Text(_) | Values::Dictionary { .. } => DataType::Text,
            Values::TextList { .. } => DataType::TextList,
            Values::Vector(_) => DataType::Vector,
        }
    }

    /// Whether the cell in `row` is null.
    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.validity().is_some_and(|validity| !validity.get(row))
    }

    /// The number of nulls.
    pub fn null_count(&self) -> usize {
        self.validity.as_ref().map_or(0, Bits::count_zeros)
    }

    /// From parts that are known to agree.
    #[inline]
    fn unchecked(values: Values, validity: Option<Bits>) -> Self {
        let validity = validity.filter(|validity| validity.count_zeros() > 0);
        Self { values, validity }
    }

    fn check(&self) -> Result<()> {
        let len = self.len();
        let rows = self.validity().map_or(len, Bits::len);
        if rows != len {
            let problem = format!("it has {len} values for {rows} rows");
            return Err(Error::invalid(problem));
        }
        match &self.values {
            Values::Dictionary { codes, levels } => self.check_codes(codes, levels.len()),
            Values::TextList { offsets, items } => strings::check_offsets(offsets, items.len()),
            _ => Ok(()),
        }
    }

    fn check_codes(&self, codes: &[u32], levels: usize) -> Result<()> {
        // The maximum is found with vector instructions, and nearly always settles it.
        let highest = codes.iter().fold(0, |highest, code| highest.max(*code));
        let mut rows = codes.iter().enumerate();
        if (highest as usize) < levels
            || rows.all(|(row, &code)| (code as usize) < levels || self.is_null(row))
        {
            return Ok(());
        }
        let problem = format!("a code is not among its {levels} levels");
        Err(Error::invalid(problem))
    }
}
