//! The NEON forms of the [`kernels`](super::kernels).

use std::arch::aarch64::*;

use bytemuck::cast;

use super::{
    WORD_ROWS,
    loops::{BITS, ByteSet, SET_BITS, select_by, take_by},
};

#[target_feature(enable = "neon")]
pub(super) fn take(
    set: &ByteSet,
    bytes: &[[u8; WORD_ROWS]],
    from: &mut [u64],
    to: &mut [u64],
) -> usize {
    let tables = uint8x16x2_t(cast(set.0[0]), cast(set.0[1]));
    let bits: uint8x16_t = cast(BITS);
    // Each member's lane is left with the bit that it has in a byte of the result.
    let members = |bytes: uint8x16_t| {
        let places = vsliq_n_u8::<4>(bytes, vshrq_n_u8::<7>(bytes));
        let bit = vqtbl1q_u8(bits, vshrq_n_u8::<4>(bytes));
        vandq_u8(vtstq_u8(vqtbl2q_u8(tables, places), bit), bits)
    };
    take_by(bytes, from, to, |bytes, _| {
        let [a, b, c, d]: [uint8x16_t; 4] = cast(*bytes);
        let fours = vpaddq_u8(
            vpaddq_u8(members(a), members(b)),
            vpaddq_u8(members(c), members(d)),
        );
        cast(vget_low_u8(vpaddq_u8(fours, fours)))
    })
}

#[target_feature(enable = "neon")]
pub(super) fn select(rows: &[u32], marks: &[u8], flip: u8, out: &mut [u32]) -> (usize, usize) {
    select_by(rows, marks, flip, out, |group, mark, places| {
        let [first, second]: [uint8x16_t; 2] = cast(*group);
        let lanes = vmovl_u8(cast(SET_BITS[usize::from(mark)]));
        // Lane `n` is the bytes from `4 * n` to `4 * n + 3`.
        let pick = |lanes: uint16x4_t| {
            let bytes = vmlaq_n_u32(vdupq_n_u32(0x0302_0100), vmovl_u16(lanes), 0x0404_0404);
            vqtbl2q_u8(uint8x16x2_t(first, second), cast(bytes))
        };
        *places = cast([pick(vget_low_u16(lanes)), pick(vget_high_u16(lanes))]);
    })
}
