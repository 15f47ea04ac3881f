//! What a cellwise plugin has answered before, so that most rows need no call into it.

use foldhash::HashMap;
use millrace_formats::PlainCell;

use super::cell::Cell;

/// The output cells that one stage remembers. Once an input has had its share, it adds no more: the
/// frequent values tend to come early.
const MAX_CELLS: usize = 1 << 16;

/// A larger text or output is not remembered.
const MAX_CELL_BYTES: usize = 128;

/// For each of a stage's inputs.
pub(super) struct Memo {
    inputs: Vec<Answers>,
    answers_per_input: usize,
}

/// What one input's value gives.
pub(super) struct Answer {
    pub outputs: Box<[Cell<'static>]>,
    pub is_unseen: bool,
}

/// Floats seldom repeat, so they have no place here.
#[derive(Default)]
struct Answers {
    null: Option<Answer>,
    integers: HashMap<i64, Answer>,
    texts: HashMap<Box<str>, Answer>,
}

impl Memo {
    pub(super) fn new(inputs: usize, outputs: usize) -> Self {
        Self {
            inputs: (0..inputs).map(|_| Answers::default()).collect(),
            answers_per_input: MAX_CELLS / outputs,
        }
    }

    #[inline]
    pub(super) fn get(&self, input: usize, cell: &Cell<'_>) -> Option<&Answer> {
        let answers = &self.inputs[input];
        match *cell {
            Cell::Plain(PlainCell::Null) => answers.null.as_ref(),
            Cell::Plain(PlainCell::Bool(truth)) => answers.integers.get(&truth.into()),
            Cell::Plain(PlainCell::Int(number)) => answers.integers.get(&number),
            Cell::Plain(PlainCell::Text(text)) => answers.texts.get(text),
            _ => None,
        }
    }

    pub(super) fn insert(
        &mut self,
        input: usize,
        cell: &Cell<'_>,
        outputs: &[Cell<'static>],
        is_unseen: bool,
    ) {
        if self.get(input, cell).is_some() || outputs.iter().any(is_large) {
            return;
        }
        let answers = &mut self.inputs[input];
        let has_room = answers.integers.len() + answers.texts.len() < self.answers_per_input;
        let answer = || Answer {
            outputs: outputs.into(),
            is_unseen,
        };
        match *cell {
            Cell::Plain(PlainCell::Null) => answers.null = Some(answer()),
            Cell::Plain(PlainCell::Bool(truth)) if has_room => {
                answers.integers.insert(truth.into(), answer());
            }
            Cell::Plain(PlainCell::Int(number)) if has_room => {
                answers.integers.insert(number, answer());
            }
            Cell::Plain(PlainCell::Text(text)) if has_room && text.len() <= MAX_CELL_BYTES => {
                answers.texts.insert(text.into(), answer());
            }
            _ => {}
        }
    }
}

fn is_large(cell: &Cell<'_>) -> bool {
    matches!(cell, Cell::Column(column) if column.size() > MAX_CELL_BYTES)
}
