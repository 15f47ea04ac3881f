use std::{iter::zip, mem::take};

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
        // Indices may fall only where a row starts. Counting has no branch for a row's length.
        let falls_at = |at: usize| indices[at - 1] >= indices[at];
        let pairs = zip(&indices, indices.iter().skip(1));
        let falls: u32 = pairs.map(|(a, b)| u32::from(a >= b)).sum();
        let mut allowed = 0;
        for &[start, end] in offsets.array_windows() {
            let at = (start as usize).clamp(1, indices.len().max(2) - 1);
            allowed += u32::from(falls > 0 && (start > 0) & (start < end) & falls_at(at));
        }
        if falls != allowed {
            return Err(Error::invalid("the indices of a row do not rise"));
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
        if cells.len() > 1 {
            cells.sort_unstable_by_key(|(slot, _)| *slot);
        }
        let mut sum = 0.0;
        for (at, &(slot, value)) in cells.iter().enumerate() {
            sum += value;
            if cells.get(at + 1).is_none_or(|next| next.0 != slot) && sum != 0.0 {
                self.indices.push(slot);
                self.values.push(take(&mut sum));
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

#[cfg(test)]
mod tests {
    use super::Vectors;

    #[test]
    fn parts_are_taken_just_if_the_indices_of_every_row_rise() {
        for len in 0..=4u32 {
            let cuts = (0..=len).flat_map(|a| (a..=len).map(move |b| [0, a, b, len]));
            for (offsets, digits) in cuts.flat_map(|cuts| (0..81).map(move |it| (cuts, it))) {
                let indices = Vec::from_iter((0..len).map(|at| digits / 3u32.pow(at) % 3));
                let rows = offsets.windows(2);
                let mut rows = rows.map(|row| &indices[row[0] as usize..row[1] as usize]);
                let rise = rows.all(|row| row.is_sorted_by(|a, b| a < b));
                let values = vec![1.0; indices.len()];
                let made = Vectors::from_parts(offsets.to_vec(), indices.clone(), values);
                assert_eq!(made.is_ok(), rise, "{offsets:?} {indices:?}");
            }
        }
    }
}
