//! From raw columns to one blended model.
