use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{Error, Result};

/// Many strings in one allocation.
///
/// ```
/// let names: millrace_sdk::Strings = ["ab", "", "c"].into_iter().collect();
/// assert_eq!(names.get(2), "c");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Strings {
    offsets: Vec<u32>,
    text: String,
}

impl Strings {
    /// String `i` is `bytes[offsets[i]..offsets[i + 1]]`.
    pub fn from_parts(offsets: Vec<u32>, bytes: Vec<u8>) -> Result<Self> {
        check_offsets(&offsets, bytes.len())?;
        let text = String::from_utf8(bytes).map_err(|_| Error::invalid("its text is not UTF-8"))?;
        if offsets
            .iter()
            .any(|&at| !text.is_char_boundary(at as usize))
        {
            return Err(Error::invalid("an offset falls inside a character"));
        }
        Ok(Self { offsets, text })
    }

    /// The reverse of [`Strings::from_parts`].
    pub fn into_parts(self) -> (Vec<u32>, Vec<u8>) {
        (self.offsets, self.text.into_bytes())
    }

    /// The number of strings.
    #[inline]
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there are no strings.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The string at `index`, which must exist.
    #[inline]
    pub fn get(&self, index: usize) -> &str {
        &self.text[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }

    /// As [`Strings::get`], without the cost of finding that the bounds lie between characters.
    #[inline]
    pub(crate) fn bytes(&self, index: usize) -> &[u8] {
        &self.text.as_bytes()[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }

    pub(super) fn size(&self) -> usize {
        size_of_val(&self.offsets[..]) + self.text.len()
    }

    /// The strings in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Adds a string at the end.
    #[inline]
    pub fn push(&mut self, string: &str) {
        self.text.push_str(string);
        let end = u32::try_from(self.text.len()).expect("a batch holds under 4 GiB of text");
        self.offsets.push(end);
    }
}

pub(super) fn check_offsets(offsets: &[u32], end: usize) -> Result<()> {
    let last = offsets.last().map(|&last| last as usize);
    if offsets.first() == Some(&0) && last == Some(end) && offsets.is_sorted() {
        return Ok(());
    }
    let problem = format!("its offsets do not rise from 0 to {end}");
    Err(Error::invalid(problem))
}

impl Default for Strings {
    fn default() -> Self {
        Self {
            offsets: vec![0],
            text: String::new(),
        }
    }
}

impl<S: AsRef<str>> FromIterator<S> for Strings {
    fn from_iter<I: IntoIterator<Item = S>>(items: I) -> Self {
        let mut strings = Self::default();
        for string in items {
            strings.push(string.as_ref());
        }
        strings
    }
}

impl<'de> Deserialize<'de> for Strings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Unchecked {
            offsets: Vec<u32>,
            text: String,
        }
        let Unchecked { offsets, text } = Unchecked::deserialize(deserializer)?;
        Self::from_parts(offsets, text.into_bytes()).map_err(de::Error::custom)
    }
}
