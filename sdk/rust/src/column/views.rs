//! Reading columns, whatever their encoding.

use std::{borrow::Cow, fmt::Write};

use super::{Column, Strings, Values, Vectors};
use crate::{Error, Result};

/// A column seen as levels, so that work on a level need not be repeated for each of its rows.
///
/// ```
/// # use millrace_sdk::Column;
/// let cities: Column = [Some("Oslo"), None].into_iter().collect();
/// let cities = cities.categories()?;
/// let lengths: Vec<usize> = cities.levels().map(|city| city.map_or(0, str::len)).collect();
/// let by_row: Vec<usize> = cities.codes().iter().map(|code| lengths[*code as usize]).collect();
/// assert_eq!(by_row, [4, 0]);
/// # Ok::<(), millrace_sdk::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Categories<'a> {
    codes: Cow<'a, [u32]>,
    names: Cow<'a, Strings>,
}

impl Categories<'_> {
    /// Each row's index into [`Categories::levels`].
    pub fn codes(&self) -> &[u32] {
        &self.codes
    }

    /// The levels, and last of all `None` for null. One may be listed twice, or have no rows.
    pub fn levels(&self) -> impl Iterator<Item = Option<&str>> {
        self.names.iter().map(Some).chain([None])
    }

    /// The levels that have rows, each with their number. One may be listed twice.
    pub fn counts(&self) -> impl Iterator<Item = (Option<&str>, u64)> {
        let mut counts = vec![0; self.names.len() + 1];
        for &code in self.codes() {
            counts[code as usize] += 1;
        }
        self.levels().zip(counts).filter(|(_, count)| *count > 0)
    }
}

impl Column {
    /// The cells of a column of numbers, booleans or timestamps, as numbers. True is 1, and a
    /// timestamp is its microseconds.
    pub fn numbers(&self) -> Result<impl ExactSizeIterator<Item = Option<f64>>> {
        let values = self.to_f64()?;
        Ok((0..values.len()).map(move |row| (!self.is_null(row)).then(|| values[row])))
    }

    /// As [`Column::numbers`], but as a slice, in which a null cannot be told from 0.
    pub fn to_f64(&self) -> Result<Cow<'_, [f64]>> {
        Ok(match &self.values {
            Values::Float64(values) => Cow::Borrowed(values),
            Values::Float32(values) => values.iter().map(|value| f64::from(*value)).collect(),
            Values::Integer(values) | Values::Timestamp(values) => {
                values.iter().map(|value| *value as f64).collect()
            }
            Values::Boolean(bits) => (0..bits.len()).map(|row| bits.get(row).into()).collect(),
            _ => return Err(self.is_not("numbers")),
        })
    }

    /// The cells of a column of integers or timestamps.
    pub fn integers(&self) -> Result<impl ExactSizeIterator<Item = Option<i64>>> {
        let (Values::Integer(values) | Values::Timestamp(values)) = &self.values else {
            return Err(self.is_not("integers"));
        };
        Ok(self.cells(|row| values[row]))
    }

    /// The cells of a column of booleans.
    pub fn booleans(&self) -> Result<impl ExactSizeIterator<Item = Option<bool>>> {
        let Values::Boolean(bits) = &self.values else {
            return Err(self.is_not("booleans"));
        };
        Ok(self.cells(|row| bits.get(row)))
    }

    /// The cells of a column of text.
    pub fn texts(&self) -> Result<impl ExactSizeIterator<Item = Option<&str>>> {
        let (strings, codes) = match &self.values {
            Values::Text(strings) => (strings, None),
            Values::Dictionary { codes, levels } => (levels, Some(codes)),
            _ => return Err(self.is_not("text")),
        };
        Ok(self.cells(move |row| strings.get(codes.map_or(row, |codes| codes[row] as usize))))
    }

    /// The cells of a column of lists.
    pub fn lists(
        &self,
    ) -> Result<impl ExactSizeIterator<Item = Option<impl Iterator<Item = &str>>>> {
        let Values::TextList { offsets, items } = &self.values else {
            return Err(self.is_not("lists"));
        };
        Ok(self.cells(|row| (offsets[row]..offsets[row + 1]).map(|item| items.get(item as usize))))
    }

    /// Calls `visit` with each row's index and each of its tokens: the items of a list, or the
    /// parts of a text between separators, without the spaces around them. Empty parts are no
    /// tokens.
    pub fn for_each_token(
        &self,
        separator: &str,
        mut visit: impl FnMut(usize, &str),
    ) -> Result<()> {
        if let Ok(lists) = self.lists() {
            for (row, items) in lists.enumerate() {
                for item in items.into_iter().flatten() {
                    visit(row, item);
                }
            }
            return Ok(());
        }
        for (row, text) in self.texts()?.enumerate() {
            let mut rest = text;
            while let Some(text) = rest {
                let end = match separator.as_bytes() {
                    [] => None,
                    &[byte] => find_nearby(text.as_bytes(), byte),
                    _ => text.find(separator),
                };
                let token = trimmed(&text[..end.unwrap_or(text.len())]);
                rest = end.map(|end| &text[end + separator.len()..]);
                if !token.is_empty() {
                    visit(row, token);
                }
            }
        }
        Ok(())
    }

    /// The rows of a column of vectors. A null row is empty.
    pub fn vectors(&self) -> Result<&Vectors> {
        let Values::Vector(vectors) = &self.values else {
            return Err(self.is_not("vectors"));
        };
        Ok(vectors)
    }

    /// Any column but one of lists or vectors, as levels. A number's level is its shortest text,
    /// such as `3`.
    pub fn categories(&self) -> Result<Categories<'_>> {
        let (mut codes, names) = match &self.values {
            Values::Dictionary { codes, levels } => (codes.into(), Cow::Borrowed(levels)),
            Values::Text(strings) => ((0..strings.len() as u32).collect(), Cow::Borrowed(strings)),
            Values::Boolean(bits) => {
                let codes = (0..bits.len()).map(|row| u32::from(bits.get(row)));
                let names = Strings::from_iter(["false", "true"]);
                (codes.collect(), Cow::Owned(names))
            }
            Values::Integer(values) | Values::Timestamp(values) => {
                let bits = values.iter().map(|&value| value as u64);
                name_numbers(bits, |bits, name| write!(name, "{}", bits as i64))
            }
            // Adding 0 turns -0 into 0.
            Values::Float32(values) => {
                let bits = values.iter().map(|value| (value + 0.0).to_bits().into());
                name_numbers(bits, |bits, name| {
                    write!(name, "{}", f32::from_bits(bits as u32))
                })
            }
            Values::Float64(values) => {
                let bits = values.iter().map(|value| (value + 0.0).to_bits());
                name_numbers(bits, |bits, name| write!(name, "{}", f64::from_bits(bits)))
            }
            Values::TextList { .. } | Values::Vector(_) => return Err(self.is_not("single values")),
        };
        if let Some(validity) = &self.validity {
            let codes = codes.to_mut();
            let null = names.len() as u32;
            validity.zeros().for_each(|row| codes[row] = null);
        }
        Ok(Categories { codes, names })
    }

    fn cells<T>(&self, cell: impl Fn(usize) -> T) -> impl ExactSizeIterator<Item = Option<T>> {
        (0..self.len()).map(move |row| (!self.is_null(row)).then(|| cell(row)))
    }

    fn is_not(&self, wanted: &str) -> Error {
        let found = self.data_type();
        Error::invalid(format!(
            "expected {wanted}, but the column's type is {found}"
        ))
    }
}

/// Tokens are short, and a general search is slow to start. This one looks at eight bytes at once,
/// since the sandbox charges for each turn of a loop.
#[inline(always)]
fn find_nearby(bytes: &[u8], byte: u8) -> Option<usize> {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let find_in = |word: u64| {
        let others = word ^ (ONES * u64::from(byte));
        let found = others.wrapping_sub(ONES) & !others & (ONES << 7);
        (found != 0).then(|| found.trailing_zeros() as usize / 8)
    };
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        if let Some(at) = find_in(u64::from_le_bytes(*word)) {
            return Some(8 * index + at);
        }
    }
    let at = match (rest.first_chunk::<4>(), rest.last_chunk::<4>()) {
        (Some(first), Some(last)) => {
            let [first, last] = [first, last].map(|it| u64::from(u32::from_le_bytes(*it)));
            find_in(first | last << (8 * (rest.len() - 4))).filter(|&at| at < rest.len())
        }
        _ => rest.iter().position(|&other| other == byte),
    };
    Some(8 * words.len() + at?)
}

#[inline(always)]
fn trimmed(text: &str) -> &str {
    match text.as_bytes() {
        [first, .., last] if (*first > b' ') & (*last > b' ') => text,
        _ => text.trim_ascii(),
    }
}

/// Gives each distinct number a code, and writes its name once.
fn name_numbers(
    numbers: impl Iterator<Item = u64>,
    write: fn(u64, &mut String) -> std::fmt::Result,
) -> (Cow<'static, [u32]>, Cow<'static, Strings>) {
    let mut known = hashbrown::HashMap::with_hasher(foldhash::fast::FixedState::default());
    let mut names = Strings::default();
    let mut name = String::new();
    let codes = numbers.map(|bits| {
        *known.entry(bits).or_insert_with(|| {
            name.clear();
            // Writing to a string cannot fail.
            let _ = write(bits, &mut name);
            names.push(&name);
            names.len() as u32 - 1
        })
    });
    (codes.collect(), Cow::Owned(names))
}

#[cfg(test)]
mod tests {
    use super::find_nearby;

    #[test]
    fn a_byte_is_found_at_every_place_and_never_past_the_end() {
        for (len, byte) in (0..20).flat_map(|len| [b',', 0].map(|byte| (len, byte))) {
            let mut bytes = vec![byte + 1; len];
            assert_eq!(find_nearby(&bytes, byte), None);
            for at in (0..len).rev() {
                bytes[at] = byte;
                assert_eq!(find_nearby(&bytes, byte), Some(at));
            }
        }
    }
}
