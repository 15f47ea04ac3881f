use crate::Part;

/// A table's rows, dealt into folds for cross-validation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folds {
    pub count: usize,
    /// The folds follow one another in time, and each is predicted from earlier rows alone.
    pub forward: bool,
    /// For each row its fold, counted from 0, or else [`Folds::BEFORE`] or [`Folds::OUTSIDE`].
    pub of_rows: Vec<u8>,
}

impl Folds {
    /// A row from before the first forward fold. Every fold learns from it, and none predicts it.
    pub const BEFORE: u8 = 254;

    /// A row that takes no part, such as a test row.
    pub const OUTSIDE: u8 = 255;

    /// What each row is for while `fold` is held out. Those that play no part are test rows.
    pub fn parts(&self, fold: usize) -> Vec<Part> {
        let fold = fold as u8;
        let parts = self.of_rows.iter().map(|&own| match own {
            Self::OUTSIDE => Part::Test,
            Self::BEFORE => Part::Train,
            _ if own == fold => Part::Valid,
            _ if own > fold && self.forward => Part::Test,
            _ => Part::Train,
        });
        parts.collect()
    }
}
