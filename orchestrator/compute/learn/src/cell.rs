/// One row's value of one of a model's inputs, for [`Model::predict_row`](crate::Model::predict_row).
#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    Null,
    Number(f64),
    Level(&'a str),
    /// A slot appears at most once, and an absent one is 0.
    Sparse {
        slots: &'a [u32],
        values: &'a [f32],
    },
}
