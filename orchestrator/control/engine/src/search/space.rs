//! A sweep's options as a cube, with a side from 0 to 1 for each.

use std::iter::zip;

use millrace_contract::Options;
use millrace_pipeline::{
    plan::{Axis, AxisValues},
    search::Interval,
};
use serde_json::Value;

use super::dice::Dice;

/// How many digits of a proposed fraction are kept, so that people can read it.
const DIGITS: usize = 4;

pub(super) type Point = Vec<f64>;

pub(crate) struct Space<'a> {
    options: Vec<&'a str>,
    sides: Vec<Side<'a>>,
}

/// A whole number or a choice has a slice of its side, and lies in the middle of it.
enum Side<'a> {
    Numbers(Interval),
    Choices(&'a [Value]),
}

impl<'a> Space<'a> {
    pub(crate) fn of(sweep: &'a [Axis]) -> Self {
        let sides = sweep.iter().map(|axis| match &axis.values {
            AxisValues::Interval(interval) => Side::Numbers(*interval),
            AxisValues::List(values) => Side::Choices(values),
            AxisValues::From(_) => unreachable!("a search is refused such values"),
        });
        Self {
            options: sweep.iter().map(|axis| &*axis.option).collect(),
            sides: sides.collect(),
        }
    }

    pub(super) fn dimensions(&self) -> usize {
        self.sides.len()
    }

    /// For each side, whether values that lie near each other are alike.
    pub(super) fn ordered(&self) -> Vec<bool> {
        self.sides.iter().map(Side::is_ordered).collect()
    }

    pub(super) fn options(&self, point: &[f64]) -> Options {
        let values = zip(&self.sides, point).map(|(side, &place)| side.value(place));
        zip(self.options.iter().map(|&name| name.to_owned()), values).collect()
    }

    /// The point of some [`Space::options`].
    pub(super) fn locate(&self, options: &Options) -> Point {
        let sides = zip(&self.sides, &self.options);
        Vec::from_iter(sides.map(|(side, &name)| side.place(&options[name])))
    }

    pub(super) fn draw(&self, dice: &mut Dice) -> Point {
        Vec::from_iter(self.sides.iter().map(|side| side.snap(dice.uniform())))
    }

    /// Moves by up to `step` along each side. Now and then a choice jumps to any other.
    pub(super) fn draw_near(&self, point: &[f64], step: f64, dice: &mut Dice) -> Point {
        let mut near = Point::new();
        for (side, &place) in zip(&self.sides, point) {
            let moved = match side {
                Side::Choices(_) if dice.uniform() < step => dice.uniform(),
                _ => place + step * (2.0 * dice.uniform() - 1.0),
            };
            near.push(side.snap(moved.clamp(0.0, 1.0)));
        }
        near
    }
}

impl Side<'_> {
    fn is_ordered(&self) -> bool {
        let Self::Choices(values) = self else {
            return true;
        };
        let numbers: Option<Vec<f64>> = values.iter().map(Value::as_f64).collect();
        numbers.is_some_and(|all| all.is_sorted() || all.iter().rev().is_sorted())
    }

    fn value(&self, place: f64) -> Value {
        match *self {
            Self::Choices(values) => values[slice_at(place, values.len())].clone(),
            Self::Numbers(numbers) if numbers.whole => (number_at(numbers, place) as i64).into(),
            Self::Numbers(numbers) => shortened(number_at(numbers, place), numbers).into(),
        }
    }

    fn place(&self, value: &Value) -> f64 {
        match *self {
            Self::Choices(values) => {
                let slice = values.iter().position(|choice| choice == value);
                middle_of(slice.unwrap_or(0), values.len())
            }
            Self::Numbers(numbers) => place_of(numbers, value.as_f64().unwrap_or(numbers.low)),
        }
    }

    /// The nearest place that has a value of its own.
    fn snap(&self, place: f64) -> f64 {
        match *self {
            Self::Choices(values) => middle_of(slice_at(place, values.len()), values.len()),
            Self::Numbers(numbers) if numbers.whole => place_of(numbers, number_at(numbers, place)),
            Self::Numbers(_) => place,
        }
    }
}

fn slice_at(place: f64, slices: usize) -> usize {
    ((place * slices as f64) as usize).min(slices - 1)
}

fn middle_of(slice: usize, slices: usize) -> f64 {
    (slice as f64 + 0.5) / slices as f64
}

fn number_at(numbers: Interval, place: f64) -> f64 {
    let [start, end] = ends(numbers);
    let mut number = start + place * (end - start);
    if numbers.log {
        number = libm::exp(number);
    }
    if numbers.whole {
        number = number.round();
    }
    number.clamp(numbers.low, numbers.high)
}

fn place_of(numbers: Interval, number: f64) -> f64 {
    let [start, end] = ends(numbers);
    (scaled(numbers, number) - start) / (end - start).max(f64::MIN_POSITIVE)
}

fn ends(numbers: Interval) -> [f64; 2] {
    let margin = if numbers.whole { 0.5 } else { 0.0 };
    [numbers.low - margin, numbers.high + margin].map(|end| scaled(numbers, end))
}

fn scaled(numbers: Interval, number: f64) -> f64 {
    if numbers.log {
        libm::log(number)
    } else {
        number
    }
}

/// A narrow interval, such as from 0.999 to 0.9999, needs more digits than a wide one.
fn shortened(number: f64, Interval { low, high, .. }: Interval) -> f64 {
    let shared_digits = libm::log10(number.abs() / (high - low)).max(0.0) as usize;
    let decimals = DIGITS - 1 + shared_digits;
    let short: f64 = format!("{number:.decimals$e}").parse().unwrap_or(number);
    short.clamp(low, high)
}
