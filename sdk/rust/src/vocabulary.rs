use hashbrown::HashTable;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Strings;

/// A map from strings, in the order of their first insertion.
///
/// Use it for fitted state in place of `HashMap`, whose order, and so whose saved bytes, vary. It
/// is also several times faster.
///
/// ```
/// let mut counts = millrace_sdk::Vocabulary::<u64>::default();
/// for word in ["b", "a", "b"] {
///     *counts.entry(word) += 1;
/// }
/// assert_eq!(counts.iter().collect::<Vec<_>>(), [("b", &2), ("a", &1)]);
/// ```
#[derive(Clone, Debug)]
pub struct Vocabulary<T = ()> {
    words: Strings,
    values: Vec<T>,
    /// Each word's hash and index.
    table: HashTable<(u64, u32)>,
}

impl<T> Vocabulary<T> {
    /// The number of words.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there are no words.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// How many words were inserted before `word`.
    #[inline]
    pub fn index(&self, word: &str) -> Option<usize> {
        self.find(hash(word), word)
    }

    /// The value of `word`.
    #[inline]
    pub fn get(&self, word: &str) -> Option<&T> {
        self.index(word).map(|index| &self.values[index])
    }

    /// The index of `word`, which is added with the default value if it is new.
    #[inline]
    pub fn insert(&mut self, word: &str) -> usize
    where
        T: Default,
    {
        let hash = hash(word);
        let known = self.find(hash, word);
        known.unwrap_or_else(|| self.push(hash, word, T::default()))
    }

    /// The value of `word`, which is added with the default value if it is new.
    #[inline]
    pub fn entry(&mut self, word: &str) -> &mut T
    where
        T: Default,
    {
        let index = self.insert(word);
        &mut self.values[index]
    }

    /// The words in order.
    pub fn words(&self) -> impl ExactSizeIterator<Item = &str> {
        self.words.iter()
    }

    /// The words in order, with their values.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &T)> {
        self.words.iter().zip(&self.values)
    }

    #[inline]
    fn find(&self, hash: u64, word: &str) -> Option<usize> {
        let (_, index) = self.table.find(hash, |&(other, index)| {
            // A word of up to eight bytes is told by its length and hash.
            other == hash && {
                let known = self.words.bytes(index as usize);
                known.len() == word.len() && (word.len() <= 8 || known == word.as_bytes())
            }
        })?;
        Some(*index as usize)
    }

    #[cold]
    fn push(&mut self, hash: u64, word: &str, value: T) -> usize {
        let index = self.values.len();
        self.table
            .insert_unique(hash, (hash, index as u32), |(hash, _)| *hash);
        self.words.push(word);
        self.values.push(value);
        index
    }
}

impl Vocabulary<u64> {
    /// Adds another vocabulary's counts to these.
    pub fn add_counts(&mut self, other: &Self) {
        for (word, count) in other.iter() {
            *self.entry(word) += count;
        }
    }

    /// The words and counts, the most frequent first, and in sort order where they tie.
    pub fn by_frequency(&self) -> Vec<(&str, u64)> {
        let mut words: Vec<_> = self.iter().map(|(word, count)| (word, *count)).collect();
        words.sort_unstable_by(|a, b| b.1.cmp(&a.1).then(a.0.cmp(b.0)));
        words
    }
}

/// One-to-one for words of one length up to eight bytes. WebAssembly has neither a wide
/// multiplication nor a fast `memcmp`, which makes general hash maps slow on short words.
#[inline]
fn hash(word: &str) -> u64 {
    let bytes = word.as_bytes();
    let start = (bytes.len() as u64) << 56;
    if let Some(last) = bytes.last_chunk::<8>() {
        let (whole, _) = bytes[..bytes.len() - 1].as_chunks::<8>();
        let chunks = whole.iter().chain([last]);
        return chunks.fold(start, |hash, chunk| mix(hash ^ u64::from_le_bytes(*chunk)));
    }
    let bits = match (bytes.first_chunk::<4>(), bytes.last_chunk::<4>()) {
        (Some(first), Some(last)) => {
            u64::from(u32::from_le_bytes(*first)) << 32 | u64::from(u32::from_le_bytes(*last))
        }
        _ => bytes.iter().fold(0, |bits, &x| bits << 8 | u64::from(x)),
    };
    mix(mix(start ^ bits))
}

/// One-to-one, with half the multiplications of [`splitmix64`](crate::splitmix64).
#[inline]
fn mix(bits: u64) -> u64 {
    let bits = (bits ^ (bits >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits ^ (bits >> 32)
}

impl<T> Default for Vocabulary<T> {
    fn default() -> Self {
        Self {
            words: Strings::default(),
            values: Vec::new(),
            table: HashTable::new(),
        }
    }
}

/// A repeated word keeps its first value.
impl<S: AsRef<str>, T> FromIterator<(S, T)> for Vocabulary<T> {
    fn from_iter<I: IntoIterator<Item = (S, T)>>(entries: I) -> Self {
        let mut vocabulary = Self::default();
        for (word, value) in entries {
            let word = word.as_ref();
            let hash = hash(word);
            if vocabulary.find(hash, word).is_none() {
                vocabulary.push(hash, word, value);
            }
        }
        vocabulary
    }
}

impl<T: Serialize> Serialize for Vocabulary<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.words, &self.values).serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Vocabulary<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (words, values) = <(Strings, Vec<T>)>::deserialize(deserializer)?;
        Ok(words.iter().zip(values).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::Vocabulary;

    #[test]
    fn every_word_over_a_small_alphabet_keeps_its_own_index() {
        let spell = |len: usize, bits: usize| {
            (0..len)
                .map(|at| ['\0', 'a'][bits >> at & 1])
                .collect::<String>()
        };
        let words: Vec<String> = (0..=11)
            .flat_map(|len| (0..1 << len).map(move |bits| spell(len, bits)))
            .collect();
        let vocabulary: Vocabulary = words.iter().map(|word| (word, ())).collect();
        for (index, word) in words.iter().enumerate() {
            assert_eq!(vocabulary.index(word), Some(index), "{word:?}");
        }
        assert_eq!(vocabulary.index("b"), None);
    }
}
