use std::{collections::HashSet, sync::Arc};

use millrace_contract::Failure;
use millrace_sdk::{Batch, Column, DataType, Field, Kind, Layout, Outcome};

use super::{is_not, outcome, unlabelled, wire_fields};
use crate::{
    Access, Plugin, Session,
    bindings::{transform, wit},
    explain::malformed,
    instance::Instance,
    limits::MAX_OUTPUT_COLUMNS,
    plugin::Code,
};

/// An instance of a transform. The WIT says what each call means.
pub struct Transform {
    instance: Instance,
    guest: transform::Guest,
    layout: Layout,
    inputs: Vec<Field>,
    outputs: Vec<Field>,
}

impl Transform {
    pub fn open(
        plugin: &Plugin,
        session: &Arc<Session>,
        access: &Access,
        options: &str,
        fields: &[Field],
        label: Option<&Field>,
    ) -> Result<Self, Failure> {
        let kind = &plugin.describe()?.kind;
        let (Code::Transform(pre, exports), &Kind::Transform { layout, .. }) = (&plugin.code, kind)
        else {
            return Err(is_not("transform"));
        };
        let (mut instance, guest) = Instance::start(pre, session, access, |store, made| {
            exports.load(store, made)
        })?;
        let options = options.to_owned();
        let inputs = wire_fields(fields);
        let label = label.cloned().map(Into::into);
        let label = label.as_ref();
        instance.call(async |store| guest.call_open(store, &options, &inputs, label).await)?;
        Ok(Self {
            instance,
            guest,
            layout,
            inputs: fields.to_vec(),
            outputs: Vec::new(),
        })
    }

    /// Decides the guest's random numbers from here on.
    pub fn reseed(&mut self, seed: u64) {
        self.instance.state().random.reseed(seed);
    }

    pub fn fit(&mut self, batch: Batch) -> Result<Vec<u8>, Failure> {
        let batch = batch.into();
        self.instance
            .call(async |store| self.guest.call_fit(store, &batch).await)
    }

    pub fn merge(&mut self, earlier: Vec<u8>, later: Vec<u8>) -> Result<Vec<u8>, Failure> {
        self.instance
            .call(async |store| self.guest.call_merge(store, &earlier, &later).await)
    }

    pub fn finish(&mut self, summary: Vec<u8>) -> Result<Outcome, Failure> {
        self.instance
            .call(async |store| self.guest.call_finish(store, &summary).await)
            .map(outcome)
    }

    pub fn load(&mut self, fitted: &[u8]) -> Result<&[Field], Failure> {
        let fitted = fitted.to_vec();
        let outputs = self
            .instance
            .call(async |store| self.guest.call_load(store, &fitted).await)?;
        self.outputs = outputs.into_iter().map(Into::into).collect();
        self.check_outputs().map_err(malformed)?;
        Ok(&self.outputs)
    }

    /// Gives a column for each output, or `None` where the input of that name stands unchanged.
    /// Adds to `unseen`, which has a counter for each input.
    ///
    /// The guest is never shown a label or weights, whatever `batch` holds.
    pub fn apply(
        &mut self,
        batch: Batch,
        unseen: &mut [u64],
    ) -> Result<Vec<Option<Column>>, Failure> {
        let indexes: Vec<usize> = match self.layout {
            Layout::FillsNulls => batch.positions.iter().map(|&at| at as usize).collect(),
            Layout::NewColumns | Layout::SameColumns => (0..self.outputs.len()).collect(),
        };
        let rows = batch.rows;
        let batch = unlabelled(batch);
        let instance = &mut self.instance;
        let columns = instance.call_counting_unseen(rows, unseen, async |store| {
            self.guest.call_apply(store, &batch).await
        })?;
        if columns.len() != indexes.len() {
            let got = columns.len();
            let problem = format!("returned {got} columns in place of {}", indexes.len());
            return Err(malformed(problem));
        }
        let mut outputs = vec![None; self.outputs.len()];
        for (column, index) in columns.into_iter().zip(indexes) {
            let field = &self.outputs[index];
            let column = check_column(column, field, rows).map_err(|problem| {
                malformed(format!(
                    "returned a malformed column `{}`: {problem}",
                    field.name
                ))
            })?;
            outputs[index] = Some(column);
        }
        Ok(outputs)
    }

    /// Whether [`Transform::apply`] can do without the input at `position` in rows where it has no
    /// null.
    pub fn spares(&self, position: usize) -> bool {
        self.layout == Layout::FillsNulls && self.inputs.get(position) == self.outputs.get(position)
    }

    fn check_outputs(&self) -> Result<(), String> {
        if self.outputs.len() > MAX_OUTPUT_COLUMNS {
            return Err(format!(
                "would give more than {MAX_OUTPUT_COLUMNS} columns: use a vector"
            ));
        }
        let mut names = HashSet::new();
        for field in &self.outputs {
            let name = &field.name;
            if name.is_empty() || !names.insert(name) {
                return Err(format!(
                    "gave an output the empty or repeated name `{name}`"
                ));
            }
            let has_its_width = match field.data_type {
                DataType::Vector => [0, field.width as usize].contains(&field.slots.len()),
                _ => field.width == 1 && field.slots.is_empty(),
            };
            if !has_its_width {
                return Err(format!(
                    "gave output `{name}` a width that its type or slots belie"
                ));
            }
        }
        let outputs = self.outputs.iter().map(|field| &field.name);
        let keeps_names = outputs.eq(self.inputs.iter().map(|field| &field.name));
        if self.layout != Layout::NewColumns && !keeps_names {
            let problem = "says that its outputs have the names of its inputs, but they do not";
            return Err(problem.to_owned());
        }
        Ok(())
    }
}

fn check_column(column: wit::Column, field: &Field, rows: usize) -> Result<Column, String> {
    let column = column.check(rows).map_err(|error| error.to_string())?;
    let found = column.data_type();
    if found != field.data_type {
        let declared = field.data_type;
        return Err(format!(
            "its type is {found}, but was declared as {declared}"
        ));
    }
    if column
        .vectors()
        .is_ok_and(|rows| rows.least_width() > field.width)
    {
        return Err(format!("an index is beyond its width of {}", field.width));
    }
    Ok(column)
}
