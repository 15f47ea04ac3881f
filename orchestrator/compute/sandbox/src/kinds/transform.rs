use std::{collections::HashSet, sync::Arc};

use millrace_contract::Failure;
use millrace_sdk::{Batch, Column, DataType, Description, Field, Kind, Layout, Outcome};

use super::{is_not, outcome, wire_fields};
use crate::{
    Access, Plugin, Session,
    bindings::{transform, wit},
    explain::malformed,
    instance::Instance,
    limits::MAX_OUTPUT_COLUMNS,
    plugin::{Code, instantiate},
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
    pub(crate) fn start(
        plugin: &Plugin,
        session: &Arc<Session>,
        access: &Access,
    ) -> Result<Self, Failure> {
        let Code::Transform(pre, indices) = &plugin.code else {
            return Err(is_not("transform"));
        };
        let (instance, guest) = instantiate(pre, session, access, |store, found| {
            indices.load(store, found)
        })?;
        Ok(Self {
            instance,
            guest,
            layout: Layout::NewColumns,
            inputs: Vec::new(),
            outputs: Vec::new(),
        })
    }

    pub(crate) fn describe(&mut self) -> Result<Description, Failure> {
        let described = self
            .instance
            .enter(async |store| self.guest.call_describe(store).await)?;
        let transform::Description {
            about,
            accepts,
            layout,
            fits,
            uses_label,
        } = described;
        let layout = match layout {
            transform::Layout::NewColumns => Layout::NewColumns,
            transform::Layout::SameColumns => Layout::SameColumns,
            transform::Layout::FillsNulls => Layout::FillsNulls,
        };
        let accepts = accepts.into_iter().map(Into::into).collect();
        Ok(Description {
            about: about.into(),
            kind: Kind::Transform {
                accepts,
                layout,
                fits,
                uses_label,
            },
        })
    }

    pub fn open(
        plugin: &Plugin,
        session: &Arc<Session>,
        access: &Access,
        options: &str,
        fields: &[Field],
        label: Option<&Field>,
    ) -> Result<Self, Failure> {
        let Kind::Transform { layout, .. } = plugin.describe()?.kind else {
            return Err(is_not("transform"));
        };
        let mut this = Self {
            layout,
            inputs: fields.to_vec(),
            ..Self::start(plugin, session, access)?
        };
        let (options, fields, label) = (
            options.to_owned(),
            wire_fields(fields),
            label.cloned().map(Into::into),
        );
        this.instance.call(async |store| {
            this.guest
                .call_open(store, &options, &fields, label.as_ref())
                .await
        })?;
        Ok(this)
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
        self.check_outputs()?;
        Ok(&self.outputs)
    }

    /// Gives a column for each output, or `None` where the input of that name stands unchanged. Adds to
    /// `unseen`, which has a counter for each input.
    ///
    /// The guest is never shown a label or weights, whatever `batch` holds.
    pub fn apply(
        &mut self,
        mut batch: Batch,
        unseen: &mut [u64],
    ) -> Result<Vec<Option<Column>>, Failure> {
        (batch.label, batch.weights) = (None, None);
        let expected: Vec<usize> = match self.layout {
            Layout::FillsNulls => batch
                .positions
                .iter()
                .map(|position| *position as usize)
                .collect(),
            Layout::NewColumns | Layout::SameColumns => (0..self.outputs.len()).collect(),
        };
        let (rows, batch) = (batch.rows, batch.into());
        self.instance.state().unseen = vec![0; unseen.len()];
        let columns = self
            .instance
            .call(async |store| self.guest.call_apply(store, &batch).await)?;
        for (total, more) in unseen.iter_mut().zip(&self.instance.state().unseen) {
            *total += more.min(&(rows as u64));
        }

        if columns.len() != expected.len() {
            let (got, expected) = (columns.len(), expected.len());
            return Err(malformed(format_args!(
                "returned {got} columns in place of {expected}"
            )));
        }
        let mut outputs = vec![None; self.outputs.len()];
        for (column, index) in columns.into_iter().zip(expected) {
            outputs[index] = Some(check_column(column, &self.outputs[index], rows)?);
        }
        Ok(outputs)
    }

    /// Whether [`Transform::apply`] can do without the input at `position` in rows where it has no null.
    pub fn spares(&self, position: usize) -> bool {
        self.layout == Layout::FillsNulls && self.inputs.get(position) == self.outputs.get(position)
    }

    fn check_outputs(&self) -> Result<(), Failure> {
        if self.outputs.len() > MAX_OUTPUT_COLUMNS {
            return Err(malformed(format_args!(
                "would give more than {MAX_OUTPUT_COLUMNS} columns: use a vector"
            )));
        }
        let mut names = HashSet::new();
        for Field {
            name,
            data_type,
            width,
            slots,
        } in &self.outputs
        {
            if name.is_empty() || !names.insert(name) {
                return Err(malformed(format_args!(
                    "gave an output the empty or repeated name `{name}`"
                )));
            }
            let is_vector = *data_type == DataType::Vector;
            if !(is_vector || *width == 1)
                || !(slots.is_empty() || is_vector && slots.len() == *width as usize)
            {
                return Err(malformed(format_args!(
                    "gave output `{name}` a width that its type or slots belie"
                )));
            }
        }
        let keeps_names = self
            .outputs
            .iter()
            .map(|field| &field.name)
            .eq(self.inputs.iter().map(|field| &field.name));
        if self.layout != Layout::NewColumns && !keeps_names {
            return Err(malformed(
                "says that its outputs have the names of its inputs, but they do not",
            ));
        }
        Ok(())
    }
}

fn check_column(column: wit::Column, field: &Field, rows: usize) -> Result<Column, Failure> {
    let problem = |problem: String| {
        malformed(format_args!(
            "returned a malformed column `{}`: {problem}",
            field.name
        ))
    };
    let column = column
        .check(rows)
        .map_err(|error| problem(error.to_string()))?;
    if column.data_type() != field.data_type {
        return Err(problem(format!(
            "its type is {}, but was declared as {}",
            column.data_type(),
            field.data_type
        )));
    }
    if column
        .vectors()
        .is_ok_and(|vectors| vectors.least_width() > field.width)
    {
        return Err(problem(format!(
            "an index is beyond its width of {}",
            field.width
        )));
    }
    Ok(column)
}
