//! Helpers for the Arrow arrays that hold a table's columns.
//!
//! | Column           | Arrow type                                                  |
//! |------------------|-------------------------------------------------------------|
//! | bool, int        | `Boolean`, `Int64`                                          |
//! | float32, float   | `Float32`, `Float64`                                        |
//! | timestamp        | `Timestamp(Microsecond, "UTC")`                             |
//! | string           | `Utf8` or `Dictionary(UInt32, Utf8)`, block by block        |
//! | list             | `List<Utf8>`                                                |
//! | vector           | `List<Struct{index: UInt32, value: Float32}>`, by index     |
//!
//! In an array read from a table, a null's slot holds zero or nothing, and no float is NaN: it is
//! null. [`settle_nulls`] makes that so for any other. The helpers take slices of arrays too, but
//! only of the types above, which [`check`] tests for.

mod build;
mod canonical;
mod cells;
mod interner;
mod vectors;

pub use self::{
    build::{batch, concat, dictionary, lists, nulls, plain, take, timestamps, with_nulls},
    canonical::{canonical, settle_nulls},
    cells::{
        as_dictionary, check, for_each_null, has_type, joined, json, number, scalar, span, text,
        texts, to_f64, values,
    },
    vectors::{Vectors, VectorsBuilder, vectors},
};
