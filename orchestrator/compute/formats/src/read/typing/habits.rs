//! Settles what a column's cells leave open, from the options, the other columns and training.

use millrace_table::{ColumnSpelling, DateOrder};

use crate::{
    parse::{Dates, Doubt, Evidence, Kind, Numbers},
    read::{Request, Selected, Selection},
};

/// The parts that have one delimiter. They are taken to come from one program, in one locale.
pub(crate) struct Group {
    /// `None` in JSON Lines.
    pub delimiter: Option<u8>,
    /// By column.
    pub evidence: Vec<Evidence>,
}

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
    /// From what each column proves, and how it was written in training. That holds for the columns
    /// that prove nothing, unless two disagree.
    fn of(proofs: &[(T, Option<T>)]) -> Option<Self> {
        let value = common(proofs.iter().map(|&(value, _)| value)).flatten()?;
        let is_news = proofs.iter().any(|&(_, trained)| trained != Some(value));
        Some(Self { value, is_news })
    }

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
        let mut commas = Vec::new();
        let mut orders = Vec::new();
        for ((column, seen), kind) in selection.columns.iter().zip(&group.evidence).zip(kinds) {
            let trained = request.trained_column(&column.name);
            // A column that a model ignores must not change its predictions.
            if request.options.model_ignores(&column.name) {
                continue;
            }
            if let (Ok(Kind::Number), Ok(Some(comma))) = (kind, seen.numbers.proof()) {
                commas.push((comma, trained.and_then(|trained| trained.decimal_comma)));
            } else if let (Ok(Kind::Date), Some(order)) = (kind, seen.dates.proof()) {
                orders.push((order, trained.and_then(|trained| trained.date_order)));
            }
        }
        Self {
            delimiter: group.delimiter,
            decimal_comma: Proof::of(&commas),
            date_order: Proof::of(&orders),
        }
    }

    /// Whether the column's decimal mark is a comma. `None` if no cell has a point or a comma.
    pub(super) fn decimal_comma<'e>(
        &self,
        request: &Request<'_>,
        column: &Selected,
        numbers: &'e Numbers,
    ) -> Result<Option<bool>, Doubt<'e>> {
        if let Some(certain) = numbers.proof()?.or(request.options.decimal_comma) {
            return Ok(Some(certain));
        }
        let Some((example, has_point)) = numbers.marked() else {
            return Ok(None);
        };
        let trained = request.trained_column(&column.name);
        let own = trained.and_then(|trained| trained.decimal_comma);
        let proof = self.decimal_comma.and_then(|proof| proof.for_column(own));
        let habit = own.or(request.trained().and_then(|trained| trained.decimal_comma));
        let had_thousands_points =
            own == Some(true) && trained.is_some_and(|trained| trained.thousands);

        let mark = if self.delimiter.is_none() && has_point && had_thousands_points {
            // JSON's own numbers have no notation, so this bears only on text, as training's was.
            Some(true)
        } else if matches!(self.delimiter, None | Some(b',')) {
            // Programs that write decimal commas avoid the comma as a delimiter. Another column
            // alone (`1,3` may be a list), or the training file alone, only casts doubt on that.
            match (proof, habit) {
                (Some(true), Some(true)) => Some(true),
                (Some(true), _) | (None, Some(true)) if !has_point => None,
                (None, Some(true)) if had_thousands_points && column.may_widen() => None,
                _ => Some(false),
            }
        } else {
            // The file may be from another locale than training's. So training decides only for a
            // reading of which this column had the like: with decimals, or with thousands.
            let was_whole = column.may_widen();
            let remembers_columns = request.trained().is_some_and(|all| !all.columns.is_empty());
            let had_thousands = trained.map_or(!remembers_columns, |trained| trained.thousands);
            let as_trained = habit.filter(|&comma| {
                let means_thousands = comma == has_point;
                means_thousands && had_thousands || !means_thousands && !was_whole
            });
            let is_plain_point =
                has_point && self.delimiter != Some(b';') && habit != Some(true) && !was_whole;
            proof.or(as_trained).or(is_plain_point.then_some(false))
        };
        let fix = r#"set `decimal: "."` or `decimal: ","`"#;
        mark.map(Some)
            .ok_or_else(|| Doubt::new(example, "could have decimals or thousands", fix))
    }

    pub(super) fn date_order<'e>(
        &self,
        request: &Request<'_>,
        column: &Selected,
        dates: &'e Dates,
    ) -> Result<Option<DateOrder>, Doubt<'e>> {
        let trained = request.trained_column(&column.name);
        let own = trained.and_then(|trained| trained.date_order);
        let proof = self.date_order.and_then(|proof| proof.for_column(own));
        // A file from another locale than training's must show its order itself.
        let has_semicolons = self.delimiter.map(|delimiter| delimiter == b';');
        let is_foreign = |trained: &ColumnSpelling| {
            trained.date_order.is_some() && has_semicolons == Some(!trained.between_semicolons)
        };
        let local = request
            .trained()
            .filter(|all| !all.columns.values().any(is_foreign));
        let habit = local.and_then(|trained| own.or(trained.date_order()));
        // Only the option, or the column's own past, outweighs what its cells suggest.
        let own_year_first = own.filter(|&order| order == DateOrder::Year);
        let certain = request.options.date_order.or(own_year_first);
        dates.order(certain.or(dates.proof()).or(proof).or(habit))
    }
}

/// `None` if there are no values, and within it the one value, if they all agree.
pub(super) fn common<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<Option<T>> {
    let first = values.next()?;
    Some(values.all(|value| value == first).then_some(first))
}
