use foldhash::HashMap;

/// Strings laid end to end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Texts {
    /// One more than there are strings, starting at 0.
    pub offsets: Vec<u32>,
    pub data: String,
}

impl Texts {
    pub fn len(&self) -> usize {
        self.offsets.len().saturating_sub(1)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(&self, at: usize) -> &str {
        &self.data[self.offsets[at] as usize..self.offsets[at + 1] as usize]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.offsets
            .windows(2)
            .map(|ends| &self.data[ends[0] as usize..ends[1] as usize])
    }

    #[inline]
    pub fn push(&mut self, text: &str) {
        self.data.push_str(text);
        self.offsets.push(
            u32::try_from(self.data.len()).expect("a block's text is limited to less than 4 GiB"),
        );
    }

    pub(crate) fn is_sound(&self) -> bool {
        offsets_are_sound(&self.offsets, self.data.len())
            && self
                .offsets
                .iter()
                .all(|&offset| self.data.is_char_boundary(offset as usize))
    }
}

impl Default for Texts {
    fn default() -> Self {
        Self {
            offsets: vec![0],
            data: String::new(),
        }
    }
}

impl<'a> FromIterator<&'a str> for Texts {
    fn from_iter<I: IntoIterator<Item = &'a str>>(items: I) -> Self {
        let mut texts = Self::default();
        items.into_iter().for_each(|text| texts.push(text));
        texts
    }
}

pub(crate) fn offsets_are_sound(offsets: &[u32], items: usize) -> bool {
    offsets.first() == Some(&0)
        && offsets.is_sorted()
        && offsets.last().map(|&end| end as usize) == Some(items)
}

/// Numbers the distinct strings of a [`Texts`] in order of first appearance.
pub(crate) struct Interner<'a> {
    source: &'a Texts,
    /// Most levels are short, and are then their own key, which spares comparing them byte by byte.
    short: HashMap<u128, u32>,
    long: HashMap<&'a str, u32>,
    pub levels: Texts,
}

impl<'a> Interner<'a> {
    pub(crate) fn new(source: &'a Texts) -> Self {
        let short = HashMap::with_capacity_and_hasher(source.len().min(1024), Default::default());
        Self {
            source,
            short,
            long: HashMap::default(),
            levels: Texts::default(),
        }
    }

    /// The code of the source's string number `at`.
    #[inline]
    pub(crate) fn code(&mut self, at: usize) -> u32 {
        let (start, end) = (
            self.source.offsets[at] as usize,
            self.source.offsets[at + 1] as usize,
        );
        let (rest, len) = (&self.source.data.as_bytes()[start..], end - start);
        let add = || {
            self.levels.push(self.source.get(at));
            self.levels.len() as u32 - 1
        };
        if len >= 16 {
            return *self.long.entry(self.source.get(at)).or_insert_with(add);
        }
        let window = rest
            .first_chunk()
            .copied()
            .unwrap_or_else(|| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)));
        let key = (u128::from_le_bytes(window) & !(u128::MAX << (8 * len))) | (len as u128) << 120;
        match self.short.get(&key) {
            Some(&code) => code,
            None => *self.short.entry(key).or_insert_with(add),
        }
    }
}
