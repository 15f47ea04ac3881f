use super::*;
use crate::testing::noise;

/// Sets of every density, with sizes around the ends of a word, a tile and a task.
fn sets(simd: Simd) -> impl Iterator<Item = (usize, Rows, Vec<u32>)> {
    let counts = [
        0,
        1,
        63,
        64,
        65,
        TILE_ROWS + 1,
        2 * TASK_WORDS * WORD_ROWS + 7,
    ];
    counts.into_iter().flat_map(move |count| {
        [0.0, 0.01, 0.1, 0.5, 1.0].map(|share| {
            let holds = |row| noise(0, row) < share;
            let [rows, others] = Rows::by(simd, count, holds);
            assert_eq!(rows.len() + others.len(), count);
            let listed = (0..count).filter(|&row| holds(row)).map(|row| row as u32);
            (count, rows, listed.collect())
        })
    })
}

#[test]
fn runs_and_ranges_cover_a_set_in_order() {
    for simd in Simd::available() {
        for (count, rows, expected) in sets(simd) {
            let join = |runs: Vec<Run<'_>>| {
                let lists = runs.iter().map(|run| run.to_rows(simd).into_list(simd));
                Vec::from_iter(lists.flatten())
            };
            for runs in [1, 2, 7] {
                assert_eq!(join(rows.runs(simd, runs)), expected, "{simd:?}");
            }
            let starts = (0..count).step_by(5 * WORD_ROWS);
            let ranges = starts.map(|start| start..count.min(start + 5 * WORD_ROWS));
            let runs = ranges.map(|range| rows.within(&range)).collect();
            assert_eq!(join(runs), expected, "{simd:?}");
        }
    }
}

#[test]
fn marks_are_divided_as_a_list_is() {
    let members = std::array::from_fn(|byte| u8::from(noise(1, byte) < 0.4));
    let byte_of = |row: usize| (noise(2, row) * 256.0) as u8;
    for simd in Simd::available() {
        for (count, rows, listed) in sets(simd) {
            let Rows::Marked(marks) = rows else { continue };
            let bytes = Vec::from_iter((0..count.next_multiple_of(WORD_ROWS)).map(byte_of));
            let sides = marks.divide(simd, &bytes, &ByteSet::new(&members));
            let goes_left = |&&row: &&u32| members[usize::from(byte_of(row as usize))] == 1;
            let expected: [Vec<u32>; 2] = listed.iter().partition(goes_left).into();
            assert_eq!(
                sides.each_ref().map(Rows::len),
                expected.each_ref().map(Vec::len)
            );
            assert_eq!(sides.map(|rows| rows.into_list(simd)), expected, "{simd:?}");
        }
    }
}

#[test]
fn a_value_is_added_to_the_scores_of_a_set_alone() {
    for (count, rows, listed) in sets(Simd::detect()) {
        let mut scores = vec![1.0; count];
        rows.whole().add(2.0, 0, &mut scores);
        let mut expected = vec![1.0; count];
        listed.iter().for_each(|&row| expected[row as usize] = 3.0);
        assert_eq!(scores, expected);
    }
}

#[test]
fn selecting_keeps_the_order_around_every_lane_boundary() {
    for (count, every) in (0..70).flat_map(|count| [1, 2, 3, 11, 100].map(|every| (count, every))) {
        let rows: Vec<u32> = (0..count).map(|row| row * 7 + 1).collect();
        let mark = |mark: u8, row: &u32| mark << 1 | u8::from(row.is_multiple_of(every));
        let marks = Vec::from_iter(rows.chunks(8).map(|rows| rows.iter().rev().fold(0, mark)));
        let (marked, others): (Vec<u32>, _) = rows.iter().partition(|it| it.is_multiple_of(every));
        for simd in Simd::available() {
            for (flip, expected) in [(0, &marked), (u8::MAX, &others)] {
                let mut found = vec![0; expected.len()];
                select(simd, &rows, &marks, flip, &mut found);
                assert_eq!(&found, expected, "{count} rows, every {every}, {simd:?}");
            }
        }
    }
}
