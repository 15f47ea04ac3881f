//! The arithmetic of 95% intervals.

/// The 97.5th percentile of the normal distribution.
pub(crate) const Z: f64 = 1.959_963_984_540_054;

/// The same of Student's t with one degree of freedom.
const T_OF_ONE: f64 = 12.706_204_736_174_7;

/// How far an estimate strays from sample to sample.
pub(crate) struct Spread {
    pub variance: f64,
    /// How many clusters' worth of rows that rests on.
    support: f64,
    /// Satterthwaite's degrees of freedom. They are few where a few clusters make up most of the
    /// variance, as with rare classes, uneven weights and outliers.
    freedom: f64,
}

impl Spread {
    /// From each cluster's influence. `None` unless the `support` is about two clusters or more.
    pub(crate) fn of(influences: &[f64], support: f64) -> Option<Self> {
        let mut squares = 0.0;
        let mut fourths = 0.0;
        for influence in influences {
            let square = influence * influence;
            squares += square;
            fourths += square * square;
        }
        let unevenness = fourths - squares * squares / influences.len() as f64;
        (support >= 1.5).then_some(Self {
            variance: squares * support / (support - 1.0),
            support,
            freedom: 2.0 * squares * squares / unevenness.abs(),
        })
    }

    /// How many standard errors an interval reaches to each side.
    pub(crate) fn reach(&self) -> f64 {
        student(self.freedom.min(self.support - 1.0))
    }

    pub(crate) fn margin(&self) -> f64 {
        self.reach() * self.variance.sqrt()
    }
}

/// Wilson's interval for a `share` of so many independent trials.
pub(crate) fn wilson(share: f64, trials: f64, reach: f64) -> [f64; 2] {
    let pull = reach * reach / trials;
    let centre = (share + pull / 2.0) / (1.0 + pull);
    let margin = (pull * share * (1.0 - share) + pull * pull / 4.0).sqrt() / (1.0 + pull);
    // Rounding must not leave a share of 0 or 1 outside its own interval.
    [
        (centre - margin).min(share).max(0.0),
        (centre + margin).max(share).min(1.0),
    ]
}

/// The 97.5th percentile of Student's t, to within 3%, by Fisher's expansion in 1 / `freedom`.
pub(crate) fn student(freedom: f64) -> f64 {
    const TERMS: [f64; 5] = [Z, 2.372_271, 2.822_499, 2.555_850, 1.589_534];
    if freedom < 1.5 {
        return T_OF_ONE;
    }
    let terms = TERMS.iter().rev();
    terms.fold(0.0, |sum, term| sum / freedom + term)
}
