//! From the evidence of each column to its type and notation.

mod columns;

mod habits;

use millrace_contract::Failure;
use millrace_table::{DataType, DateOrder, Schema, Spellings};

pub(crate) use self::habits::Group;
use self::{
    columns::Context,
    habits::{Habits, common},
};
use super::{Remarks, Request, Selection};
use crate::parse::{ColumnBuilder, Doubt, Evidence, Example, Notation};

pub(crate) struct Typing {
    pub schema: Schema,
    /// By column, and then by group.
    pub notations: Vec<Vec<Notation>>,
    pub spellings: Spellings,
    /// By column, for all groups together.
    evidence: Vec<Evidence>,
}

/// Column by column.
pub(crate) fn merge_evidence(all: &mut [Evidence], more: Vec<Evidence>) {
    for (all, more) in all.iter_mut().zip(more) {
        all.merge(more);
    }
}

impl Typing {
    pub(crate) fn settle(
        request: &Request<'_>,
        selection: &Selection,
        groups: &[Group],
        mut spellings: Spellings,
    ) -> Result<Self, Failure> {
        let mut evidence = groups[0].evidence.clone();
        for group in &groups[1..] {
            merge_evidence(&mut evidence, group.evidence.clone());
        }
        let kinds = (0..evidence.len()).map(|at| columns::kind(selection, at, &evidence[at]));
        let kinds: Vec<_> = kinds.collect();
        let habits = groups
            .iter()
            .map(|group| Habits::of(request, selection, group, &kinds));
        let context = Context {
            request,
            selection,
            groups,
            habits: habits.collect(),
        };

        let mut types = Vec::new();
        let mut notations = Vec::new();
        for (at, (column, kind)) in selection.columns.iter().zip(kinds).enumerate() {
            let settled = kind.and_then(|kind| context.settle(at, kind, &evidence[at]));
            let name = &column.name;
            let (data_type, by_group) = match settled {
                Ok(settled) => settled,
                // A doubt about a column that a model ignores is no reason to refuse the rows.
                Err(_) if column.data_type.is_none() && request.options.model_ignores(name) => {
                    (DataType::Text, vec![Notation::default(); groups.len()])
                }
                Err(doubt) => return Err(refusal(request, name, &doubt)),
            };
            spellings.record(name, context.spelling(at, &data_type, &by_group));
            types.push(data_type);
            notations.push(by_group);
        }
        let columns = spellings.columns.values();
        if let Some(comma) = common(columns.clone().filter_map(|column| column.decimal_comma)) {
            spellings.decimal_comma = comma;
        }
        if let Some(order) = common(columns.filter_map(|column| column.date_order)) {
            spellings.day_first = order.and_then(DateOrder::is_day_first);
        }
        Ok(Self {
            schema: selection.schema(types),
            notations,
            spellings,
            evidence,
        })
    }

    /// One for each column, with the notation of the first group.
    pub(crate) fn builders(&self, rows: usize) -> Vec<ColumnBuilder<'_>> {
        let columns = self.schema.fields.iter().zip(&self.notations);
        let builders = columns.map(|(field, notations)| {
            let notation = notations[0].clone();
            ColumnBuilder::with_notation(&field.data_type, &self.spellings, notation, rows)
        });
        builders.collect()
    }

    /// Whether any value in the column would be news, because none has been seen.
    pub(crate) fn is_open(&self, column: usize) -> bool {
        self.notations[column][0].guessed && self.evidence[column].is_empty()
    }

    /// For each column, which of `None` and `NA` are levels. They are not where the file also
    /// writes them among numbers or dates.
    pub(crate) fn kept_words(&self, request: &Request<'_>) -> Result<Vec<Vec<String>>, Failure> {
        let columns = self.schema.fields.iter().zip(&self.evidence);
        let mut none_is_null = false;
        let mut na_is_null = false;
        for (field, seen) in columns.clone() {
            let is_typed = field.data_type != DataType::Text && !seen.is_empty();
            none_is_null |= is_typed && seen.none.is_some();
            na_is_null |= is_typed && seen.na.is_some();
        }
        let is_guess = request.options.usual_nulls.is_none() && request.trained().is_none();

        let mut kept_words = Vec::new();
        for (field, seen) in columns {
            let is_label = self.schema.roles.label.as_ref() == Some(&field.name);
            let candidates = [
                ("None", &seen.none, !seen.has_only_answers(), none_is_null),
                ("NA", &seen.na, seen.names_regions(), na_is_null),
            ];
            let mut kept = Vec::new();
            for (word, example, fits_the_levels, is_null_elsewhere) in candidates {
                match example {
                    _ if !fits_the_levels || field.data_type != DataType::Text => {}
                    // To guess wrong would invent a class, or lose one.
                    Some(example) if is_label && is_null_elsewhere && is_guess => {
                        let problem = "could be a class, or null as it is in other columns";
                        let fix = "set `usual_nulls: false` or add it to `nulls`";
                        let doubt = Doubt::new(example, problem, fix);
                        return Err(refusal(request, &field.name, &doubt));
                    }
                    _ if is_null_elsewhere => {}
                    _ => kept.push(word.to_owned()),
                }
            }
            kept_words.push(kept);
        }
        Ok(kept_words)
    }

    pub(crate) fn report(&self, request: &Request<'_>, remarks: &mut Remarks) {
        if self.spellings.decimal_comma == Some(true) && request.options.decimal_comma.is_none() {
            remarks.note("numbers have a decimal comma".to_owned());
        }
        if let (Some(day_first), None) = (self.spellings.day_first, request.options.date_order) {
            let first = if day_first { "day" } else { "month" };
            remarks.note(format!("dates start with the {first}"));
        }
        for (at, field) in self.schema.fields.iter().enumerate() {
            let name = &field.name;
            let seen = &self.evidence[at];
            let mut note = |example: Option<&Example>, remark: &str| {
                if let Some(example) = example {
                    remarks.note(about(request, name, example, remark));
                }
            };
            if field.data_type != DataType::Text {
                note(seen.placeholder.as_ref(), "is null");
            }
            if let (true, [notation]) = (field.data_type.is_numeric(), &self.notations[at][..]) {
                let grouped = seen.numbers.thousands(notation.decimal_comma);
                note(grouped, "has a thousands separator; set `decimal` if not");
            }
            if field.data_type == DataType::F64 && self.notations[at][0].guessed {
                let remark = "is rounded, as others have fractions; \
                              make it `string` with `types` to keep every digit";
                note(seen.numbers.inexact.as_ref(), remark);
            }
            if let Some(unit) = self.spellings.unit(name) {
                remarks.note(format!(
                    "column `{name}` is in `{unit}`, and its numbers are read as written"
                ));
            }
        }
    }
}

fn about(request: &Request<'_>, column: &str, cell: &Example, remark: &str) -> String {
    let Example { place, value } = cell;
    request.at(*place, format!("in column `{column}`, `{value}` {remark}"))
}

fn refusal(request: &Request<'_>, column: &str, doubt: &Doubt<'_>) -> Failure {
    Failure::bad_input(about(request, column, doubt.cell, &doubt.problem))
}
