use millrace_contract::Slice;

use super::{VALUES, block, scored, weighted};
use crate::{Block, Cells, SliceColumn};

fn slices(rows: &Block, cells: &Cells) -> Vec<Slice> {
    let mut column = SliceColumn::new("column".to_owned());
    column.add(rows, cells).unwrap();
    column.measure(&scored(&VALUES, rows))
}

/// `expected` has each slice's name and rows.
#[track_caller]
fn check(cells: Cells, expected: &str) {
    let rows = match &cells {
        Cells::Texts(cells) => cells.len(),
        Cells::Numbers(cells) | Cells::Times(cells) => cells.len(),
    };
    let zeros = vec![0.0; rows];
    let found = slices(&block(&zeros, &zeros), &cells).into_iter();
    let found = found.map(|it| format!("{}: {}", it.value.as_deref().unwrap_or("null"), it.rows));
    assert_eq!(Vec::from_iter(found).join("; "), expected);
}

#[test]
fn each_slice_has_the_figures_of_its_own_rows() {
    let rows = block(&[0.0; 6], &[1.0, 10.0, 3.0, 99.0, 20.0, 5.0]);
    let rows = weighted(rows, &[1.0, 1.0, 3.0, 0.0, 1.0, 1.0]);
    let texts = [Some("b"), Some("a"), Some("b"), Some("c"), Some("a"), None];
    let cells = Cells::Texts(texts.map(|text| text.map(str::to_owned)).to_vec());
    let found = slices(&rows, &cells);
    let errors = found
        .iter()
        .map(|it| (it.value.as_deref(), it.metrics["mae"].unwrap()));
    assert_eq!(
        Vec::from_iter(errors),
        [(Some("a"), 15.0), (Some("b"), 2.5), (None, 5.0)]
    );
    let alone = scored(&VALUES, &block(&[0.0; 2], &[10.0, 20.0])).figures();
    assert_eq!(found[0].intervals, alone.intervals);
}

#[test]
fn the_rarest_of_many_values_share_a_slice() {
    let common = (10..30).flat_map(|value| [value, value]);
    let texts = (0..3).chain(common).map(|value| Some(value.to_string()));
    let expected: String = (10..30).map(|value| format!("{value}: 2; ")).collect();
    check(Cells::Texts(texts.collect()), &(expected + "(other): 3"));
}

#[test]
fn a_few_numbers_are_a_slice_each() {
    let numbers = vec![10.0, 2.0, f64::NAN, 0.7_f32.into(), 2.0, -0.0, 0.0];
    check(
        Cells::Numbers(numbers),
        "0: 2; 0.7: 1; 2: 2; 10: 1; null: 1",
    );
    check(Cells::Numbers(vec![f64::NAN]), "null: 1");
}

#[test]
fn many_numbers_fall_in_round_bands() {
    check(
        Cells::Numbers((1..=100).map(f64::from).collect()),
        "under 20: 19; 20 to under 40: 20; 40 to under 60: 20; 60 to under 80: 20; 80 or more: 21",
    );
    let mostly_zero = (-900..100).map(|it| f64::from(it.max(0)));
    check(
        Cells::Numbers(mostly_zero.collect()),
        "under 1: 901; 1 or more: 99",
    );
}

#[test]
fn times_fall_in_the_shortest_period_that_gives_few_slices() {
    // From noon on the first of January 2026, a Thursday.
    let days = |count: u32| {
        let days = (0..count).map(|day| (20_454.5 + f64::from(day)) * 86_400e6);
        Cells::Times(days.collect())
    };
    check(days(2), "2026-01-01: 1; 2026-01-02: 1");
    check(
        days(21),
        "2026-W01: 4; 2026-W02: 7; 2026-W03: 7; 2026-W04: 3",
    );
    check(
        days(151),
        "2026-01: 31; 2026-02: 28; 2026-03: 31; 2026-04: 30; 2026-05: 31",
    );
}

#[test]
fn a_column_of_ids_is_refused() {
    let zeros = vec![0.0; 100_001];
    let ids = Cells::Texts((0..zeros.len()).map(|id| Some(id.to_string())).collect());
    let added = SliceColumn::new("id".to_owned()).add(&block(&zeros, &zeros), &ids);
    assert!(added.unwrap_err().message.contains("over 100000"));
}
