//! Gradient-boosted trees and linear models.
