/// The rows whose features are gathered at once: enough to pay for visiting a node, few enough to keep
/// the columns in cache.
pub(super) const TILE_ROWS: usize = 1024;

/// One tile of one tested feature.
pub(super) enum Values<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
    Codes(&'a [u32]),
}
