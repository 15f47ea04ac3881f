//! Settles what a column's own cells leave open, from the options, the other columns and the training file.

use super::{Group, common};
use crate::{
    DateOrder,
    parse::{ColumnSpelling, Dates, Doubt, Evidence, Kind, Numbers},
    read::{
        Request,
        selection::{Selected, Selection},
    },
};

/// What the columns of one group prove.
pub(super) struct Habits {
    delimiter: Option<u8>,
    decimal_comma: Option<Proof<bool>>,
    date_order: Option<Proof<DateOrder>>,
}

#[derive(Clone, Copy)]
struct Proof<T> {
    value: T,
    /// Whether a column that proves it was not written so in training.
    is_news: bool,
}

impl<T: Copy + PartialEq> Proof<T> {
    /// A column that was written in another way in training still is, if nothing else has changed.
    fn for_column(self, trained: Option<T>) -> Option<T> {
        (self.is_news || trained.is_none_or(|trained| trained == self.value)).then_some(self.value)
    }
}

impl Habits {
    pub(super) fn of(
        request: &Request<'_>,
        selection: &Selection,
        group: &Group,
        kinds: &[Result<Kind, Doubt<'_>>],
    ) -> Self {
        let columns = |wanted: Kind| {
            let all = selection.columns.iter().zip(&group.evidence).zip(kinds);
            // A column that a model ignores must not change its predictions.
            all.filter(move |((column, _), kind)| {
                matches!(kind, Ok(kind) if *kind == wanted)
                    && !request.options.model_ignores(&column.name)
            })
            .map(|((column, seen), _)| {
                (
                    seen,
                    request
                        .trained()
                        .and_then(|it| it.columns.get(&column.name)),
                )
            })
        };
        Self {
            delimiter: group.delimiter,
            decimal_comma: proof(
                columns(Kind::Number),
                |seen| seen.numbers.proof().ok()?,
                |it| it.decimal_comma,
            ),
            date_order: proof(
                columns(Kind::Date),
                |seen| seen.dates.proof(),
                |it| it.date_order,
            ),
        }
    }

    /// Whether the column's decimal mark is a comma. `None` if none of its cells has a point or a comma.
    pub(super) fn decimal_comma<'e>(
        &self,
        request: &Request<'_>,
        column: &Selected,
        trained: Option<&ColumnSpelling>,
        numbers: &'e Numbers,
    ) -> Result<Option<bool>, Doubt<'e>> {
        if let Some(certain) = numbers.proof()?.or(request.options.decimal_comma) {
            return Ok(Some(certain));
        }
        let Some((example, has_point)) = numbers.marked() else {
            return Ok(None);
        };
        let own = trained.and_then(|trained| trained.decimal_comma);
        let proof = self.decimal_comma.and_then(|proof| proof.for_column(own));
        let habit = own.or(request.trained().and_then(|trained| trained.decimal_comma));

        let had_thousands_points =
            own == Some(true) && trained.is_some_and(|trained| trained.thousands);

        let mark = if self.delimiter.is_none() && has_point && had_thousands_points {
            // JSON's own numbers are read without a notation, so this bears only on text, as training's was.
            Some(true)
        } else if matches!(self.delimiter, None | Some(b',')) {
            // Programs that write decimal commas avoid the comma as a delimiter. Another column alone (`1,3` may
            // be a list), or the training file alone, only casts doubt on that.
            match (proof, habit) {
                (Some(true), Some(true)) => Some(true),
                (Some(true), _) | (None, Some(true)) if !has_point => None,
                (None, Some(true)) if had_thousands_points && column.may_widen() => None,
                _ => Some(false),
            }
        } else {
            // The file may be from another locale than training's. So training decides only for a reading of
            // which this column had the like: with decimals, or with thousands.
            let was_whole = column.may_widen();
            let remembers_columns = request
                .trained()
                .is_some_and(|trained| !trained.columns.is_empty());
            let had_thousands = trained.map_or(!remembers_columns, |trained| trained.thousands);
            let as_trained = habit.filter(|&comma| {
                if comma == has_point {
                    had_thousands
                } else {
                    !was_whole
                }
            });
            let is_plain_point =
                has_point && self.delimiter != Some(b';') && habit != Some(true) && !was_whole;
            proof.or(as_trained).or(is_plain_point.then_some(false))
        };
        mark.map(Some).ok_or(Doubt::Decimal(example))
    }

    pub(super) fn date_order<'e>(
        &self,
        request: &Request<'_>,
        trained: Option<&ColumnSpelling>,
        dates: &'e Dates,
    ) -> Result<Option<DateOrder>, Doubt<'e>> {
        let own = trained.and_then(|trained| trained.date_order);
        let proof = self.date_order.and_then(|proof| proof.for_column(own));
        // A file from another locale than training's must show its order itself.
        let is_foreign = |trained: &ColumnSpelling| {
            trained.date_order.is_some()
                && self
                    .delimiter
                    .is_some_and(|delimiter| (delimiter == b';') != trained.between_semicolons)
        };
        let habit = request
            .trained()
            .filter(|trained| !trained.columns.values().any(is_foreign))
            .and_then(|trained| own.or(trained.date_order()));
        // Only the option, or the column's own past, outweighs what its cells suggest.
        let own_year_first = own.filter(|&order| order == DateOrder::Year);
        dates.order(
            request
                .options
                .date_order
                .or(own_year_first)
                .or(dates.proof())
                .or(proof)
                .or(habit),
        )
    }
}

/// What one column proves holds for those that prove nothing, unless another proves the opposite.
fn proof<'a, T: Copy + PartialEq>(
    columns: impl Iterator<Item = (&'a Evidence, Option<&'a ColumnSpelling>)>,
    proven: impl Fn(&Evidence) -> Option<T>,
    trained: impl Fn(&ColumnSpelling) -> Option<T>,
) -> Option<Proof<T>> {
    let proofs: Vec<_> = columns
        .filter_map(|(seen, past)| Some((proven(seen)?, past.and_then(&trained))))
        .collect();
    let value = common(proofs.iter().map(|&(value, _)| value)).flatten()?;
    Some(Proof {
        value,
        is_news: proofs.iter().any(|&(_, past)| past != Some(value)),
    })
}
