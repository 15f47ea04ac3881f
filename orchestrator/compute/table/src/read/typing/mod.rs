//! From the evidence of each column to its type and notation.

mod doubts;
mod habits;

use millrace_contract::Failure;

use self::habits::Habits;
use super::{Remarks, Request, intake::Untyped, selection::Selection};
use crate::{
    DataType, DateOrder, Schema, Spellings,
    parse::{ColumnSpelling, Doubt, Evidence, Example, Kind, Notation, Use},
};

/// The parts that have one delimiter. They are taken to come from one program, in one locale.
pub(super) struct Group {
    /// `None` in JSON Lines.
    pub delimiter: Option<u8>,
    /// By column.
    pub evidence: Vec<Evidence>,
}

pub(super) struct Typing {
    pub schema: Schema,
    /// By column, and then by group.
    pub notations: Vec<Vec<Notation>>,
    pub spellings: Spellings,
    /// By column, for all groups together.
    evidence: Vec<Evidence>,
}

/// What is known before any column is settled.
struct Context<'a> {
    request: &'a Request<'a>,
    selection: &'a Selection,
    groups: &'a [Group],
    /// By group.
    habits: Vec<Habits>,
}

impl Typing {
    pub(super) fn settle(
        request: &Request<'_>,
        selection: &Selection,
        groups: &[Group],
        mut spellings: Spellings,
    ) -> Result<Self, Failure> {
        let mut evidence = groups[0].evidence.clone();
        for group in &groups[1..] {
            evidence
                .iter_mut()
                .zip(&group.evidence)
                .for_each(|(all, more)| all.merge(more.clone()));
        }
        let kinds: Vec<_> = evidence
            .iter()
            .enumerate()
            .map(|(at, seen)| kind(selection, at, seen))
            .collect();
        let habits = groups
            .iter()
            .map(|group| Habits::of(request, selection, group, &kinds))
            .collect();
        let context = Context {
            request,
            selection,
            groups,
            habits,
        };

        let mut types = Vec::new();
        let mut notations = Vec::new();
        for (at, (column, kind)) in selection.columns.iter().zip(kinds).enumerate() {
            let (data_type, by_group) =
                match kind.and_then(|kind| context.settle(at, kind, &evidence[at])) {
                    Ok(settled) => settled,
                    // A doubt about a column that a model ignores is no reason to refuse the rows.
                    Err(_)
                        if column.data_type.is_none()
                            && request.options.model_ignores(&column.name) =>
                    {
                        (DataType::Text, vec![Notation::default(); groups.len()])
                    }
                    Err(doubt) => return Err(doubts::refusal(request.files, &column.name, &doubt)),
                };
            spellings.record(&column.name, context.spelling(at, &data_type, &by_group));
            types.push(data_type);
            notations.push(by_group);
        }
        let columns = || spellings.columns.values();
        let decimal_comma = common(columns().filter_map(|column| column.decimal_comma));
        let date_order = common(columns().filter_map(|column| column.date_order));
        spellings.decimal_comma = decimal_comma.unwrap_or(spellings.decimal_comma);
        spellings.day_first = date_order.map_or(spellings.day_first, |order| {
            order.and_then(DateOrder::is_day_first)
        });
        Ok(Self {
            schema: selection.schema(types),
            notations,
            spellings,
            evidence,
        })
    }

    /// Whether any value in the column would be news, because none has been seen.
    pub(super) fn is_open(&self, column: usize) -> bool {
        let notation = &self.notations[column][0];
        notation.guessed && self.evidence[column].is_empty()
    }

    /// Decides where `None` and `NA` are levels. They are not where the file also writes them among numbers or dates.
    pub(super) fn untyped(&self, request: &Request<'_>) -> Result<Untyped, Failure> {
        let columns = || self.schema.fields.iter().zip(&self.evidence);
        let typed = || {
            columns().filter(|(field, seen)| field.data_type != DataType::Text && !seen.is_empty())
        };
        let none_is_null = typed().any(|(_, seen)| seen.none.is_some());
        let na_is_null = typed().any(|(_, seen)| seen.na.is_some());
        let is_guess = request.options.usual_nulls.is_none() && request.trained().is_none();

        let mut kept_words = Vec::new();
        for (field, seen) in columns() {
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
                        return Err(doubts::class_or_null(request.files, &field.name, example));
                    }
                    _ if is_null_elsewhere => {}
                    _ => kept.push(word.to_owned()),
                }
            }
            kept_words.push(kept);
        }
        Ok(Untyped { kept_words })
    }

    pub(super) fn report(&self, request: &Request<'_>, remarks: &mut Remarks) {
        if self.spellings.decimal_comma == Some(true) && request.options.decimal_comma.is_none() {
            remarks.note("numbers have a decimal comma".to_owned());
        }
        if let (Some(day_first), None) = (self.spellings.day_first, request.options.date_order) {
            remarks.note(format!(
                "dates start with the {}",
                if day_first { "day" } else { "month" }
            ));
        }
        for ((field, notations), seen) in self
            .schema
            .fields
            .iter()
            .zip(&self.notations)
            .zip(&self.evidence)
        {
            let mut note = |example: Option<&Example>, remark: &str| {
                if let Some(Example {
                    place: (file, line),
                    value,
                }) = example
                {
                    let remark = format!("in column `{}`, `{value}` {remark}", field.name);
                    remarks.note(request.files[*file].at(*line, remark));
                }
            };
            if field.data_type != DataType::Text {
                note(seen.placeholder.as_ref(), "is null");
            }
            if let (true, [notation]) = (field.data_type.is_numeric(), &notations[..]) {
                note(
                    seen.numbers.thousands(notation.decimal_comma),
                    "has a thousands separator; set `decimal` if not",
                );
            }
            if field.data_type == DataType::F64 && notations[0].guessed {
                let remark = "is rounded, as others have fractions; make it `string` with `types` to keep every digit";
                note(seen.numbers.inexact.as_ref(), remark);
            }
            if let Some(unit) = self.spellings.unit(&field.name) {
                remarks.note(format!(
                    "column `{}` is in `{unit}`, and its numbers are read as written",
                    field.name
                ));
            }
        }
    }
}

/// `None` if there are no values, and within it the one value, if they all agree.
fn common<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<Option<T>> {
    let first = values.next()?;
    Some(values.all(|value| value == first).then_some(first))
}

fn kind<'e>(selection: &Selection, column: usize, seen: &'e Evidence) -> Result<Kind, Doubt<'e>> {
    let name = &selection.columns[column].name;
    match &selection.columns[column].data_type {
        Some(DataType::Int | DataType::F32 | DataType::F64) => Ok(Kind::Number),
        Some(DataType::Timestamp) => Ok(Kind::Date),
        Some(DataType::Bool) => Ok(Kind::Boolean),
        Some(_) => Ok(Kind::Text),
        None if selection.is_id(column) => Ok(Kind::Text),
        None if selection.roles.of(name).is_some() => seen.kind(Use::LabelOrWeight),
        None => seen.kind(Use::Feature { name }),
    }
}

impl<'a> Context<'a> {
    /// The column's type, and its notation in each group. `seen` is the evidence of all groups.
    fn settle<'e>(
        &self,
        at: usize,
        kind: Kind,
        seen: &'e Evidence,
    ) -> Result<(DataType, Vec<Notation>), Doubt<'e>>
    where
        'a: 'e,
    {
        let column = &self.selection.columns[at];
        let given = column.data_type.clone();
        let usual = Notation {
            guessed: given.is_none(),
            ..Notation::default()
        };
        let for_all = |notation| vec![notation; self.groups.len()];
        let is_guessed_id = given.is_none() && self.selection.is_id(at);
        match kind {
            Kind::Number => self.settle_numbers(at, seen, usual),
            Kind::Date => {
                let trained = self.trained(at).is_some_and(|trained| trained.serial_dates);
                let serial_dates = if column.is_trained {
                    trained
                } else {
                    given.is_some()
                };
                let notation = |(group, habits): (&'a Group, &Habits)| {
                    let date_order = habits.date_order(
                        self.request,
                        self.trained(at),
                        &group.evidence[at].dates,
                    )?;
                    Ok(Notation {
                        date_order,
                        serial_dates,
                        ..usual.clone()
                    })
                };
                let notations = self
                    .groups
                    .iter()
                    .zip(&self.habits)
                    .map(notation)
                    .collect::<Result<_, _>>()?;
                Ok((DataType::Timestamp, notations))
            }
            // Predictions are given in the label's own words.
            Kind::Boolean if given.is_none() && seen.says_yes_or_no() && self.has_role(at) => {
                Ok((DataType::Text, for_all(usual)))
            }
            Kind::Boolean => Ok((DataType::Bool, for_all(usual))),
            Kind::Text if is_guessed_id && seen.is_only_digits() && !self.was_text(at) => Ok((
                DataType::Int,
                for_all(Notation {
                    verbatim: true,
                    ..Notation::default()
                }),
            )),
            Kind::Text if is_guessed_id => Ok((DataType::Text, for_all(Notation::default()))),
            Kind::Text => Ok((given.unwrap_or(DataType::Text), for_all(usual))),
        }
    }

    fn settle_numbers<'e>(
        &self,
        at: usize,
        seen: &'e Evidence,
        usual: Notation,
    ) -> Result<(DataType, Vec<Notation>), Doubt<'e>>
    where
        'a: 'e,
    {
        let column = &self.selection.columns[at];
        let unit = match column.is_trained {
            true => self.trained(at).and_then(|trained| trained.unit.clone()),
            false => seen.numbers.unit()?.map(str::to_owned),
        };
        let mut notations = Vec::new();
        let mut are_ints = true;
        let mut are_whole = true;
        for (group, habits) in self.groups.iter().zip(&self.habits) {
            let numbers = &group.evidence[at].numbers;
            let decimal_comma =
                habits.decimal_comma(self.request, column, self.trained(at), numbers)?;
            are_ints &= numbers.are_ints(decimal_comma);
            are_whole &= numbers.are_whole(decimal_comma);
            notations.push(Notation {
                decimal_comma,
                unit: unit.clone(),
                ..usual.clone()
            });
        }
        // Such as long ids, which a float would round.
        let zero_fractions =
            usual.guessed && !are_ints && are_whole && seen.numbers.inexact.is_some();
        notations
            .iter_mut()
            .for_each(|notation| notation.zero_fractions = zero_fractions);
        let data_type = match &column.data_type {
            Some(_) if column.may_widen() && !are_whole => DataType::F64,
            Some(given) => given.clone(),
            None if (are_ints || zero_fractions) && !seen.is_empty() => DataType::Int,
            None => DataType::F64,
        };
        Ok((data_type, notations))
    }

    /// What a model is to remember of the column. Where groups differ, it remembers neither way.
    fn spelling(&self, at: usize, data_type: &DataType, notations: &[Notation]) -> ColumnSpelling {
        let groups = || {
            self.groups
                .iter()
                .map(|group| &group.evidence[at])
                .zip(notations)
        };
        let marks = groups().filter(|(seen, _)| seen.numbers.marked().is_some());
        let order = |(seen, notation): (&Evidence, &Notation)| {
            notation.date_order.filter(|&it| seen.dates.depend_on(it))
        };
        let has_serials = |seen: &Evidence| seen.dates.leave_out_any_of(seen.numbers.count());
        let date_order = common(groups().filter_map(order)).flatten();
        ColumnSpelling {
            decimal_comma: common(marks.filter_map(|(_, notation)| notation.decimal_comma))
                .flatten(),
            thousands: groups()
                .any(|(seen, notation)| seen.numbers.thousands(notation.decimal_comma).is_some()),
            unit: notations[0].unit.clone(),
            date_order,
            between_semicolons: date_order.is_some()
                && self
                    .groups
                    .iter()
                    .all(|group| group.delimiter == Some(b';')),
            serial_dates: *data_type == DataType::Timestamp
                && groups().any(|(seen, _)| has_serials(seen)),
            levels: None,
        }
    }

    fn trained(&self, at: usize) -> Option<&'a ColumnSpelling> {
        self.request
            .trained()?
            .columns
            .get(&self.selection.columns[at].name)
    }

    fn has_role(&self, at: usize) -> bool {
        self.selection
            .roles
            .of(&self.selection.columns[at].name)
            .is_some()
    }

    fn was_text(&self, at: usize) -> bool {
        let mut fields = self
            .request
            .options
            .training
            .iter()
            .flat_map(|(schema, _)| &schema.fields);
        fields.any(|field| {
            field.name == self.selection.columns[at].name && field.data_type == DataType::Text
        })
    }
}
