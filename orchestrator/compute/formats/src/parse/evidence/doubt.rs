//! What to tell the user about a column that reads in two ways.

use super::examples::Example;

const AS_TEXT: &str = "make the column `string` with `types`";

pub(crate) struct Doubt<'a> {
    pub cell: &'a Example,
    /// Completes a sentence that starts with the cell.
    pub problem: String,
}

impl<'a> Doubt<'a> {
    pub(crate) fn new(cell: &'a Example, problem: &str, fix: &str) -> Self {
        let problem = format!("{problem}; {fix}");
        Self { cell, problem }
    }

    /// `others` is what the other cells are, such as "a date".
    pub(super) fn odd_among(cell: &'a Example, others: &str) -> Self {
        let fix = format!("mend it, add it to `nulls` if it means missing, or {AS_TEXT}");
        Self::new(cell, &format!("is not {others} like the others"), &fix)
    }

    pub(super) fn mixed_notations(cell: &'a Example) -> Self {
        let fix = format!("write them all in one way, or {AS_TEXT}");
        Self::new(cell, "is not written like the values before it", &fix)
    }

    pub(super) fn mixed_units(Example { value, .. }: &Example, cell: &'a Example) -> Self {
        let fix = format!("write them all in one unit, or {AS_TEXT}");
        Self::new(cell, &format!("is not in the unit of `{value}`"), &fix)
    }

    pub(super) fn century(cell: &'a Example) -> Self {
        let fix = format!("write years with four digits, or {AS_TEXT}");
        Self::new(cell, "could be in this century or the last", &fix)
    }
}
