//! From the evidence of each column to its type and notation.

use millrace_step::Failure;

use crate::{
    DataType, Spellings,
    parse::{Ambiguity, Evidence, Example, Notation},
    read::{Remarks, Request, selection::Selection},
};

pub(super) struct Typing {
    pub columns: Vec<(DataType, Notation)>,
    pub spellings: Spellings,
    evidence: Vec<Evidence>,
}

impl Typing {
    pub(super) fn settle(
        request: &Request<'_>,
        selection: &Selection,
        delimiter: u8,
        evidence: Vec<Evidence>,
    ) -> Result<Self, Failure> {
        let options = request.options;
        let mut spellings = options.spellings(true);
        // What one column proves holds for those that prove nothing, unless another proves the opposite.
        // A column that a model ignores must not change its predictions.
        let proven = |by: fn(&Evidence) -> Option<bool>| {
            let counts = selection.columns.iter().map(|column| {
                column.data_type != Some(DataType::Text) && !options.model_ignores(&column.name)
            });
            let mut proofs =
                evidence.iter().zip(counts).filter_map(|(evidence, counts)| by(evidence).filter(|_| counts));
            proofs.next().filter(|&first| proofs.all(|proof| proof == first))
        };
        // Programs that write decimal commas avoid the comma as a delimiter.
        // A column alone (`1,3` may be a list), or a model's training file alone, only casts doubt on that.
        let presumed = match (delimiter, proven(Evidence::decimal_comma), spellings.decimal_comma) {
            (b',', Some(true), Some(true)) => Some(true),
            (b',', Some(true), _) | (b',', None, Some(true)) => None,
            (b',', ..) => Some(false),
            (_, proof, trained) => proof.or(trained),
        };
        let usual = Notation {
            decimal_comma: options.decimal_comma.or(presumed),
            day_first: options.day_first.or(proven(Evidence::day_first)).or(spellings.day_first),
            guessed: true,
            zero_fractions: false,
        };

        let (mut columns, mut marks, mut orders) = (Vec::new(), Vec::new(), Vec::new());
        for (column, evidence) in selection.columns.iter().zip(&evidence) {
            let mut settled = evidence.settle(column.data_type.as_ref(), usual);
            if let Err(Ambiguity::Decimal(example)) = settled
                && delimiter != b';'
                && example.value.contains('.')
            {
                settled = evidence
                    .settle(column.data_type.as_ref(), Notation { decimal_comma: Some(false), ..usual });
            }
            // A doubt about a column that a model ignores is no reason to refuse the rows.
            if settled.is_err() && column.data_type.is_none() && options.model_ignores(&column.name) {
                settled = evidence.settle(Some(&DataType::Text), usual);
            }
            let (mut data_type, notation) = settled.map_err(|ambiguity| {
                let (Example { place: (file, line), value }, choice) = match ambiguity {
                    Ambiguity::Decimal(example) => {
                        (example, "have decimals or thousands; set `decimal: \".\"` or `decimal: \",\"`")
                    }
                    Ambiguity::DateOrder(example) => (
                        example,
                        "start with the day or the month; set `dates: day_first` or `dates: month_first`",
                    ),
                };
                request.files[*file]
                    .refuse_line(*line, format!("in column `{}`, `{value}` could {choice}", column.name))
            })?;
            // Predictions are given in the label's own words.
            if data_type == DataType::Bool
                && notation.guessed
                && selection.roles.of(&column.name).is_some()
                && evidence.says_yes_or_no()
            {
                data_type = DataType::Text;
            }
            if data_type.is_numeric() && evidence.has_decimal_marks() {
                marks.push(notation.decimal_comma);
            }
            if data_type == DataType::Timestamp && evidence.has_date_order() {
                orders.push(notation.day_first);
            }
            columns.push((data_type, notation));
        }
        // A model keeps one habit for all columns, so where they differ it keeps none.
        for (habit, seen) in [(&mut spellings.decimal_comma, marks), (&mut spellings.day_first, orders)] {
            if let Some(&first) = seen.first() {
                *habit = first.filter(|_| seen.iter().all(|other| *other == first));
            }
        }
        Ok(Self { columns, spellings, evidence })
    }

    /// Whether any value in the column would be news, because none has been seen.
    pub(super) fn is_open(&self, column: usize) -> bool {
        self.columns[column].1.guessed && self.evidence[column].is_empty()
    }

    pub(super) fn report(&self, request: &Request<'_>, selection: &Selection, remarks: &mut Remarks) {
        if self.spellings.decimal_comma == Some(true) && request.options.decimal_comma.is_none() {
            remarks.note("numbers have a decimal comma".to_owned());
        }
        if let (Some(day_first), None) = (self.spellings.day_first, request.options.day_first) {
            remarks.note(format!("dates start with the {}", if day_first { "day" } else { "month" }));
        }
        for ((column, (data_type, notation)), evidence) in
            selection.columns.iter().zip(&self.columns).zip(&self.evidence)
        {
            let name = &column.name;
            let at = |Example { place: (file, line), .. }: &Example, remark| {
                request.files[*file].at(*line, remark)
            };
            if let Some(example) = evidence.thousands(notation).filter(|_| data_type.is_numeric()) {
                remarks.note(at(
                    example,
                    format!(
                        "in column `{name}`, `{}` has a thousands separator; set `decimal` if not",
                        example.value
                    ),
                ));
            }
            if let Some(example) =
                evidence.inexact.as_ref().filter(|_| *data_type == DataType::F64 && notation.guessed)
            {
                remarks.warn_rounded(request.files, name, example);
            }
            let is_guessed_number =
                data_type.is_numeric() && notation.guessed && selection.roles.of(name).is_none();
            if let Some(example) = evidence.serial_date(names_a_date(name)).filter(|_| is_guessed_number) {
                let fix = "format the column as dates and save it again, or confirm numbers with `types`";
                remarks.warn(at(
                    example,
                    format!(
                        "column `{name}` was read as numbers, but `{}` may be a spreadsheet's date; {fix}",
                        example.value
                    ),
                ));
            }
            if *data_type != DataType::Text {
                continue;
            }
            let may_be_unmeant = notation.guessed && selection.roles.of(name) != Some("id");
            if let Some(example) = evidence.clash().filter(|_| may_be_unmeant) {
                let why = format!("`{}` is not written like the values before it", example.value);
                let fix = "write them all in one way, or confirm text with `types`";
                remarks.warn(at(example, format!("column `{name}` was read as text because {why}; {fix}")));
            }
            if let Some(example) = evidence.spoiler().filter(|_| may_be_unmeant) {
                let fix = "mend it, add it to `nulls` if it means missing, or confirm text with `types`";
                remarks.warn(at(
                    example,
                    format!("column `{name}` was read as text because of `{}`; {fix}", example.value),
                ));
            }
            if let Some(example) = evidence.spelt_null.as_ref().filter(|_| self.spellings.usual_nulls) {
                let fix = "set `usual_nulls: false` to keep it";
                remarks
                    .note(at(example, format!("`{}` is null in text column `{name}`; {fix}", example.value)));
            }
        }
    }
}

/// As `order_date`, `Birthday` and `created at` do, but not `updates`.
fn names_a_date(name: &str) -> bool {
    const ENDINGS: [&str; 4] = ["date", "datum", "birthday", "datetime"];
    const WORDS: [&str; 7] = ["at", "on", "dob", "dt", "fecha", "since", "timestamp"];
    let name = name.to_lowercase();
    let mut words = name.split(|c: char| !c.is_alphabetic());
    words.clone().any(|word| ENDINGS.iter().any(|ending| word.ends_with(ending)))
        || words.next_back().is_some_and(|word| WORDS.contains(&word))
}
