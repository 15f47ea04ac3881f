//! Restates a split for the values in a user's own frame, which LightGBM takes as they are.

use std::collections::BTreeMap;

use super::Rule;
use crate::{Error, Input, InputKind, math::floor_to_f32};

/// How one input's values in a frame differ from those that the trees were grown on.
pub(super) enum FrameColumn {
    Doubles,
    /// The frame may have more digits than the trees saw.
    Singles,
    /// pandas reads codes such as `02134` as numbers, so a level may come as its text or as its
    /// number.
    Category {
        /// As JSON, in the order of LightGBM's codes: the levels, and then their numbers.
        values: Vec<String>,
        /// From a level's code to that of its number.
        twins: BTreeMap<u32, u32>,
    },
}

impl FrameColumn {
    pub(super) fn new(input: &Input, is_single: bool, is_split_on: bool) -> Result<Self, Error> {
        let levels = match &input.kind {
            InputKind::Number if !is_single => return Ok(Self::Doubles),
            InputKind::Number | InputKind::Sparse { .. } => return Ok(Self::Singles),
            InputKind::Category { levels } => levels,
        };
        let mut codes_by_number = BTreeMap::<String, Vec<u32>>::new();
        let mut has_words = false;
        for (code, level) in (0..).zip(levels) {
            match as_number(level) {
                Some(number) => codes_by_number.entry(number).or_default().push(code),
                None => has_words = true,
            }
        }

        let quoted = levels.iter().map(|level| serde_json::json!(level));
        let mut values: Vec<String> = quoted.map(|level| level.to_string()).collect();
        let mut twins = BTreeMap::new();
        for (number, codes) in codes_by_number {
            match codes[..] {
                [code] => {
                    twins.insert(code, values.len() as u32);
                    values.push(number);
                }
                // One word among the levels is enough for pandas to keep them all as text.
                [first, second, ..] if is_split_on && !has_words => {
                    return Err(Error::Data(format!(
                        "column `{}` has the levels `{}` and `{}`, which pandas reads as one \
                         value; give them other names",
                        input.name, levels[first as usize], levels[second as usize]
                    )));
                }
                _ => {}
            }
        }
        Ok(Self::Category { values, twins })
    }

    /// What LightGBM is to match a pandas categorical against, as JSON.
    pub(super) fn categories(&self) -> Option<&[String]> {
        match self {
            Self::Category { values, .. } => Some(values),
            Self::Doubles | Self::Singles => None,
        }
    }

    /// The rule that sends the frame's values where `rule` sends them once they are read.
    pub(super) fn rule(&self, rule: &Rule) -> Rule {
        let mut rule = rule.clone();
        match (self, &mut rule) {
            (Self::Singles, Rule::AtMost { threshold, .. }) => {
                *threshold = last_to_round_below(*threshold);
            }
            (Self::Category { twins, .. }, Rule::Levels(codes)) => {
                let numbers = Vec::from_iter(codes.iter().filter_map(|code| twins.get(code)));
                codes.extend(numbers);
                codes.sort_unstable();
            }
            _ => {}
        }
        rule
    }
}

/// The one way to write the number that pandas makes of `level`. Levels that Python takes as equal
/// share it.
fn as_number(level: &str) -> Option<String> {
    if let Ok(boolean) = level.to_ascii_lowercase().parse::<bool>() {
        return Some(u8::from(boolean).to_string());
    }
    if let Ok(whole) = level.parse::<i128>() {
        return Some(whole.to_string());
    }
    let number = level.parse().ok().filter(|x: &f64| x.is_finite())?;
    // Adding zero drops the sign of -0.
    Some(if number.fract() == 0.0 {
        format!("{:.0}", number + 0.0)
    } else {
        number.to_string()
    })
}

/// The greatest double that is at most `threshold` once it is rounded to single precision.
pub fn last_to_round_below(threshold: f64) -> f64 {
    let below = floor_to_f32(threshold);
    let middle = f64::from(below).midpoint(below.next_up().into());
    if !middle.is_finite() {
        threshold
    } else if middle as f32 == below {
        middle
    } else {
        middle.next_down()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::noise;

    #[test]
    fn a_double_falls_on_the_side_of_its_single() {
        for case in 0..1000 {
            let threshold = (noise(0, case) - 0.5) * 10f64.powi(case as i32 % 20 - 10);
            let last = last_to_round_below(threshold);
            assert!(
                f64::from(last as f32) <= threshold && f64::from(last.next_up() as f32) > threshold
            );
        }
    }

    #[test]
    fn spellings_of_one_number_agree() {
        for level in ["2134", "02134", "+2134", "2134.0", "2.134e3"] {
            assert_eq!(as_number(level).as_deref(), Some("2134"));
        }
        assert_eq!(
            ["nan", "inf", "71E999", "7a"].map(as_number),
            [const { None }; 4]
        );
    }
}
