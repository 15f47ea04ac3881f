//! Runs a plugin natively, in the way the host would, for `cargo test`.
//!
//! States are saved and restored between calls, so one that cannot survive that fails here too.
//! `millrace plugin test` checks the compiled plugin against the rest of the contract.
//!
//! ```
//! # use millrace_sdk::*;
//! # struct Double(Vec<Field>);
//! # impl Mapping for Double {
//! #     type Options = NoOptions;
//! #     const ACCEPTS: &[DataType] = DataType::NUMBERS;
//! #     fn new(_: NoOptions, fields: &[Field]) -> Result<Self> { Ok(Self(fields.to_vec())) }
//! #     fn outputs(&self) -> Vec<Field> { self.0.clone() }
//! #     fn apply(&self, batch: Batch) -> Result<Vec<Column>> {
//! #         Ok(vec![batch.columns[0].numbers()?.map(|x| Some(x? * 2.0)).collect()])
//! #     }
//! # }
//! let batch = Batch::new(vec![Column::from(vec![1.0_f64, 2.0])]);
//! let double = testing::fit::<Double>(json!({}), &["x"], &batch)?;
//! assert_eq!(double.apply(batch)?, [Column::from(vec![2.0_f64, 4.0])]);
//! # Ok::<(), Error>(())
//! ```

use std::{cell::RefCell, collections::BTreeMap, iter::zip};

use serde_json::Value;

use crate::{
    Batch, Column, Field, Metric, Outcome, Report, Result, Scored, Target, Trainer, TrainerSession,
    Transform, TransformSession, state::parse_options,
};

/// A transform after [`fit`].
pub struct Fitted<T: Transform> {
    session: TransformSession<T>,
    /// The columns that [`Fitted::apply`] gives.
    pub outputs: Vec<Field>,
}

/// Fits a transform on `training`, whose columns are called `names`, in two halves that are then
/// merged.
pub fn fit<T: Transform>(options: Value, names: &[&str], training: &Batch) -> Result<Fitted<T>> {
    let mut training = training.clone();
    if !T::USES_LABEL {
        training.label = None;
    }
    let label_type = training.label.as_ref().map(Column::data_type);
    let label = label_type.map(|data_type| Field::new("label", data_type));
    let options = options.to_string();
    let fields = fields(names, &training);
    let mut fitting = TransformSession::<T>::open(&options, &fields, label.as_ref())?;
    let [first, second] = halves(&training);
    let state = loop {
        let summary = fitting.merge(&fitting.fit(&first)?, &fitting.fit(&second)?)?;
        match fitting.finish(&summary)? {
            Outcome::Again(state) => fitting.load(&state)?,
            Outcome::Done(state) => break state,
        };
    };
    let mut session = TransformSession::open(&options, &fields, None)?;
    let outputs = session.load(&state)?;
    Ok(Fitted { session, outputs })
}

impl<T: Transform> Fitted<T> {
    /// Encodes a batch, without showing its label or weights.
    pub fn apply(&self, batch: Batch) -> Result<Vec<Column>> {
        self.session.apply(unlabelled(batch))
    }
}

/// A trainer after [`train`].
pub struct Trained<T: Trainer>(TrainerSession<T>);

/// Trains on `training`, whose columns are called `names`, for as many passes as the trainer asks.
pub fn train<T: Trainer>(
    options: Value,
    names: &[&str],
    target: &Target,
    training: &Batch,
) -> Result<Trained<T>> {
    let mut session = TrainerSession::open(&options.to_string(), &fields(names, training), target)?;
    let halves = halves(training);
    loop {
        for half in &halves {
            session.learn(half)?;
        }
        match session.finish()? {
            Outcome::Again(state) => session.load(&state)?,
            Outcome::Done(state) => return session.load(&state).map(|()| Trained(session)),
        }
    }
}

impl<T: Trainer> Trained<T> {
    /// Predicts a batch, without showing its label or weights.
    pub fn predict(&self, batch: Batch) -> Result<Vec<f64>> {
        self.0.predict(&unlabelled(batch))
    }
}

/// Takes a metric over `scored`.
pub fn measure<T: Metric>(options: Value, target: &Target, scored: &Scored) -> Result<Report> {
    let mut metric = T::new(parse_options(&options.to_string())?, target)?;
    metric.observe(scored)?;
    metric.finish()
}

/// What a plugin has told the [`host`](crate::host).
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Record {
    /// From [`host::warn`](crate::host::warn).
    pub warnings: Vec<String>,
    /// From [`host::metric`](crate::host::metric).
    pub metrics: BTreeMap<String, f64>,
    /// From [`host::count_unseen`](crate::host::count_unseen), over all columns.
    pub unseen: u64,
    checkpoint: Option<(u64, Vec<u8>)>,
}

thread_local! {
    static RECORD: RefCell<Record> = RefCell::default();
}

/// What was recorded on this thread since the last call. It also forgets the checkpoint.
pub fn take_record() -> Record {
    RECORD.take()
}

fn fields(names: &[&str], batch: &Batch) -> Vec<Field> {
    let columns = &batch.columns;
    assert_eq!(names.len(), columns.len(), "give one name for each column");
    let fields = zip(names, columns).map(|(&name, column)| match column.vectors() {
        Ok(vectors) => Field::vector(name, vectors.least_width()),
        Err(_) => Field::new(name, column.data_type()),
    });
    fields.collect()
}

fn unlabelled(mut batch: Batch) -> Batch {
    batch.label = None;
    batch.weights = None;
    batch
}

fn halves(batch: &Batch) -> [Batch; 2] {
    let rows: Vec<u32> = (0..batch.rows as u32).collect();
    let (first, second) = rows.split_at(batch.rows / 2);
    [batch.take(first), batch.take(second)]
}

/// The host of a native build.
#[cfg(not(target_arch = "wasm32"))]
pub(crate) mod recorder {
    use super::RECORD;
    use crate::level::Level;

    pub(crate) fn log(level: Level, message: &str) {
        eprintln!("{level:?}: {message}");
    }

    pub(crate) fn warn(message: &str) {
        RECORD.with_borrow_mut(|record| record.warnings.push(message.to_owned()));
    }

    pub(crate) fn record_metric(name: &str, value: f64) {
        RECORD.with_borrow_mut(|record| record.metrics.insert(name.to_owned(), value));
    }

    pub(crate) fn count_unseen(_position: u32, rows: u32) {
        RECORD.with_borrow_mut(|record| record.unseen += u64::from(rows));
    }

    pub(crate) fn progress(_done: u64, _total: Option<u64>) {}

    pub(crate) fn load_checkpoint() -> Option<(u64, Vec<u8>)> {
        RECORD.with_borrow(|record| record.checkpoint.clone())
    }

    pub(crate) fn checkpoint_due() -> bool {
        true
    }

    pub(crate) fn save_checkpoint(round: u64, state: Vec<u8>) {
        RECORD.with_borrow_mut(|record| record.checkpoint = Some((round, state)));
    }
}
