//! The generated bindings, and what joins them to the traits. Only `export!` refers to this.

#![allow(missing_docs)]

use std::{any::Any, cell::RefCell, marker::PhantomData};

use self::imports::millrace::plugin::types as wit;
use crate::{Batch, DataType, Error, Field, Result};

mod imports {
    wit_bindgen::generate!({ world: "imports", generate_unused_types: true });
}

/// Generates one world's exports, on the types and imports that all worlds share.
macro_rules! world {
    ($world:literal, $export:literal) => {
        wit_bindgen::generate!({
            world: $world,
            pub_export_macro: true,
            export_macro_name: $export,
            with: {
                "millrace:plugin/types@1.0.0": crate::guest::imports::millrace::plugin::types,
                "millrace:plugin/host@1.0.0": crate::guest::imports::millrace::plugin::host,
            },
        });
    };
}

pub(crate) mod host;
pub mod metric;
pub mod task;
pub mod trainer;
pub mod transform;

crate::wire_conversions!();

/// Implements the exports of `T`'s kind.
pub struct Component<T>(PhantomData<T>);

thread_local! {
    /// What `open` made. An instance holds one plugin, but a static cannot name its type.
    static SESSION: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
}

fn open<S: 'static>(session: Result<S>) -> Result<(), wit::Failure> {
    SESSION.set(Some(Box::new(session?)));
    Ok(())
}

fn with_session<S: 'static, R>(call: impl FnOnce(&mut S) -> Result<R>) -> Result<R, wit::Failure> {
    SESSION.with_borrow_mut(|session| {
        let session = session.as_mut().and_then(|session| session.downcast_mut());
        Ok(call(session.ok_or_else(not_open)?)?)
    })
}

fn not_open() -> Error {
    Error::invalid("the plugin is not open")
}

fn fields(fields: Vec<wit::Field>) -> Vec<Field> {
    fields.into_iter().map(Field::from).collect()
}

fn types(types: &[DataType]) -> Vec<wit::DataType> {
    types.iter().copied().map(Into::into).collect()
}

fn batch(batch: wit::Batch) -> Result<Batch> {
    let rows = batch.rows as usize;
    let columns = batch.columns.into_iter().map(|column| column.check(rows));
    Ok(Batch {
        rows,
        columns: columns.collect::<Result<_>>()?,
        positions: batch.positions,
        label: batch.label.map(|label| label.check(rows)).transpose()?,
        weights: batch.weights,
        keys: batch.keys,
    })
}
