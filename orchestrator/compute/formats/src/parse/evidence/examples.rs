//! The cells that are shown to the user.

use crate::parse::excerpt;

/// A file's position among those read, and a line in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub file: usize,
    pub line: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Example {
    pub place: Place,
    pub value: String,
}

/// A cell being observed.
#[derive(Clone, Copy)]
pub(super) struct Seen<'a> {
    pub cell: &'a str,
    pub place: Place,
}

impl Seen<'_> {
    pub(super) fn example(self) -> Example {
        Example {
            place: self.place,
            value: excerpt(self.cell),
        }
    }

    pub(super) fn note(self, first: &mut Option<Example>) {
        first.get_or_insert_with(|| self.example());
    }
}

pub(super) fn keep_earlier(first: &mut Option<Example>, other: Option<Example>) {
    *first = first.take().into_iter().chain(other).min();
}
