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
        self.offsets.windows(2).map(|ends| &self.data[ends[0] as usize..ends[1] as usize])
    }

    #[inline]
    pub fn push(&mut self, text: &str) {
        self.data.push_str(text);
        self.offsets
            .push(u32::try_from(self.data.len()).expect("a block's text is limited to less than 4 GiB"));
    }

    pub(crate) fn is_sound(&self) -> bool {
        offsets_are_sound(&self.offsets, self.data.len())
            && self.offsets.iter().all(|&offset| self.data.is_char_boundary(offset as usize))
    }
}

impl Default for Texts {
    fn default() -> Self {
        Self { offsets: vec![0], data: String::new() }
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

/// Numbers distinct strings in order of first appearance.
#[derive(Default)]
pub(crate) struct Interner<'a> {
    codes: HashMap<&'a str, u32>,
    pub levels: Texts,
}

impl<'a> Interner<'a> {
    #[inline]
    pub(crate) fn code(&mut self, text: &'a str) -> u32 {
        *self.codes.entry(text).or_insert_with(|| {
            self.levels.push(text);
            self.levels.len() as u32 - 1
        })
    }
}
