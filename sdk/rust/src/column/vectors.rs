use super::strings::check_offsets;
use crate::{Error, Result};

/// Rows of many numbers, of which only those that are not 0 are kept.
///
/// ```
/// let mut counts = millrace_sdk::Vectors::default();
/// counts.push(&mut vec![(7, 1.0), (2, 1.0), (7, 1.0)]);
/// assert_eq!(counts.row(0).collect::<Vec<_>>(), [(2, 1.0), (7, 2.0)]);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Vectors {
    offsets: Vec<u32>,
    indices: Vec<u32>,
    values: Vec<f32>,
}

impl Vectors {
    /// Compressed sparse rows: `offsets` cuts the other two into rows, in each of which `indices`
    /// rise.
    pub fn from_parts(offsets: Vec<u32>, indices: Vec<u32>, values: Vec<f32>) -> Result<Self> {
        check_offsets(&offsets, indices.len())?;
        if indices.len() != values.len() {
            let problem = format!(
                "it has {} values for {} indices",
                values.len(),
                indices.len()
            );
            return Err(Error::invalid(problem));
        }
        for row in offsets.windows(2) {
            if !indices[row[0] as usize..row[1] as usize].is_sorted_by(|a, b| a < b) {
                return Err(Error::invalid("the indices of a row do not rise"));
            }
        }
        Ok(Self {
            offsets,
            indices,
            values,
        })
    }

    /// The reverse of [`Vectors::from_parts`].
    pub fn into_parts(self) -> (Vec<u32>, Vec<u32>, Vec<f32>) {
        (self.offsets, self.indices, self.values)
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One more than the highest slot in use.
    pub fn least_width(&self) -> u32 {
        let highest = self.indices.iter().max();
        highest.map_or(0, |highest| highest.saturating_add(1))
    }

    /// A row's slots, rising, with their values.
    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = (u32, f32)> {
        let cells = self.offsets[row] as usize..self.offsets[row + 1] as usize;
        let slots = self.indices[cells.clone()].iter().copied();
        slots.zip(self.values[cells].iter().copied())
    }

    /// The slots and the values of all rows, end to end.
    pub fn entries(&self) -> (&[u32], &[f32]) {
        (&self.indices, &self.values)
    }

    /// Adds a row from slots and values in any order, summing those of one slot. Leaves `cells`
    /// empty, to be used for the next row.
    pub fn push(&mut self, cells: &mut Vec<(u32, f32)>) {
        cells.sort_unstable_by_key(|(slot, _)| *slot);
        for run in cells.chunk_by(|a, b| a.0 == b.0) {
            let sum: f32 = run.iter().map(|(_, value)| value).sum();
            if sum != 0.0 {
                self.indices.push(run[0].0);
                self.values.push(sum);
            }
        }
        cells.clear();
        self.offsets.push(self.indices.len() as u32);
    }

    pub(super) fn size(&self) -> usize {
        (self.offsets.len() + self.indices.len() + self.values.len()) * size_of::<u32>()
    }

    pub(super) fn take(&self, rows: &[u32]) -> Self {
        let mut taken = Self::default();
        for row in rows {
            for (slot, value) in self.row(*row as usize) {
                taken.indices.push(slot);
                taken.values.push(value);
            }
            taken.offsets.push(taken.indices.len() as u32);
        }
        taken
    }
}

impl Default for Vectors {
    fn default() -> Self {
        Self {
            offsets: vec![0],
            indices: Vec::new(),
            values: Vec::new(),
        }
    }
}
