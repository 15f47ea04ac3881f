//! Finds the bins of single-precision values without a branch.

use std::iter::zip;

#[cfg(target_arch = "x86_64")]
use crate::simd::Level;
use crate::{Simd, math::floor_to_f32};

/// At most 255 bounds, as 32 rungs of eight.
pub(super) struct Ladder {
    /// The bounds in order, padded with infinity.
    bounds: [f32; 256],
    null_bin: u16,
}

impl Ladder {
    pub(super) fn new(wide: &[f64], null_bin: u16) -> Self {
        let mut bounds = [f32::INFINITY; 256];
        for (narrow, &wide) in zip(&mut bounds, wide) {
            *narrow = floor_to_f32(wide);
        }
        Self { bounds, null_bin }
    }

    /// A test that is true of every value outside `bin`, and of nulls.
    pub(super) fn may_leave(&self, bin: usize) -> impl Fn(f32) -> bool {
        let lower_bound = bin.checked_sub(1).and_then(|below| self.bounds.get(below));
        let above = lower_bound.copied().unwrap_or(f32::NEG_INFINITY);
        let up_to = self.bounds.get(bin).copied().unwrap_or(f32::NEG_INFINITY);
        move |value| !((value > above) & (value <= up_to))
    }

    pub(super) fn search(&self, simd: Simd, values: &[f32], bins: &mut [u16]) {
        let done = match simd.level() {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the processor has this level's features.
            Level::Avx512 => unsafe { self.search_avx512(values, bins) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above.
            Level::Avx2 => unsafe { self.search_avx2(values, bins) },
            _ => 0,
        };
        for (bin, &value) in bins[done..].iter_mut().zip(&values[done..]) {
            let halve = |below: usize, step: usize| {
                below + step * usize::from(self.bounds[(below + step - 1) % 256] < value)
            };
            *bin = [128, 64, 32, 16, 8, 4, 2, 1].into_iter().fold(0, halve) as u16;
        }
        simd.run(
            #[inline(always)]
            || {
                for (bin, value) in zip(bins, values) {
                    *bin = if value.is_nan() { self.null_bin } else { *bin };
                }
            },
        );
    }

    /// Sixteen values at a time make the whole search among bounds held in registers. Returns how
    /// many values it has dealt with.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512f")]
    fn search_avx512(&self, values: &[f32], bins: &mut [u16]) -> usize {
        use std::arch::x86_64::*;

        // The bounds as a heap: node 1 has the middle one, and node `n` leads to `2n` and `2n + 1`.
        let heap: [f32; 256] = std::array::from_fn(|node| {
            let depth = node.max(1).ilog2();
            self.bounds[(((2 * node + 1) << (7 - depth)) - 1) % 256]
        });
        let heap: [[__m512; 2]; 8] = bytemuck::cast(heap);
        let (groups, _) = values.as_chunks::<16>();
        for (group, bins) in zip(groups, bins.as_chunks_mut::<16>().0) {
            let values: __m512 = bytemuck::cast(*group);
            let descend = |node: __m512i, pivot: __m512| {
                let is_above = _mm512_cmp_ps_mask::<_CMP_LT_OQ>(pivot, values);
                let left = _mm512_add_epi32(node, node);
                _mm512_mask_add_epi32(left, is_above, left, _mm512_set1_epi32(1))
            };
            // One look-up reaches 32 nodes, and the node's higher bits choose among look-ups.
            let among =
                |part: usize, node| _mm512_permutex2var_ps(heap[part][0], node, heap[part][1]);
            let by_bit = |bit: i32, node, clear, set| {
                let is_set = _mm512_test_epi32_mask(node, _mm512_set1_epi32(bit));
                _mm512_mask_blend_ps(is_set, clear, set)
            };
            let pair = |part, node| by_bit(32, node, among(part, node), among(part + 1, node));
            let mut node = _mm512_set1_epi32(1);
            for _ in 0..5 {
                node = descend(node, among(0, node));
            }
            node = descend(node, among(1, node));
            node = descend(node, pair(2, node));
            node = descend(node, by_bit(64, node, pair(4, node), pair(6, node)));
            let found = _mm512_sub_epi32(node, _mm512_set1_epi32(256));
            *bins = bytemuck::cast(_mm512_cvtepi32_epi16(found));
        }
        16 * groups.len()
    }

    /// Eight values at a time find their rungs by a binary search among bounds held in registers.
    /// Then each is compared with its whole rung at once. Returns how many values it has dealt
    /// with.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,popcnt")]
    fn search_avx2(&self, values: &[f32], bins: &mut [u16]) -> usize {
        use std::arch::x86_64::*;

        // The bounds that a step of the search compares with, by the steps' outcomes so far.
        let pivots = |span: usize, first: usize| -> __m256 {
            bytemuck::cast(std::array::from_fn::<f32, 8, _>(|node| {
                self.bounds[((first + node) * span + span / 2 - 1) % 256]
            }))
        };
        let levels = [256, 128, 64, 32].map(|span| pivots(span, 0));
        let last = [0, 8].map(|first| pivots(16, first));
        let (groups, _) = values.as_chunks::<8>();
        let (bin_groups, _) = bins.as_chunks_mut::<8>();
        for (group, bins) in groups.iter().zip(bin_groups.iter_mut()) {
            let values: __m256 = bytemuck::cast(*group);
            let descend = |node: __m256i, pivot: __m256| {
                let is_above = _mm256_castps_si256(_mm256_cmp_ps::<_CMP_LT_OQ>(pivot, values));
                _mm256_sub_epi32(_mm256_add_epi32(node, node), is_above)
            };
            let mut node = _mm256_setzero_si256();
            for level in levels {
                node = descend(node, _mm256_permutevar8x32_ps(level, node));
            }
            let upper = _mm256_castsi256_ps(_mm256_slli_epi32::<28>(node));
            let if_lower = _mm256_permutevar8x32_ps(last[0], node);
            let if_upper = _mm256_permutevar8x32_ps(last[1], node);
            let rungs = descend(node, _mm256_blendv_ps(if_lower, if_upper, upper));
            let high_half = _mm256_extracti128_si256::<1>(rungs);
            *bins = bytemuck::cast(_mm_packus_epi32(_mm256_castsi256_si128(rungs), high_half));
        }
        let rungs = self.bounds.as_chunks::<8>().0;
        for (bin, &value) in zip(bin_groups.as_flattened_mut(), groups.as_flattened()) {
            let rung = bytemuck::cast(rungs[usize::from(*bin) % 32]);
            let below = _mm256_cmp_ps::<_CMP_LT_OQ>(rung, _mm256_set1_ps(value));
            *bin = 8 * *bin + _mm256_movemask_ps(below).count_ones() as u16;
        }
        8 * groups.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gbdt::bins::Bins;

    #[test]
    fn the_ladder_agrees_with_a_plain_search_at_every_bound() {
        for count in [0, 1, 15, 16, 17, 254, 255] {
            let bounds: Vec<f64> = (0..count).map(|step| f64::from(step) * 0.1 - 3.0).collect();
            let around = bounds.iter().flat_map(|&bound| {
                [
                    (bound as f32).next_down(),
                    bound as f32,
                    (bound as f32).next_up(),
                ]
            });
            let values: Vec<f32> = around
                .chain([f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -0.0])
                .collect();
            let plain = Bins::Numbers {
                bounds: bounds.clone(),
                nulls: true,
            };
            let expected: Vec<u16> = values
                .iter()
                .map(|&value| plain.of_number(value.into()) as u16)
                .collect();
            for simd in Simd::available() {
                let mut bins = vec![0; values.len()];
                Ladder::new(&bounds, count as u16 + 1).search(simd, &values, &mut bins);
                assert_eq!(bins, expected, "{count} bounds, {simd:?}");
            }
        }
    }
}
