//! What a leaf should predict, and what splitting one gains.

use super::Options;

/// The values that monotone constraints leave open to a leaf.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Limits {
    pub least: f64,
    pub most: f64,
}

impl Default for Limits {
    fn default() -> Self {
        Self::NONE
    }
}

impl Limits {
    pub(super) const NONE: Self = Self {
        least: f64::NEG_INFINITY,
        most: f64::INFINITY,
    };

    /// The limits of a split's children. On a constrained feature, they may not cross the middle of
    /// `values`.
    pub(super) fn divide(self, monotone: i8, values: [f64; 2]) -> [Self; 2] {
        let middle = values[0].midpoint(values[1]);
        let mut lower = self;
        let mut upper = self;
        lower.most = self.most.min(middle);
        upper.least = self.least.max(middle);
        match monotone {
            0 => [self, self],
            1.. => [lower, upper],
            _ => [upper, lower],
        }
    }
}

/// A leaf's penalties and limits. Sums come as (gradient, hessian).
#[derive(Clone, Copy, Debug)]
pub(super) struct Penalty {
    pub l1: f64,
    pub l2: f64,
    pub limits: Limits,
    pub smoothing: Option<Smoothing>,
}

/// The pull of `path_smooth`: a leaf's value is averaged with its parent's, by their hessians.
#[derive(Clone, Copy, Debug)]
pub(super) struct Smoothing {
    pub parent_value: f64,
    /// What the parent counts for.
    pub hessian: f64,
}

impl Penalty {
    pub(super) fn new(options: &Options, mut limits: Limits) -> Self {
        if options.max_delta_step > 0.0 {
            limits.least = limits.least.max(-options.max_delta_step);
            limits.most = limits.most.min(options.max_delta_step);
        }
        // The trace of L2 keeps an empty side from dividing by zero.
        Self {
            l1: options.lambda_l1,
            l2: options.lambda_l2 + 1e-15,
            limits,
            smoothing: None,
        }
    }

    /// Whether [`Penalty::plain_gain`] applies to features without a constraint.
    pub(super) fn is_plain(&self) -> bool {
        self.l1 == 0.0 && self.limits == Limits::NONE && self.smoothing.is_none()
    }

    #[inline(always)]
    fn shrink(&self, gradient: f64) -> f64 {
        (gradient.abs() - self.l1).max(0.0).copysign(gradient)
    }

    #[inline(always)]
    pub(super) fn value(&self, (gradient, hessian): (f64, f64)) -> f64 {
        let unlimited = -self.shrink(gradient) / (hessian + self.l2);
        let own = unlimited.max(self.limits.least).min(self.limits.most);
        // The parent's value is within the limits too, and so is anything between the two.
        match self.smoothing {
            Some(pull) => own + (pull.parent_value - own) * pull.hessian / (hessian + pull.hessian),
            None => own,
        }
    }

    /// Twice the loss that a leaf removes.
    #[inline(always)]
    pub(super) fn leaf_gain(&self, sums: (f64, f64)) -> f64 {
        let value = self.value(sums);
        -value * (2.0 * self.shrink(sums.0) + (sums.1 + self.l2) * value)
    }

    /// The gain of two leaves, or 0 if their values run against `monotone`.
    #[inline(always)]
    pub(super) fn gain(&self, left: (f64, f64), right: (f64, f64), monotone: i8) -> f64 {
        let gain = self.leaf_gain(left) + self.leaf_gain(right);
        let is_forbidden = (self.value(right) - self.value(left)) * f64::from(monotone) < 0.0;
        if is_forbidden { 0.0 } else { gain }
    }

    /// [`Penalty::gain`] with one division.
    #[inline(always)]
    pub(super) fn plain_gain(&self, left: (f64, f64), right: (f64, f64)) -> f64 {
        let (numerator, denominator) = self.plain_fraction(left, right);
        numerator / denominator
    }

    #[inline(always)]
    pub(super) fn plain_fraction(&self, left: (f64, f64), right: (f64, f64)) -> (f64, f64) {
        let left_weight = left.1 + self.l2;
        let right_weight = right.1 + self.l2;
        let numerator = left.0 * left.0 * right_weight + right.0 * right.0 * left_weight;
        (numerator, left_weight * right_weight)
    }
}
