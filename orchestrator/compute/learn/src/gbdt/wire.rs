//! Histogram cells as bytes, for another rank to add to its own.
//!
//! Cells go in groups of 64. A group has a bit for each cell that is not empty, and if there are
//! any, the two bytes of its [`Width`] and then those cells, in as few bytes each as its largest
//! needs. One load or store then moves a cell, without a branch on its size.

use super::quantize::Sums;

const GROUP_CELLS: usize = u64::BITS as usize;
/// Cells are read and written as whole words, so a message ends with a word of padding.
const WORD: usize = size_of::<u64>();
/// The bytes of a cell whose two sums do not fit one word.
const WIDE: usize = 2 * WORD;

/// A cell is its gradient, above `hessian_bits` bits of hessian, in `bytes` bytes.
#[derive(Clone, Copy)]
struct Width {
    hessian_bits: u32,
    bytes: usize,
}

#[inline(always)]
pub(super) fn encode(cells: &[Sums]) -> Vec<u8> {
    let mut message = Vec::with_capacity(cells.len() * 6 + 2 * WORD);
    let mut buffer = [0; GROUP_CELLS * WORD + WORD];
    for group in cells.chunks(GROUP_CELLS) {
        let (present, width) = survey(group);
        message.extend_from_slice(&present.to_le_bytes());
        if present == 0 {
            continue;
        }
        message.extend_from_slice(&[width.hessian_bits as u8, width.bytes as u8]);
        if width.bytes == WIDE {
            for place in places(present) {
                message.extend(group[place].gradient.to_le_bytes());
                message.extend(group[place].hessian.to_le_bytes());
            }
            continue;
        }
        let mut end = 0;
        for place in places(present) {
            let word = group[place].gradient << width.hessian_bits | group[place].hessian;
            buffer[end..end + WORD].copy_from_slice(&word.to_le_bytes());
            end += width.bytes;
        }
        message.extend_from_slice(&buffer[..end]);
    }
    message.extend_from_slice(&[0; WORD]);
    message
}

/// Adds a message to `cells`, or returns `None` if it is not the encoding of that many.
#[inline(always)]
pub(super) fn add(mut message: &[u8], cells: &mut [Sums]) -> Option<()> {
    let word = |bytes: &[u8]| bytes.first_chunk().map(|bytes| i64::from_le_bytes(*bytes));
    for group in cells.chunks_mut(GROUP_CELLS) {
        let present = word(message.split_off(..WORD)?)? as u64;
        if present == 0 {
            continue;
        }
        let header = message.split_off(..2)?;
        let hessian_bits = u32::from(header[0]);
        let bytes = usize::from(header[1]);
        let mut add = |place: usize, gradient: i64, hessian: i64| {
            let cell = group.get_mut(place)?;
            cell.gradient = cell.gradient.wrapping_add(gradient);
            cell.hessian = cell.hessian.wrapping_add(hessian);
            Some(())
        };
        if bytes == WIDE {
            for place in places(present) {
                let gradient = word(message.split_off(..WORD)?)?;
                add(place, gradient, word(message.split_off(..WORD)?)?)?;
            }
        } else if bytes <= WORD && (hessian_bits as usize) < 8 * bytes {
            let spare_bits = 64 - 8 * bytes;
            let hessian_mask = !(-1 << hessian_bits);
            for place in places(present) {
                let cell = word(message)? << spare_bits >> spare_bits;
                message = &message[bytes..];
                add(place, cell >> hessian_bits, cell & hessian_mask)?;
            }
        } else {
            return None;
        }
    }
    (message.len() == WORD).then_some(())
}

/// A bit for each cell that is not empty, and the width that they all fit.
#[inline(always)]
fn survey(group: &[Sums]) -> (u64, Width) {
    let mut present = 0;
    let mut all_bits = Sums::default();
    for (place, cell) in group.iter().enumerate() {
        present |= u64::from(cell.gradient | cell.hessian != 0) << place;
        all_bits.gradient |= cell.gradient ^ (cell.gradient >> 63);
        all_bits.hessian |= cell.hessian;
    }
    let gradient_bits = 1 + i64::BITS - all_bits.gradient.leading_zeros();
    let hessian_bits = i64::BITS - all_bits.hessian.leading_zeros();
    let bytes = (gradient_bits + hessian_bits).div_ceil(8) as usize;
    let width = Width {
        hessian_bits,
        bytes: if bytes > WORD { WIDE } else { bytes },
    };
    (present, width)
}

/// The places of the bits that are set.
#[inline(always)]
fn places(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        place
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Purpose, Stream};

    /// About a third are empty.
    fn cells(count: usize, gradient_bits: usize, hessian_bits: usize) -> Vec<Sums> {
        let stream =
            Stream::new(count as i64, Purpose::Rounding).branch(64 * gradient_bits + hessian_bits);
        let cell = |index: usize| Sums {
            gradient: stream.bits(3 * index) as i64 >> (64 - gradient_bits),
            hessian: (stream.bits(3 * index + 1) >> 1 >> (63 - hessian_bits)) as i64,
        };
        (0..count)
            .map(|index| {
                if stream.uniform(3 * index + 2) < 0.3 {
                    Sums::default()
                } else {
                    cell(index)
                }
            })
            .collect()
    }

    #[test]
    fn cells_of_every_width_come_back_exactly() {
        for (gradient_bits, hessian_bits) in
            (1..=64).flat_map(|bits| (0..64).map(move |other| (bits, other)))
        {
            let sent = cells(
                (7 * gradient_bits + hessian_bits) % 140,
                gradient_bits,
                hessian_bits,
            );
            let mut received = vec![Sums::default(); sent.len()];
            assert_eq!(add(&encode(&sent), &mut received), Some(()));
            assert_eq!(received, sent, "{gradient_bits} and {hessian_bits} bits");
        }
    }

    #[test]
    fn an_empty_cell_costs_a_bit_and_a_small_one_a_few_bytes() {
        assert_eq!(encode(&[Sums::default(); 640]).len(), 80 + WORD);
        assert_eq!(
            encode(
                &[Sums {
                    gradient: -30_000,
                    hessian: 60_000
                }; 64]
            )
            .len(),
            10 + 64 * 4 + WORD
        );
    }

    #[test]
    fn a_message_that_is_cut_short_or_is_for_other_cells_is_refused() {
        let message = encode(&cells(100, 20, 20));
        let accepted = |message: &[u8], count: usize| {
            add(message, &mut vec![Sums::default(); count]).is_some()
        };
        assert!((0..message.len()).all(|length| !accepted(&message[..length], 100)));
        assert!(
            [0, 64, 70, 200]
                .iter()
                .all(|&count| !accepted(&message, count))
        );
        for (place, byte) in (0..message.len()).flat_map(|place| [(place, 0), (place, 255)]) {
            let mut damaged = message.clone();
            damaged[place] = byte;
            // The sums may be wrong, but nothing panics.
            accepted(&damaged, 100);
        }
    }
}
