//! Settles one column.

use millrace_table::{ColumnSpelling, DataType};

use super::habits::{Group, Habits, common};
use crate::{
    parse::{Doubt, Evidence, Kind, Notation, Use},
    read::{Request, Selection},
};

/// A column's type, and its notation in each group.
type Settled = (DataType, Vec<Notation>);

/// What is known before any column is settled.
pub(super) struct Context<'a> {
    pub request: &'a Request<'a>,
    pub selection: &'a Selection,
    pub groups: &'a [Group],
    /// By group.
    pub habits: Vec<Habits>,
}

pub(super) fn kind<'e>(
    selection: &Selection,
    at: usize,
    seen: &'e Evidence,
) -> Result<Kind, Doubt<'e>> {
    let name = &selection.columns[at].name;
    match &selection.columns[at].data_type {
        Some(DataType::Int | DataType::F32 | DataType::F64) => Ok(Kind::Number),
        Some(DataType::Timestamp) => Ok(Kind::Date),
        Some(DataType::Bool) => Ok(Kind::Boolean),
        Some(_) => Ok(Kind::Text),
        None if selection.is_id(at) => Ok(Kind::Text),
        None if selection.roles.of(name).is_some() => seen.kind(Use::LabelOrWeight),
        None => seen.kind(Use::Feature { name }),
    }
}

impl<'a> Context<'a> {
    /// `seen` is the evidence of all groups.
    pub(super) fn settle(
        &self,
        at: usize,
        kind: Kind,
        seen: &'a Evidence,
    ) -> Result<Settled, Doubt<'a>> {
        let column = &self.selection.columns[at];
        let guessed = column.data_type.is_none();
        let mut notation = Notation {
            guessed,
            ..Notation::default()
        };
        let has_role = self.selection.roles.of(&column.name).is_some();
        let data_type = match kind {
            Kind::Number => return self.settle_numbers(at, seen, notation),
            Kind::Date => return self.settle_dates(at, notation),
            // Predictions are given in the label's own words.
            Kind::Boolean if guessed && seen.says_yes_or_no() && has_role => DataType::Text,
            Kind::Boolean => DataType::Bool,
            Kind::Text if guessed && self.selection.is_id(at) => {
                notation.guessed = false;
                notation.verbatim = !seen.has_other_than_digits && !self.was_text(&column.name);
                if notation.verbatim {
                    DataType::Int
                } else {
                    DataType::Text
                }
            }
            Kind::Text => column.data_type.clone().unwrap_or(DataType::Text),
        };
        Ok((data_type, vec![notation; self.groups.len()]))
    }

    fn settle_dates(&self, at: usize, mut notation: Notation) -> Result<Settled, Doubt<'a>> {
        let column = &self.selection.columns[at];
        notation.serial_dates = if column.is_trained {
            let trained = self.request.trained_column(&column.name);
            trained.is_some_and(|trained| trained.serial_dates)
        } else {
            column.data_type.is_some()
        };
        let mut notations = Vec::new();
        for (group, habits) in self.groups.iter().zip(&self.habits) {
            let dates = &group.evidence[at].dates;
            notation.date_order = habits.date_order(self.request, column, dates)?;
            notations.push(notation.clone());
        }
        Ok((DataType::Timestamp, notations))
    }

    fn settle_numbers(
        &self,
        at: usize,
        seen: &'a Evidence,
        mut notation: Notation,
    ) -> Result<Settled, Doubt<'a>> {
        let column = &self.selection.columns[at];
        notation.unit = if column.is_trained {
            let trained = self.request.trained_column(&column.name);
            trained.and_then(|trained| trained.unit.clone())
        } else {
            seen.numbers.unit()?.map(str::to_owned)
        };
        let mut notations = Vec::new();
        let mut are_ints = true;
        let mut are_whole = true;
        for (group, habits) in self.groups.iter().zip(&self.habits) {
            let numbers = &group.evidence[at].numbers;
            notation.decimal_comma = habits.decimal_comma(self.request, column, numbers)?;
            are_ints &= numbers.are_ints(notation.decimal_comma);
            are_whole &= numbers.are_whole(notation.decimal_comma);
            notations.push(notation.clone());
        }
        // Such as long ids, which a float would round.
        let zero_fractions =
            notation.guessed && !are_ints && are_whole && seen.numbers.inexact.is_some();
        for notation in &mut notations {
            notation.zero_fractions = zero_fractions;
        }
        let data_type = match &column.data_type {
            Some(_) if column.may_widen() && !are_whole => DataType::F64,
            Some(given) => given.clone(),
            None if (are_ints || zero_fractions) && !seen.is_empty() => DataType::Int,
            None => DataType::F64,
        };
        Ok((data_type, notations))
    }

    /// What a model is to remember of the column. Where groups differ, it remembers neither way.
    pub(super) fn spelling(
        &self,
        at: usize,
        data_type: &DataType,
        notations: &[Notation],
    ) -> ColumnSpelling {
        let mut spelling = ColumnSpelling::default();
        let mut commas = Vec::new();
        let mut orders = Vec::new();
        for (group, notation) in self.groups.iter().zip(notations) {
            let Evidence { numbers, dates, .. } = &group.evidence[at];
            if numbers.marked().is_some() {
                commas.extend(notation.decimal_comma);
            }
            orders.extend(notation.date_order.filter(|&order| dates.depend_on(order)));
            spelling.thousands |= numbers.thousands(notation.decimal_comma).is_some();
            let has_serials = numbers.count > dates.compact;
            spelling.serial_dates |= has_serials && *data_type == DataType::Timestamp;
        }
        spelling.unit.clone_from(&notations[0].unit);
        spelling.decimal_comma = common(commas.into_iter()).flatten();
        spelling.date_order = common(orders.into_iter()).flatten();

        spelling.between_semicolons = spelling.date_order.is_some()
            && self
                .groups
                .iter()
                .all(|group| group.delimiter == Some(b';'));
        spelling
    }

    fn was_text(&self, name: &str) -> bool {
        let training = self.request.options.training.iter();
        let mut fields = training.flat_map(|(schema, _)| &schema.fields);
        fields.any(|field| field.name == name && field.data_type == DataType::Text)
    }
}
