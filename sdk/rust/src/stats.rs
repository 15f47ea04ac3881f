//! The definitions that millrace's own trainers and plugins share, so that they agree.

/// The class with the highest score, and of several the first.
#[inline]
pub fn top_class(classes: usize, score: impl Fn(usize) -> f64) -> usize {
    let mut best = 0;
    for class in 1..classes {
        if score(class) > score(best) {
            best = class;
        }
    }
    best
}

/// How one class fared, by the weight of rows. A ratio that is undefined is NaN.
#[derive(Clone, Copy, Debug, Default)]
pub struct ClassTotals {
    /// The rows that are of the class.
    pub actual: f64,
    /// The rows that are predicted to be.
    pub predicted: f64,
    /// The rows that are both.
    pub right: f64,
}

impl ClassTotals {
    /// The share of the predicted rows that are right.
    pub fn precision(&self) -> f64 {
        self.right / self.predicted
    }

    /// The share of the class's rows that were found.
    pub fn recall(&self) -> f64 {
        self.right / self.actual
    }

    /// The harmonic mean of precision and recall.
    pub fn f1(&self) -> f64 {
        2.0 * self.right / (self.actual + self.predicted)
    }
}

/// The summed weights of the positive and of the negative rows, given weights that are negated
/// where the row is negative. Rows with tied scores enter a ranking together, as one such pair.
#[inline]
pub fn weights_by_sign(weights: impl Iterator<Item = f64>) -> (f64, f64) {
    weights.fold((0.0, 0.0), |(positive, negative), weight| {
        (positive + weight.max(0.0), negative - weight.min(0.0))
    })
}

/// The precision in which numbers were worked out. It tells those that differ from those that
/// only came out of arithmetic differently, as 0.3 and 0.1 + 0.2 do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// `f32`.
    Single,
    /// `f64`.
    Double,
}

impl Precision {
    /// The most by which rounding can have parted two numbers of this magnitude.
    #[inline]
    pub fn slack(self, magnitude: f64) -> f64 {
        // A long sum of doubles drifts by dozens of steps. Singles have too few digits for so many.
        let (step, steps) = match self {
            Self::Single => (magnitude * f64::from(f32::EPSILON), 4.0),
            Self::Double => (magnitude * f64::EPSILON, 256.0),
        };
        // Whole numbers are exact for as long as they fit, so counts and codes always differ.
        let limit = if step <= 2.0 { 0.5 } else { f64::INFINITY };
        (step * steps).min(limit)
    }

    /// Whether only rounding parts the two. An infinity is like nothing but itself.
    #[inline]
    pub fn are_alike(self, a: f64, b: f64) -> bool {
        a == b || (a - b).abs() < self.slack(a.abs().min(b.abs()))
    }
}

#[cfg(test)]
mod tests {
    use super::Precision::{Double, Single};

    #[test]
    fn only_the_last_digits_are_rounding() {
        let tenths: f64 = [0.1; 1000].iter().sum();
        for (a, b) in [
            (0.3, 0.1 + 0.2),
            (100.0, tenths),
            (-1e20, (-1e20f64).next_up()),
            (0.0, -0.0),
        ] {
            assert!(Double.are_alike(a, b), "{a}, {b}");
        }
        for (a, b) in [
            (0.0, 1e-300),
            (-1e-18, 1e-18),
            (1e9, 1e9 + 1e-3),
            (1e15, 1e15 + 1.0),
            (1.0, f64::INFINITY),
        ] {
            assert!(!Double.are_alike(a, b), "{a}, {b}");
        }
        assert!(Single.are_alike(0.3f32.into(), 0.3f32.next_up().into()));
        assert!(!Single.are_alike(16_000_000.0, 16_000_001.0));
    }
}
