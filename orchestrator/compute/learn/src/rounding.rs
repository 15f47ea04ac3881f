//! Tells numbers that differ from those that only came out of arithmetic differently, as 0.3 and 0.1 + 0.2 do.

/// The precision in which a column's numbers were worked out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Precision {
    Single,
    Double,
}

impl Precision {
    /// The most by which rounding can have parted two numbers of this magnitude.
    fn slack(self, magnitude: f64) -> f64 {
        // A long sum of doubles drifts by dozens of steps. Singles have too few digits to spare so many.
        let (step, steps) = match self {
            Self::Single => (magnitude * f64::from(f32::EPSILON), 4.0),
            Self::Double => (magnitude * f64::EPSILON, 256.0),
        };
        // Whole numbers are exact for as long as they fit, so counts and codes always differ.
        if step <= 2.0 {
            (step * steps).min(0.5)
        } else {
            step * steps
        }
    }

    /// False if either is infinite, unless they are equal.
    pub(crate) fn are_alike(self, a: f64, b: f64) -> bool {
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
